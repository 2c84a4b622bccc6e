import pytest

from beacon_gate.scoring.proportions import wilson


def test_wilson_intervals_are_those_of_statsmodels():
    from statsmodels.stats.proportion import proportion_confint

    for trials in (1, 2, 7, 30, 1000):
        for successes in range(0, trials + 1, 1 + trials // 40):
            share, low, high = wilson(successes, trials)
            assert (low, high) == pytest.approx(
                proportion_confint(successes, trials, method="wilson"), abs=1e-12
            )
            assert 0 <= low <= share <= high <= 1


def test_nobody_gives_no_estimate():
    assert wilson(0, 0) is None
