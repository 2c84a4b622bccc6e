"""Those whom the log has as erased, and whether each withdrawal was the participant's own."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import get_args

from beacon_gate.protocol import study_export
from beacon_gate.protocol.countersignatures import lock_of
from beacon_gate.protocol.encoding import unb64url
from beacon_gate.protocol.leaves import Cause, tag_of
from beacon_gate.protocol.strict_json import JsonObject, parse_object
from beacon_gate.scoring.analysis import Block
from beacon_gate.verify.study.export import Export
from beacon_gate.verify.study.findings import Draft


@dataclass(slots=True)
class Erased:
    """One participant, as their first erasure has them. `retired` counts their leaves by kind.

    `opened` is the kind of a leaf whose lock their withdrawal opened. The operator can log a key for anyone
    at any time, so only a key that is their very first leaf proves anything. `proof` is then its hash.
    One who `is_restored` is said to have come and gone after a backup, and is left out of the blocks.
    """

    owner: str
    cohort: str
    cause: str
    place: int
    retired: Counter[str] = field(default_factory=Counter)
    had_lock: bool = False
    opened: str | None = None
    proof: bytes | None = None
    has_other_key: bool = False
    is_restored: bool = False


class Erasures:
    def __init__(self, export: Export) -> None:
        self.by_owner: dict[str, Erased] = {}
        self.last_place = -1
        self._allows_restored = Block.RESTORED in export.format.blocks
        self._retiring: dict[bytes, tuple[Erased, str | None]] = {}
        self._retired: set[bytes] = set()
        for place, line in enumerate(export.lines(study_export.LEAVES)):
            if b'"kind":"erasure"' in line and (leaf := parse_object(line))["study_id"] == export.study_id:
                named = Erased(leaf["owner"], leaf["cohort"], leaf["cause"], place)
                person, self.last_place = self.by_owner.setdefault(named.owner, named), place
                self._retiring.setdefault(unb64url(leaf["retires"]), (person, leaf.get("secret")))

    def have_retired(self, hashed: bytes) -> bool:
        return hashed in self._retired

    def retire(self, hashed: bytes, leaf: JsonObject) -> bool:
        """If an erasure names the leaf, and shows the owner and cohort that open its tag. Go in order."""
        person, secret = self._retiring.get(hashed, (None, None))
        if person is None or leaf.get("tag") != tag_of(person.owner, person.cohort, leaf["commitment"]):
            return False
        self._retired.add(hashed)
        kind, earlier = leaf["kind"], person.retired
        person.had_lock |= "lock" in leaf
        person.is_restored |= self._allows_restored and "restored" in leaf
        person.has_other_key |= kind == "key" and bool(earlier["key"] or earlier["enrollment"])
        if secret is not None and lock_of(secret) == leaf.get("lock"):
            person.opened = person.opened or kind
            if kind == "key" and not earlier:
                person.proof = hashed
        earlier[kind] += 1
        return True

    def check(self, finding: Draft) -> None:
        """Call this once each of the study's leaves has been offered to `retire`."""
        people = self.by_owner.values()
        if self._retiring.keys() - self._retired or not all(each.retired["enrollment"] for each in people):
            finding.fail("an erasure does not retire one whole participant of this study and cohort")
        for person in people:
            if person.cause not in get_args(Cause):
                finding.fail("an erasure has no known cause")
            if person.is_restored and person.retired.total() > 1:
                finding.fail(f"someone marked as restored to {person.cohort} has more than an enrollment")
            if person.has_other_key:
                finding.fail(
                    f"someone erased from {person.cohort} has a second first key, or one that was logged "
                    "after their enrollment"
                )
            if person.cause == "withdrawal" and person.had_lock and not person.opened:
                finding.fail(f"a withdrawal from {person.cohort} does not show its participant's secret")

    def restored(self) -> Counter[str]:
        """By cohort."""
        return Counter(each.cohort for each in self.by_owner.values() if each.is_restored)

    def totals(self) -> dict[tuple[str, str], Counter[str]]:
        """The retired leaves by cohort and cause, and then by kind."""
        totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for person in self.by_owner.values():
            totals[person.cohort, person.cause].update(person.retired)
        return totals
