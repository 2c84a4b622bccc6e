"""Participants and their runs, as statistics and exports see them: with no key or ID."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

AnalysedRun = Literal["first", "last"]


class ObservedRun(NamedTuple):
    """`seconds`, `checks` and `answers` are those of a sealed run."""

    number: int
    version: int
    declared_mode: str
    policy_id: str
    status: Literal["created", "started", "sealed", "expired"]
    started_at_ms: int | None = None
    committed: bool = False
    attested: bool = False
    seconds: float | None = None
    checks: Mapping[str, bool] = {}
    answers: Mapping[str, Any] = {}

    @property
    def correct(self) -> bool:
        return self.status == "sealed" and all(self.checks.values())

    @property
    def score(self) -> float:
        return sum(self.checks.values()) / len(self.checks) if self.checks else 0.0


class Subject(NamedTuple):
    """`exclusion` is the reason for which the researcher set the participant aside."""

    cohort: str
    runs: Sequence[ObservedRun] = ()
    consented: bool = False
    exclusion: str | None = None

    @property
    def started(self) -> list[ObservedRun]:
        return [run for run in self.runs if run.started_at_ms is not None]

    def analysed(self, which: AnalysedRun) -> ObservedRun | None:
        """The one run that stands for the participant, chosen by when it started and not by its outcome."""
        choose = min if which == "first" else max
        return choose(self.started, key=lambda run: (run.started_at_ms, run.number), default=None)
