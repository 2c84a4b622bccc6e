import pytest

from tests.support.gates import LiveGate
from tests.support.shoppers import UNLIMITED_RANGE, sealed


@pytest.fixture(scope="module")
def gate(settings_for):
    with LiveGate(settings_for("sqlite", **UNLIMITED_RANGE)) as live:
        yield live


def test_a_scorecard_with_long_words_fits_a_phone(gate, tab):
    run = sealed(gate, ("exportSessionBackup", {"note": "x" * 300}), user_agent="W" * 512, label="W" * 80)
    tab.page.goto(f"{gate.url}/scorecards/{run.id}")
    tab.inspect("scorecard")
