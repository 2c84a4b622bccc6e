"""Which analyses there are, and which of very many questions a reader is shown."""

import re
from collections import Counter
from typing import NamedTuple

from beacon_gate.scoring.results import Analysis, Results


class View(NamedTuple):
    """One analysis. `scope` says whose it is, and is empty where there is no other to tell it from."""

    analysis: Analysis
    simulated: bool
    amended: bool
    scope: str = ""
    file_suffix: str = ""

    def titled(self, title: str) -> str:
        return f"{title}, {self.scope}" if self.scope else title


def views(results: Results) -> list[View]:
    everyone, included = results["analyses"]["all"], results["analyses"]["without_excluded"]
    simulated, amended = results["simulated"], len(results["versions"]) > 1
    if included is None:
        return [View(everyone, simulated, amended)]
    return [
        View(everyone, simulated, amended, "with excluded participants"),
        View(included, simulated, amended, "without excluded participants", "-without-excluded"),
    ]


def shown_questions(analysis: Analysis, most: int) -> tuple[list[str], str]:
    """The most answered questions in reading order, and a sentence if any is left out."""
    answers: Counter[str] = Counter()
    for cohort in analysis["cohorts"]:
        answers.update({rate["question"]: rate["of"] for rate in cohort["questions"]})
    ordered = sorted(answers, key=reading_order)
    if len(ordered) <= most:
        return ordered, ""
    shown = sorted(ordered, key=lambda question: -answers[question])[:most]
    caveat = f"Only the {most} most answered of {len(ordered):,} questions are shown; CSV and JSON have all."
    return sorted(shown, key=reading_order), caveat


def reading_order(question: str) -> tuple[str, str]:
    """Puts q2 before q10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), question), question
