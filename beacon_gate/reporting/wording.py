"""Numbers and users' text, as every format for readers writes them."""

import math
import re
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Literal

from beacon_gate.scoring.inference import FEWEST_PARTICIPANTS
from beacon_gate.scoring.results import (
    CohortAnalysis,
    Comparison,
    ItemAccuracy,
    Population,
    QuestionSummary,
    Rate,
    Results,
    Times,
)
from beacon_gate.tasks.conditions import Condition, in_words

NOT_ENOUGH = "not enough data"
NOT_SCORED = "not scored"
ONE_MODEL = "runs of one model"
OUTCOMES: dict[str, str] = {
    "accuracy": "all correct",
    "score": "mean score",
    "time": "mean time",
    "item_accuracy": "item accuracy",
    "success": "success",
    "violation": "violation",
}
OF_TASKS: tuple[Literal["success", "violation"], ...] = ("success", "violation")
POPULATIONS: dict[Population, str] = {"assigned": "all assigned", "completers": "completers"}

_MOST_NAMED = 10
_BREAKS = re.compile(r"[\t-\r\x85\u2028\u2029]")
# Controls, changes of writing direction, and what XML or UTF-8 cannot hold.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def plain(text: str) -> str:
    """On one line, with nothing that a terminal would obey."""
    return _UNPRINTABLE.sub("\ufffd", _BREAKS.sub(" ", text))


def as_written(text: str) -> str:
    """With its lines and tabs, and no other control."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def listed(names: Sequence[str], joint: str = "and") -> str:
    return f" {joint} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def named(names: Sequence[str]) -> str:
    """The first few, and how many more there are."""
    rest = [counted(len(names) - _MOST_NAMED, "other")] if names[_MOST_NAMED:] else []
    return listed([*names[:_MOST_NAMED], *rest])


def byline(results: Results) -> str:
    version = f", version {results['versions'][-1]['version']}" if results["versions"] else ""
    return f"Study {results['study_id']}, {results['status']}{version}, as of {date(results['generated_at'])}"


def date(instant: int) -> str:
    return f"{datetime.fromtimestamp(instant, UTC):%Y-%m-%d %H:%M} UTC"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def counted_cohort(name: str, models: Collection[str]) -> str:
    """A cohort's name, beside counts that are otherwise of participants."""
    return f"{name} ({ONE_MODEL})" if name in models else name


def group(cohort: str, condition: Condition, models: Collection[str] = ()) -> str:
    return ", ".join(filter(None, [counted_cohort(cohort, models), in_words(condition)]))


def who(cohort: CohortAnalysis, models: Collection[str]) -> str:
    """Those behind an item accuracy or a rate of tasks, or else those who started."""
    answers = cohort["answers"]
    count = answers["participants"] if answers["of_items"] else cohort["time"]["started"]
    count = cohort.get("judged_participants", count)
    if cohort["cohort"] not in models:
        return counted(count, "participant")
    return f"1 model, {count:,} runs" if count > 1 else "1 model"


def percent(share: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if share is None:
        return NOT_ENOUGH
    return "<0.1%" if 0 < share < 0.0005 else ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def fraction(rate: Rate) -> str:
    return f"{rate['count']:,}/{rate['of']:,}"


def estimate(rate: Rate | ItemAccuracy) -> str:
    if rate["low"] is None:
        return percent(rate["share"])
    return f"{percent(rate['share'])} ({interval(rate)})"


def interval(rate: Rate | ItemAccuracy) -> str:
    return NOT_ENOUGH if rate["low"] is None else f"{percent(rate['low'])} to {percent(rate['high'])}"


def numbers(*values: float, sign: str = "") -> list[str]:
    """All to the same decimals: two, or as many as tell them apart. From 1,000 on they need none."""
    largest = max(map(abs, values)) or 1
    needed = 1 - math.floor(math.log10(max(values) - min(values) or largest))
    decimals = max(needed, 2 if largest < 1000 else 0)
    style = f",.{decimals}f" if decimals < 7 and largest < 1e9 else ".2e"
    return [f"{value:{sign}z{style}}" for value in values]


def mean(summary: QuestionSummary) -> str:
    middle, low, high = summary["mean"], summary["low"], summary["high"]
    if middle is None:
        return NOT_ENOUGH if summary["answered"] < FEWEST_PARTICIPANTS else "no mean"
    if low is None or high is None:
        return f"{numbers(middle)[0]} (no variation)"
    return "{} ({} to {})".format(*numbers(middle, low, high))


def standard_error(error: float | None) -> str:
    return "" if error is None else f"{100 * error:.2f} pp"


def duration(length: int) -> str:
    """Of that many seconds, in the largest unit that is exact."""
    units = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}
    return next(counted(length // size, unit) for unit, size in units.items() if length % size == 0)


def seconds(value: float | None) -> str:
    return NOT_ENOUGH if value is None else f"{value:,.{_decimals(value)}f} s"


def timed(times: Times, count: Literal["started", "finished"] = "started") -> int:
    """Without the runs whose time is unknown."""
    return times[count] - times.get("unknown", 0)


def median(times: Times) -> str:
    if times["median_seconds"] is None and timed(times) >= FEWEST_PARTICIPANTS:
        return "not reached"
    return seconds(times["median_seconds"])


def p_value(p: float | None) -> str:
    return "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def difference(comparison: Comparison) -> str:
    """With its interval: in seconds, in a question's own unit, or in percentage points."""
    if comparison["test"] == "paired":
        gap, span = paired_difference(comparison)
        return f"{gap} ({span})" if span else gap
    middle, low, high = comparison["difference"], comparison["low"], comparison["high"]
    if comparison["outcome"] == "mean" and middle is not None:
        if low is None or high is None:
            return f"{numbers(middle, sign='+')[0]} (no variation to test)"
        return "{} ({} to {})".format(*numbers(middle, low, high, sign="+"))
    if middle is None and "groups" in comparison:
        return NOT_ENOUGH
    if middle is None or low is None or high is None:
        return NOT_ENOUGH if min(comparison["participants"]) < FEWEST_PARTICIPANTS else "no variation to test"
    if comparison["outcome"] == "time":
        style = f"+z,.{_decimals(max(-low, high))}f"
        return f"{middle:{style}} s ({low:{style}} to {high:{style}})"
    return f"{100 * middle:+z.1f} pp ({100 * low:+z.1f} to {100 * high:+z.1f})"


def paired_difference(comparison: Comparison) -> tuple[str, str]:
    """The difference and its interval, or why there is none."""
    middle, low, high = comparison["difference"], comparison["low"], comparison["high"]
    if middle is None:
        return f"no shared {'tasks' if comparison['outcome'] in OF_TASKS else 'items'}", ""
    if low is None or high is None:
        return f"{100 * middle:+z.1f} pp", NOT_ENOUGH if comparison["se"] is None else "no variation"
    return f"{100 * middle:+z.1f} pp", f"{100 * low:+z.1f} to {100 * high:+z.1f}"


def standing(comparison: Comparison) -> str:
    version = comparison["planned_in"]
    return "exploratory" if version is None else "planned" if version == 1 else f"planned in v{version}"


def population(comparison: Comparison) -> str:
    among = comparison["population"]
    if among != "answered":
        return POPULATIONS[among]
    return "paired by task" if comparison["outcome"] in OF_TASKS else "paired by item"


def verdict(comparison: Comparison) -> str:
    p = p_value(comparison["p_holm"])
    return f"{standing(comparison)}, Holm p {p}" if p else standing(comparison)


def _decimals(seconds: float) -> int:
    return 3 if seconds < 1 else 1 if seconds < 1000 else 0
