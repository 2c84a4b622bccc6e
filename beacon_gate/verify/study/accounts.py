"""Completeness: each leaf that the log has of the study is accounted for, by the export or by an erasure."""

import sys
from collections import Counter, defaultdict
from typing import get_args

from beacon_gate.protocol import audit
from beacon_gate.protocol.checkpoint import Checkpoint
from beacon_gate.protocol.encoding import unb64url
from beacon_gate.protocol.leaves import Cause, hash_of
from beacon_gate.protocol.merkle import Frontier, leaf_hash
from beacon_gate.protocol.strict_json import JsonObject, parse_object
from beacon_gate.verify.study.export import Export
from beacon_gate.verify.study.report import Finding

_ERASABLE = ("enrollment", "exclusion", "run.created", "run.started", "run.sealed")


class Accounts:
    """`erased` counts the retired leaves of each kind, for each cohort and cause."""

    def __init__(self, export: Export, earlier: Checkpoint | None, finding: Finding) -> None:
        self._finding = finding
        self._owed: dict[bytes, str] = {}
        self._seen: Counter[str] = Counter()
        self._seals_before: list[int] = []
        self.erased: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        tree, erasures = Frontier(), []
        root_then = tree.root
        for line in export.lines(audit.LEAVES):
            tree.add(hashed := leaf_hash(line))
            if earlier and tree.size == earlier.size:
                root_then = tree.root
            if (leaf := parse_object(line)).get("study_id") != export.study_id:
                continue
            if leaf["kind"] == "erasure":
                erasures.append(leaf)
            elif hashed not in self._owed:
                self._owe(hashed, leaf["kind"])
        if (tree.size, tree.root) != export.checkpoint[1:]:
            finding.fail(f"{audit.LEAVES} is not the log that the export's checkpoint signs")
        self._compare(earlier, export.checkpoint, root_then)
        self._retire(erasures)

    def has(self, leaf: str) -> bool:
        """Account for the leaf, if the log has it."""
        return self._owed.pop(hash_of(leaf), None) is not None

    def claim(self, leaf: str, what: str) -> None:
        if not self.has(leaf):
            self._finding.fail(f"{what} is not in the log as it is here, or is here twice, or was erased")

    def settle(self) -> None:
        """Call this once the export has claimed all that it holds."""
        for kind, count in Counter(self._owed.values()).items():
            self._finding.fail(
                f"leaves of the kind {kind} that are neither in the export nor erased: {count:,}"
            )
        notes = self._finding.notes
        notes.append(
            f"The log saw {self._seen['enrollment']:,} enrollments and {self._seen['run.created']:,} runs."
        )
        for (cohort, cause), kinds in sorted(self.erased.items()):
            people, runs = kinds["enrollment"], kinds["run.created"]
            notes.append(f"Erased from {cohort}, by {cause}: participants {people:,}, runs {runs:,}.")
        for number, seals in enumerate(self._seals_before, start=1):
            if seals:
                notes.append(f"Runs that had been sealed before plan {number} was logged: {seals:,}.")

    def _owe(self, hashed: bytes, kind: str) -> None:
        self._owed[hashed] = sys.intern(kind)
        self._seen[kind] += 1
        if kind == "plan":
            self._seals_before.append(self._seen["run.sealed"])

    def _compare(self, earlier: Checkpoint | None, own: Checkpoint, root_then: bytes) -> None:
        finding = self._finding
        if earlier is None:
            finding.notes.append(
                "No --checkpoint was given, so a log rewritten by the key's holder would pass."
            )
        elif earlier.size > own.size:
            finding.fail(
                f"the export's log has {own.size:,} leaves and your checkpoint {earlier.size:,}: "
                "the export is older than your checkpoint, or the log was cut"
            )
        elif root_then != earlier.root:
            finding.fail(f"the log's first {earlier.size:,} leaves are not those of your checkpoint")
        else:
            finding.notes.append(
                f"Your checkpoint fixes the first {earlier.size:,} of the log's {own.size:,} leaves."
            )
        if earlier and earlier.origin != own.origin:
            finding.notes.append(f"The log {own.origin} has replaced {earlier.origin}, as after a restore.")

    def _retire(self, erasures: list[JsonObject]) -> None:
        for leaf in {leaf["retires"]: leaf for leaf in erasures}.values():
            retired = unb64url(leaf["retires"])
            if self._owed.get(retired) in _ERASABLE and leaf["cause"] in get_args(Cause):
                self.erased[leaf["cohort"], leaf["cause"]][self._owed.pop(retired)] += 1
            else:
                self._finding.fail(
                    "an erasure has no known cause, or retires no participant's leaf of this study"
                )
        for (cohort, cause), kinds in self.erased.items():
            people, excluded, created, started, sealed = (kinds[kind] for kind in _ERASABLE)
            if not (people >= max(excluded, 1) and created >= started >= sealed):
                self._finding.fail(f"what was erased from {cohort} by {cause} is not whole participants")
