"""A share of participants with its uncertainty."""

import math
from statistics import NormalDist
from typing import NamedTuple

_Z = NormalDist().inv_cdf(0.975)


class Proportion(NamedTuple):
    share: float
    low: float
    high: float


def wilson(successes: int, trials: int) -> Proportion | None:
    """The share and its 95% Wilson score interval, or None when there is nothing to estimate from."""
    if not trials:
        return None
    centre = successes + _Z**2 / 2
    spread = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4)
    scale = trials + _Z**2
    low = (centre - spread) / scale if successes else 0.0
    high = (centre + spread) / scale if successes < trials else 1.0
    return Proportion(successes / trials, low, high)
