"""A point in time. Whoever reads the clock passes one down."""

from collections.abc import Callable
from typing import NamedTuple


class Instant(NamedTuple):
    ms: int

    @property
    def seconds(self) -> int:
        return self.ms // 1000


Clock = Callable[[], Instant]
