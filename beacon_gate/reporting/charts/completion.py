"""Time to completion: the share of each cohort's started runs that had finished by each time."""

from collections.abc import Sequence
from itertools import pairwise

from beacon_gate.reporting import wording
from beacon_gate.reporting.charts.canvas import (
    BLUE,
    FAINT,
    GREY,
    INK,
    LEFT,
    LINE,
    RIGHT,
    SIZE,
    VERMILION,
    Axis,
    Canvas,
    Point,
    bands,
    wrap,
)
from beacon_gate.reporting.selection import View
from beacon_gate.scoring.inference import FEWEST_PARTICIPANTS
from beacon_gate.scoring.results import CohortAnalysis, Times

_DESCRIPTION = (
    "The share of those who started that had finished by each time. "
    "Unfinished runs stay in the denominator, so a curve with any ends below 100%."
)
# Okabe and Ito's colours, each with its own dashes.
_STYLES = (
    (BLUE, "none"),
    (VERMILION, "8 3"),
    ("#009e73", "2 2"),
    ("#cc79a7", "8 3 2 3"),
    (INK, "4 4"),
    ("#e69f00", "14 3"),
)
_START, _END, _HEIGHT = LEFT + 40, 470, 240
_KEY, _NAMES = 490, 530


def completion_chart(view: View) -> str:
    canvas = Canvas(view.titled("Time to completion"), _DESCRIPTION, simulated=view.simulated)
    cohorts = canvas.cohorts(view.analysis["cohorts"])
    latest = max((at for cohort in cohorts for at, _ in _rises(cohort["time"])), default=0)
    if cohorts and not latest:
        canvas.paragraph("Not enough data: too few runs have finished.")
        return canvas.svg()
    for band in bands(cohorts, len(_STYLES)):
        _panel(canvas, band, Axis.covering(0, latest, _START, _END, steps=7))
    return canvas.svg()


def _rises(times: Times) -> list[Point]:
    """The points at which the curve is higher than before."""
    return [point for before, point in pairwise([(0.0, 0.0), *times["curve"]]) if point[1] > before[1]]


def _panel(canvas: Canvas, cohorts: Sequence[CohortAnalysis], seconds: Axis) -> None:
    top, bottom = canvas.y + 6, canvas.y + 6 + _HEIGHT
    shares = Axis((0, 0.25, 0.5, 0.75, 1), bottom, top)
    for share in shares.ticks:
        canvas.line((_START, shares.at(share)), (_END, shares.at(share)), stroke=FAINT)
        canvas.text(_START - 6, shares.at(share) - 7, f"{share:.0%}", size=10, anchor="end", fill=GREY)
    canvas.grid(seconds, top, bottom)
    canvas.text(
        (_START + _END) / 2, bottom + 22, "Seconds from the start", size=11, anchor="middle", fill=GREY
    )
    for cohort, (colour, dashes) in zip(cohorts, _STYLES, strict=False):
        times = cohort["time"]
        if enough := wording.timed(times) >= FEWEST_PARTICIPANTS:
            points = [(seconds.at(at), shares.at(share)) for at, share in _steps(times, seconds.ticks[-1])]
            canvas.line(*points, stroke=colour, width=2, dashes=dashes)
            canvas.line(
                (_KEY, canvas.y + 8), (_NAMES - 8, canvas.y + 8), stroke=colour, width=2, dashes=dashes
            )
        name = wrap(cohort["cohort"], RIGHT - _NAMES, SIZE, most=2)
        summary = f"median {wording.median(times)}" if enough else wording.NOT_ENOUGH
        summary += f", {times['unknown']:,} not timed" if "unknown" in times else ""
        detail = wrap(f"{times['finished']:,}/{times['started']:,} finished, {summary}", RIGHT - _NAMES, 10)
        canvas.text(_NAMES, canvas.y, *name)
        canvas.text(_NAMES, canvas.y + len(name) * LINE, *detail, size=10, fill=GREY)
        canvas.y += (len(name) + len(detail)) * LINE + 8
    canvas.y = max(canvas.y, bottom + 42) + 8


def _steps(times: Times, end: float) -> list[Point]:
    points = [(0.0, 0.0)]
    for at, share in _rises(times):
        points += [(at, points[-1][1]), (at, share)]
    return [*points, (end, points[-1][1])]
