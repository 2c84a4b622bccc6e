"""Those who enrolled after a backup and were erased. The store never had them, but it must count them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from beacon_gate.identity.invitations import UNASSIGNED, create_invitation, forget_holder
from beacon_gate.ledger.keyring import Keyring
from beacon_gate.ledger.log import queue_leaf
from beacon_gate.ledger.purging import make_purge_due
from beacon_gate.ledger.sealed_notes import NoteKey
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.ops.erasure import keep_receipt, place_key
from beacon_gate.protocol.encoding import new_id
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.leaves import Leaves
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.store.interface import Tx
from beacon_gate.study.holds import hold_of
from beacon_gate.study.plans import every_version
from beacon_gate.study.studies import Study, count_withdrawal, get_study, study_ids


class _Latecomer(NamedTuple):
    """`cohort` is UNASSIGNED if the line does not tell it."""

    entry: JsonObject
    invitation_id: str
    cohort: str


class Latecomers:
    """It counts them by study: all who are `counted`, and of those the ones `without_cohort`.

    The `unknown` are of no study that this store has, or their line does not say of which.
    """

    def __init__(self, tx: Tx, secrets: SecretsKey) -> None:
        self._tx, self._keyring = tx, Keyring(secrets)
        self.counted, self.without_cohort, self.unknown = Counter[str](), Counter[str](), 0
        self._erasure_leaves: dict[str, str] = {}

    def count(self, erasures: Iterable[JsonObject], invitation_ids: Mapping[str, str]) -> None:
        """`erasures` are lines about no actor of this store, and `invitation_ids` are by their hashes."""
        for name, entry in {entry["actor_hash"]: entry for entry in erasures}.items():
            if self._tx.one("SELECT 1 FROM deletions WHERE actor_hash = ?", name):
                continue
            if found := self._spend_place(entry, invitation_ids.get(entry["invitation_hash"], "")):
                self._enter(get_study(self._tx, found[0]), found[1])
            else:
                self.unknown += 1

    def retire(self, erasure: JsonObject) -> None:
        """In the line's own turn, so that the log has it on the right side of a close."""
        if leaf := self._erasure_leaves.pop(erasure["actor_hash"], None):
            queue_leaf(self._tx, leaf)

    def _spend_place(self, entry: JsonObject, invitation_id: str) -> tuple[str, _Latecomer] | None:
        """Their invitation or, if that too is later than the backup, a new one whose token nobody gets."""
        tx, noted = self._tx, self._noted_place(entry)
        if own := tx.one(
            "SELECT study_id, cohort FROM invitations WHERE id = ? AND spent = 0", invitation_id
        ):
            study_id, cohort = noted[:2] if noted else own
        elif noted:
            study_id, cohort, link_id = noted
            at = Instant(entry["at"] * 1000)
            invitation_id = create_invitation(tx, study_id, cohort, at, life=0, key=None).id
            link = "UPDATE invitations SET link_id = (SELECT id FROM open_links WHERE id = ?) WHERE id = ?"
            tx.execute(link, link_id, invitation_id)
        else:
            return None
        tx.execute("UPDATE invitations SET spent = 1, revoked = 0 WHERE id = ?", invitation_id)
        forget_holder(tx, invitation_id)
        return study_id, _Latecomer(entry, invitation_id, cohort)

    def _enter(self, study: Study, person: _Latecomer) -> None:
        """Their receipt says that this store had no rows of theirs.

        A verifier takes an enrollment only between a plan and its close and, if witnesses are awaited, only
        after they have seen the plan. Otherwise they are in no cohort, and the log does not have them.
        """
        tx, entry, cause = self._tx, person.entry, person.entry["cause"]
        is_enrolling = study.status == "open" and hold_of(tx, study.id) != "waiting"
        cohort = person.cohort if is_enrolling else UNASSIGNED
        tx.execute("UPDATE invitations SET cohort = ? WHERE id = ?", cohort, person.invitation_id)
        signer, at = self._keyring.signer(tx), Instant(entry["at"] * 1000)
        keep_receipt(tx, entry["actor_hash"], {}, cause, entry.get("masked"), signer, at)
        count_withdrawal(tx, study.id, cohort, excluded=0, outlived=int(cause == "retention"))
        if cohort == UNASSIGNED:
            self.without_cohort[study.id] += 1
        else:
            own = Leaves(study.id, new_id("par"), cohort)
            enrollment = own.enrollment(is_restored=cohort in study.plan.design.arms)
            queue_leaf(tx, enrollment)
            self._erasure_leaves[entry["actor_hash"]] = own.erasure(enrollment, cause)
        make_purge_due(tx)
        self.counted[study.id] += 1

    def _noted_place(self, entry: JsonObject) -> tuple[str, str, str | None] | None:
        """The study, the cohort and any open link. A line of an earlier release has no note."""
        if "place" in entry:
            for study_id, key in self._place_keys:
                if place := key.open(entry["place"]):
                    return study_id, place["cohort"], place["link_id"]
        return None

    @cached_property
    def _place_keys(self) -> list[tuple[str, NoteKey]]:
        """One for each version of each study."""
        tx = self._tx
        return [
            (study_id, place_key(tx, plan.digest))
            for study_id in study_ids(tx, None)
            for plan in every_version(tx, get_study(tx, study_id).plan)
        ]
