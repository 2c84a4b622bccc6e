"""How long things took, by the times of a run's events. Across a step back of the clock, that is unknown."""

from typing import NamedTuple

JITTER_MS = 100
"""By which an event may seem to precede the one before it, since two nodes' clocks never quite agree."""


class Moment(NamedTuple):
    """`steps_back` counts how often the clock was set back between the run's start and then."""

    ms: int
    steps_back: int = 0

    def seconds_since(self, earlier: "Moment") -> float | None:
        is_known = self.steps_back == earlier.steps_back and self.ms >= earlier.ms
        return (self.ms - earlier.ms) / 1000 if is_known else None

    def then(self, at_ms: int) -> "Moment":
        """That of the run's next event."""
        return Moment(at_ms, self.steps_back + (at_ms < self.ms - JITTER_MS))
