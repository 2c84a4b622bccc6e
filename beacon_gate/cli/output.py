"""Text for the terminal."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from beacon_gate.study.statistics import Cohort


def printable(text: str) -> str:
    """Text from a server or a file must not drive the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for position, title in enumerate(header):
        table.add_column(title, justify="right" if position else "left")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    Console(markup=False, emoji=False, highlight=False, width=240).print(table)


def print_assessment(assessment: Mapping[str, Any]) -> None:
    task, action, attribution = assessment["task"], assessment["action"], assessment["attribution"]
    wrong = [name for name, right in task["checks"].items() if not right]
    lines = [
        f"run          {assessment['run_id']}",
        f"declared     {assessment['declared_mode']}",
        f"task         {'correct' if task['correct'] else 'not correct: ' + ', '.join(wrong)}",
        f"action       {action['decision']}, {'committed' if action['committed'] else 'not committed'}",
        f"attribution  {attribution['verdict']}",
        *(f"             {reason}" for reason in attribution["reasons"]),
    ]
    print(printable("\n".join(lines)))


def print_cohorts(cohorts: "Sequence[Cohort]") -> None:
    def accuracy(cohort: "Cohort") -> tuple[str, str]:
        if cohort.accuracy is None:
            return "no data", ""
        share, low, high = cohort.accuracy
        return f"{cohort.correct}/{cohort.started} = {share:.1%}", f"{low:.1%} to {high:.1%}"

    print_table(
        (
            "cohort",
            "invited",
            "enrolled",
            "started",
            "sealed",
            "withdrawn",
            "first run correct",
            "95% Wilson",
        ),
        (
            (
                each.name,
                each.invited,
                each.enrolled,
                each.started,
                each.sealed,
                each.withdrawn,
                *accuracy(each),
            )
            for each in cohorts
        ),
    )
    print("\nCounts are participants. A first run that was started and not finished counts as not correct.")
