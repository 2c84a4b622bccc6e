"""The participant-flow diagram, after CONSORT. Each box is the one above it, less the losses between."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from beacon_gate.reporting.charts.canvas import BLUE, GREY, LEFT, LINE, RIGHT, SIZE, Canvas, bands, wrap
from beacon_gate.reporting.exclusions import excluded
from beacon_gate.reporting.selection import models_of, not_randomised
from beacon_gate.reporting.wording import ONE_MODEL
from beacon_gate.scoring.results import Funnel, Results

_DESCRIPTION = (
    "Each box is the one above it, less those who left between them. From Started on, "
    "the counts are of the one run that stands for each participant."
)
_OF_MODELS = (
    " A model is one participant. It enrolls anew for each run, so here and in the total it counts runs."
)
_DECLINED = " Consent can be declined at any stage, so those who did are also in the boxes above."
_GAP, _PADDING, _WIDEST = 18, 6, 330
_TRUNK = LEFT + 4


class _Step(NamedTuple):
    """`lost` left before this step."""

    lost: Mapping[str, int]
    reached: Mapping[str, int]


def flow_diagram(results: Results) -> str:
    models = models_of(results)
    declined = [funnel.get("declined", 0) for funnel in results["cohorts"]]
    description = _DESCRIPTION + _OF_MODELS * bool(models) + _DECLINED * any(declined)
    canvas = Canvas("Participant flow", description, simulated=results["simulated"])
    rows = bands(canvas.cohorts(range(len(results["cohorts"]))), 3)
    canvas.y = fork = _column(canvas, (LEFT + RIGHT - _WIDEST) / 2, canvas.y, _WIDEST, _intake(results))
    for row in rows:
        width = min(_WIDEST, (RIGHT - LEFT) / len(rows[0]) - _GAP - 4 * (len(rows) > 1))
        first = (LEFT + RIGHT - len(rows[0]) * (width + _GAP) + _GAP) / 2 + 6 * (len(rows) > 1)
        lefts = [first + at * (width + _GAP) for at in range(len(row))]
        rail, source = canvas.y + _GAP, (LEFT + RIGHT) / 2 if row is rows[0] else _TRUNK
        ends = [source, *(left + width / 2 for left in lefts), *([_TRUNK] if len(rows) > 1 else [])]
        canvas.line((source, fork), (source, rail))
        canvas.line((min(ends), rail), (max(ends), rail))
        names = [
            wrap(name, width - 20, SIZE, most=3, bold=True) + [f"({ONE_MODEL})"] * (name in models)
            for name in (results["cohorts"][at]["cohort"] for at in row)
        ]
        top, height = rail + _GAP, max(map(len, names)) * LINE + 2 * _PADDING
        for at, left, name in zip(row, lefts, names, strict=True):
            _arrow(canvas, left + width / 2, rail, top)
            canvas.add("rect", x=left, y=top, width=width, height=height, fill=BLUE, stroke=BLUE)
            canvas.text(left + width / 2, top + _PADDING, *name, anchor="middle", bold=True, fill="white")
            canvas.y = _column(canvas, left, top + height, width, list(_cohort(results, at)))
            if any(declined):
                canvas.y = _box(
                    canvas, left, canvas.y + 12, width, {"Declined consent": declined[at]}, aside=True
                )
        fork = rail
    canvas.y += 6
    return canvas.svg()


def _intake(results: Results) -> list[_Step]:
    """What happens before there are cohorts."""
    waiting, unplaced = results["awaiting_assignment"], results.get("withdrawn_without_cohort", 0)
    lost = {"Withdrew, cohort unknown": unplaced} if unplaced else {}
    invited = waiting + unplaced + sum(funnel["invited"] for funnel in results["cohorts"])
    steps = [_Step({}, {"Invited, in all": invited})]
    if results["assignment"] == "blocks":
        assigned = sum(map(_assigned, results["cohorts"]))
        label = "Enrolled" if not_randomised(results) else "Enrolled and randomised"
        # A revoked invitation that awaited randomisation is in no cohort's count of them.
        unused = {"Invitation unused or revoked": invited - assigned - unplaced}
        steps.append(_Step(unused | lost, {label: assigned}))
    elif left := ({"No cohort yet": waiting} if waiting else {}) | lost:
        steps.append(_Step(left, {"On the roster": invited - waiting - unplaced}))
    return steps


def _cohort(results: Results, at: int) -> Iterator[_Step]:
    funnel, analysis = results["cohorts"][at], results["analyses"]["all"]["cohorts"][at]
    assigned, times = _assigned(funnel), analysis["time"]
    if results["assignment"] == "roster":
        yield _Step({}, {"Invited": funnel["invited"]})
    revoked = funnel.get("revoked", 0)
    unused = {"Did not enroll": funnel["invited"] - assigned - revoked}
    if any(each.get("revoked") for each in results["cohorts"]):  # Columns side by side have the same rows.
        unused["Invitation revoked"] = revoked
    yield _Step(unused, {"Assigned": assigned})
    before_start = {
        "Withdrew or erased": funnel["withdrawn"],
        "Did not start": funnel["enrolled"] - times["started"],
    }
    yield _Step(before_start, {"Started": times["started"]})
    unfinished = {"Expired": times["expired"], "In progress": times["in_progress"]}
    yield _Step(unfinished, {"Completed": times["finished"]})
    if included := results["analyses"]["without_excluded"]:
        kept = included["cohorts"][at]["time"]["finished"]
        made = excluded(results)
        lost = {"Excluded completers": times["finished"] - kept}
        if made.by_plan:
            attentive = results["analyses"]["planned"]["cohorts"][at]["time"]["finished"]
            lost = {"Failed attention": times["finished"] - attentive}
            lost |= {"Other exclusions": attentive - kept} if made.by_researcher else {}
        yield _Step(lost, {"Not excluded": kept})


def _assigned(funnel: Funnel) -> int:
    return funnel["enrolled"] + funnel["withdrawn"]


def _column(canvas: Canvas, left: float, y: float, width: float, steps: Sequence[_Step]) -> float:
    """Returns where it ends. Nobody is lost before the first step."""
    spine, indent = left + 14, 28
    for step in steps:
        if step is not steps[0]:
            bottom = _box(canvas, left + indent, y + 8, width - indent, step.lost, aside=True) + 10
            canvas.line((spine, (y + bottom) / 2 - 1), (left + indent, (y + bottom) / 2 - 1))
            _arrow(canvas, spine, y, bottom)
            y = bottom
        y = _box(canvas, left, y, width, step.reached, aside=False)
    return y


def _box(
    canvas: Canvas, left: float, top: float, width: float, counts: Mapping[str, int], *, aside: bool
) -> float:
    height = len(counts) * LINE + (1 if aside else 2) * _PADDING
    fill, stroke, size = ("white", "#999999", 11) if aside else ("#e8f2f8", BLUE, SIZE)
    canvas.add("rect", x=left, y=top, width=width, height=height, fill=fill, stroke=stroke)
    y = top + (height - len(counts) * LINE) / 2
    canvas.text(left + 8, y, *counts, size=size)
    numbers = (f"{count:,}" for count in counts.values())
    canvas.text(left + width - 8, y, *numbers, size=size, anchor="end", bold=not aside)
    return top + height


def _arrow(canvas: Canvas, x: float, top: float, bottom: float) -> None:
    canvas.line((x, top), (x, bottom - 6))
    canvas.add("path", d=f"M{x:.1f} {bottom:.1f}l-4 -7h8z", fill=GREY)
