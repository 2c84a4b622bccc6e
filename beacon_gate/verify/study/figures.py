"""Recomputation: the statistics and every row of the tables come out again from the chains and the log."""

import csv
import io
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

from beacon_gate.protocol import study_export
from beacon_gate.protocol.strict_json import JsonObject, parse_saved
from beacon_gate.reporting.cells import csv_cell, read_csv
from beacon_gate.reporting.rows import subject_rows, withdrawal_rows
from beacon_gate.scoring.analysis import Block, Frame, Intake, analyse
from beacon_gate.scoring.frame import frame_of
from beacon_gate.scoring.subjects import Subject
from beacon_gate.verify.documents import VerificationError
from beacon_gate.verify.study.accounts import Accounts
from beacon_gate.verify.study.export import DOCUMENT_BYTES, Export
from beacon_gate.verify.study.findings import Draft
from beacon_gate.verify.study.plans import StudyPlans

DECLARED = "the counts of invitations, consents and declines, and the snapshot's time"

_LONGEST_LINE = 16 * 1024 * 1024
"""Many times the longest that a Gate writes. A longer one is cut, and so is not what the evidence gives."""


def check_figures(
    export: Export,
    plans: StudyPlans,
    accounts: Accounts,
    subjects: Iterable[tuple[str, Subject]],
    finding: Draft,
) -> JsonObject:
    """Returns the statistics as the export has them, but with this release's notes."""
    frame = _frame(export, plans, accounts)
    with ExitStack() as stack:
        tables = {
            table.name: _Table(export, table.name, list(table.fields), stack, finding)
            for table in export.format.tables(frame)
        }

        def compared() -> Iterator[Subject]:
            for pseudonym, subject in subjects:
                for name, row in subject_rows(frame, pseudonym, subject):
                    tables[name].expect(row)
                yield subject

        again = analyse(frame, compared(), export.format.blocks)
        for row in withdrawal_rows(frame):
            tables["withdrawals"].expect(row)
        for table in tables.values():
            table.expect(None)
    shown = parse_saved(export.folder.read(study_export.STATISTICS, DOCUMENT_BYTES))
    # The notes put figures into words, which another release may choose otherwise.
    statistics = {**shown, "notes": again["notes"]}
    for place, found, right in _differences(statistics, again, ""):
        finding.fail(
            f"{study_export.STATISTICS} has {found!r:.60} at {place}, but the evidence gives {right!r:.60}"
        )
    finding.notes.append(f"Declared, since no evidence supports them: {DECLARED}.")
    if frame.withdrawn_without_cohort:
        finding.notes.append("The count of those withdrawn with no known cohort is declared too.")
    sealed = "the report, the codebook" if export.has(study_export.REPORT) else "the codebook"
    finding.notes.append(f"Sealed, but not worked out again: {sealed}, and the statistics' notes.")
    finding.notes += again["notes"]
    return statistics


def _frame(export: Export, plans: StudyPlans, accounts: Accounts) -> Frame:
    """Who was erased comes from the log. Who was invited is the operator's word."""
    declared = export.manifest["declared"]
    gone, excluded, outlived = Counter[str](), Counter[str](), Counter[str]()
    for (cohort, cause), kinds in accounts.erased.items():
        gone[cohort] += kinds["enrollment"]
        excluded[cohort] += kinds["exclusion"]
        outlived[cohort] += kinds["enrollment"] * (cause == "retention")
    invited = Counter({name: count for name, count in declared["invited"].items() if count})
    revoked = Counter(declared.get("revoked", {}))
    intakes = {
        name: Intake(invited[name], gone[name], excluded[name], outlived[name], revoked[name])
        for name in {*invited, *gone}
    }
    unplaced = declared.get("withdrawn_without_cohort", 0) if Block.RESTORED in export.format.blocks else 0
    intakes[""] = Intake(invited[""] + unplaced, unplaced)
    now = export.manifest["snapshot_at"]
    return frame_of(
        plans.versions,
        plans.status,
        intakes,
        created_at=declared["created_at"],
        now=now,
        exclusions_after_close=accounts.exclusions_after_close,
    )


class _Table:
    """Only its first wrong row is reported, since one that is missing would shift all the rest."""

    def __init__(
        self, export: Export, name: str, columns: list[str], stack: ExitStack, finding: Draft
    ) -> None:
        self._name, self._columns, self._finding = f"{name}.csv", columns, finding
        if not export.has(self._name):
            raise VerificationError("score", f"the export or its manifest lacks {self._name}")
        file = io.TextIOWrapper(export.folder.open(self._name), encoding="utf-8", newline="")
        lines = iter(partial(stack.enter_context(file).readline, _LONGEST_LINE), "")
        self._rows, self._number, self._is_right = read_csv(lines), 0, True
        self.expect({column: column for column in columns})

    def expect(self, row: Mapping[str, Any] | None) -> None:
        """None is the table's end."""
        self._number += 1
        cells = row and ["" if row[name] is None else str(csv_cell(row[name])) for name in self._columns]
        try:
            if self._is_right and next(self._rows, None) != cells:
                raise ValueError
        except (ValueError, csv.Error):
            self._is_right = False
            self._finding.fail(f"{self._name}, row {self._number:,}: it is not what the evidence gives")


def _differences(found: Any, right: Any, place: str) -> Iterator[tuple[str, Any, Any]]:
    """A number may differ in its last digits, as it does between versions of SciPy."""
    if isinstance(right, dict) and isinstance(found, dict) and found.keys() == right.keys():
        for name in right:
            yield from _differences(found[name], right[name], f"{place}.{name}".removeprefix("."))
    elif isinstance(right, list | tuple) and isinstance(found, list) and len(found) == len(right):
        for at, pair in enumerate(zip(found, right, strict=True)):
            yield from _differences(*pair, f"{place}[{at}]")
    elif isinstance(right, float) and isinstance(found, float):
        if not math.isclose(found, right, rel_tol=1e-7, abs_tol=1e-300):
            yield place, found, right
    elif (found, type(found)) != (right, type(right)):
        yield place or "its top", found, right
