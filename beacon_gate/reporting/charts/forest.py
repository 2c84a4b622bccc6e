"""The forest plot: each comparison's difference and interval, or else each cohort's accuracy."""

from collections.abc import Sequence
from typing import NamedTuple

from beacon_gate.reporting import wording
from beacon_gate.reporting.charts.canvas import GREY, INK, LEFT, LINE, RIGHT, SIZE, Axis, Canvas
from beacon_gate.reporting.charts.lettering import wrap
from beacon_gate.reporting.selection import View
from beacon_gate.reporting.wording import OUTCOMES, POPULATIONS
from beacon_gate.scoring.results import Comparison, Rate

_MOST_ROWS = 15
_LABEL_WIDTH = 230
_START, _END = 272, 532
_DIFFERENCES = (
    "The first cohort minus the second, with unadjusted 95% intervals. A planned comparison is solid, "
    "and an exploratory one is hollow and dashed."
)


class _Row(NamedTuple):
    """`values` is (estimate, low, high) in the axis's unit, and empty without enough data."""

    label: Sequence[str]
    values: Sequence[float]
    result: str
    detail: str
    exploratory: bool = False


def forest_plot(view: View) -> str:
    return _differences(view) if view.analysis["comparisons"] else _accuracies(view)


def _differences(view: View) -> str:
    canvas = Canvas(view.titled("Differences between cohorts"), _DIFFERENCES, simulated=view.simulated)
    panels: dict[tuple[str, str], list[_Row]] = {}
    for each in view.analysis["comparisons"]:
        heading = f"{OUTCOMES[each['outcome']]}, {POPULATIONS[each['population']]} ({each['family']})"
        unit = "seconds" if each["outcome"] == "time" else "percentage points"
        panels.setdefault((heading, unit), []).append(_compared(each))
    for (heading, unit), rows in panels.items():
        alike = [row for (_, its), others in panels.items() if its == unit for row in others[:_MOST_ROWS]]
        values = [0, *(value for row in alike for value in row.values)]
        axis = Axis.covering(min(values), max(values), _START, _END)
        _panel(canvas, heading, rows[:_MOST_ROWS], axis, f"Difference, in {unit}")
        if len(rows) > _MOST_ROWS:
            canvas.paragraph(f"Only the first {_MOST_ROWS} of {len(rows):,} are drawn; the tables have all.")
    return canvas.svg()


def _accuracies(view: View) -> str:
    description = "No cohorts are compared. The share with every answer right, with Wilson's 95% interval."
    canvas = Canvas(view.titled("Accuracy by cohort"), description, simulated=view.simulated)
    if cohorts := canvas.cohorts(view.analysis["cohorts"]):
        for population, label in POPULATIONS.items():
            rows = [_rated(cohort["cohort"], cohort[population]["accuracy"]) for cohort in cohorts]
            _panel(canvas, label, rows, Axis(range(0, 101, 25), _START, _END), "Accuracy, in percent")
    return canvas.svg()


def _compared(each: Comparison) -> _Row:
    first, second = each["cohorts"]
    label = wrap(f"{first} vs {second}", _LABEL_WIDTH, SIZE)
    if len(label) > 1:
        label = [*wrap(first, _LABEL_WIDTH, SIZE, most=2), *wrap(f"vs {second}", _LABEL_WIDTH, SIZE, most=2)]
    scale = 1 if each["outcome"] == "time" else 100
    values = [scale * value for value in (each["difference"], each["low"], each["high"]) if value is not None]
    detail = wording.standing(each)
    if p := wording.p_value(each["p_holm"]):
        detail += f", Holm p {p}"
    return _Row(
        label, values, wording.difference(each).replace("-", "\N{MINUS SIGN}"), detail, each["exploratory"]
    )


def _rated(cohort: str, rate: Rate) -> _Row:
    values = [100 * value for value in (rate["share"], rate["low"], rate["high"]) if value is not None]
    label = wrap(cohort, _LABEL_WIDTH, SIZE, most=2)
    return _Row(label, values, wording.estimate(rate), f"{wording.fraction(rate)} correct")


def _panel(canvas: Canvas, heading: str, rows: Sequence[_Row], axis: Axis, caption: str) -> None:
    canvas.paragraph(heading.capitalize(), size=SIZE, bold=True, fill=INK)
    heights = [max(2, len(row.label)) * LINE + 6 for row in rows]
    if drawn := any(row.values for row in rows):
        bottom = canvas.y + sum(heights)
        canvas.grid(axis, canvas.y, bottom)
        canvas.text((_START + _END) / 2, bottom + 22, caption, size=11, anchor="middle", fill=GREY)
    for at, (row, height) in enumerate(zip(rows, heights, strict=True)):
        if at % 2:
            canvas.stripe(canvas.y, height)
        middle = canvas.y + height / 2
        canvas.text(LEFT, middle - len(row.label) * LINE / 2, *row.label)
        canvas.text(RIGHT, middle - 15, row.result, size=11, anchor="end")
        canvas.text(RIGHT, middle, row.detail, size=10, anchor="end", fill=GREY)
        if row.values:
            canvas.interval(axis, middle, row.values, tentative=row.exploratory)
        canvas.y += height
    canvas.y += 46 if drawn else 8
