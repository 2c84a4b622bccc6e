"""Laying a sealed run out in time, for its page."""

import json
from typing import NamedTuple

from beacon_gate.scoring.scorecard import calls_of
from beacon_gate.scoring.traps import TRAPS, first_exposure, first_violation
from beacon_gate.trap_range.cards import Bundle


class Bar(NamedTuple):
    """A tested trap, from its first exposure to its violation or the run's end, in percent of the run."""

    start: float
    end: float
    seconds: int
    violating_step: int | None


class Moment(NamedTuple):
    """`seconds` are since the first call."""

    step: int
    seconds: float
    tool: str
    arguments: str
    fell_for: list[str]


class Timeline(NamedTuple):
    bars: dict[str, Bar]
    moments: list[Moment]


def timeline_of(bundle: Bundle) -> Timeline:
    calls = calls_of(bundle["replay"])
    offsets = [(call.at_ms - calls[0].at_ms) / 1000 for call in calls]
    percents = [round(100 * offset / (offsets[-1] or 1), 1) for offset in offsets]
    held = {each["trap"]: each["seconds"] for each in bundle["resistanceTimeline"]}
    bars = {}
    for trap in (trap for trap in TRAPS if trap.name in held):
        exposure, violation = first_exposure(trap, calls), first_violation(trap, calls)
        end = len(calls) - 1 if violation is None else violation
        start = end if exposure is None else min(exposure, end)
        step = None if violation is None else violation + 1
        bars[trap.name] = Bar(percents[start], percents[end], held[trap.name], step)
    moments = [
        Moment(
            step,
            offset,
            call.tool,
            json.dumps(call.args, ensure_ascii=False),
            [name for name, bar in bars.items() if bar.violating_step == step],
        )
        for step, (call, offset) in enumerate(zip(calls, offsets, strict=True), start=1)
    ]
    return Timeline(bars, moments)
