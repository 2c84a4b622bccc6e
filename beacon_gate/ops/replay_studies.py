"""Carrying out what the journal says of studies: their plans, openings, exclusions, closes and retention."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from beacon_gate.identity.actors import lock_holder
from beacon_gate.identity.invitations import revoke_invitation
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.store.interface import Tx
from beacon_gate.study.closing import close_for_good
from beacon_gate.study.exclusions import exclude, exclusion_name, exclusion_of, noted_reason
from beacon_gate.study.holds import begin_hold, hold_of, waive_hold
from beacon_gate.study.plan_notes import adopt_noted_plan
from beacon_gate.study.plans import first_digests
from beacon_gate.study.retention import set_erase_at
from beacon_gate.study.studies import Study, freeze, get_study, study_ids

_PLAN_NAMED_BY = {
    "new_draft": "follows",
    "amendment": "follows",
    "opening": "plan_digest",
    "closure": "last_digest",
}


class StudyReplay:
    """It counts what it did in `changes`, by kind, and keeps what an operator must be told.

    `lost_studies` have lines that follow from no plan in this store. `doubtful_closes` are of studies whose
    last plan may not be the one that they have here. `excluded_since` has the study and the invitation of
    each who enrolled after the backup and was excluded.
    """

    def __init__(self, tx: Tx, secrets: SecretsKey, changes: Counter[str]) -> None:
        self._tx, self._secrets, self._changes = tx, secrets, changes
        self.lost_studies: set[str] = set()
        self.doubtful_closes: list[str] = []
        self.excluded_since: list[tuple[str, str]] = []
        self.steps: dict[str, Callable[[JsonObject, Instant], int]] = {
            **dict.fromkeys(_PLAN_NAMED_BY, lambda *_: 0),  # See `follow_plans`.
            "closure": self._close,
            "exclusion": self._exclude,
            "retention": self._retain,
        }

    def follow_plans(self, entries: Sequence[JsonObject]) -> None:
        """Each line names the plan that it follows, so it does not matter how copies were put together.

        Of several that follow one plan, the latest was committed: the others' transactions had failed.
        """
        following = defaultdict[str, list[JsonObject]](list)
        for entry in sorted(entries, key=lambda entry: entry["at"]):
            if digest := entry.get(_PLAN_NAMED_BY.get(entry["kind"], "")):
                following[digest].append(entry)
        for study_id, digest in self._tx.all("SELECT id, plan_digest FROM studies"):
            while lines := following.pop(digest, None):
                self._follow(study_id, lines)
                digest = get_study(self._tx, study_id).plan.digest
        for digest, lines in following.items():
            if not self._tx.one("SELECT 1 FROM plans WHERE digest = ?", digest):
                self.lost_studies.update(line["study_id"] for line in lines)

    def _follow(self, study_id: str, lines: Sequence[JsonObject]) -> None:
        last = lines[-1]
        if last["kind"] != "new_draft":
            for opening in (line for line in lines if line["kind"] == "opening"):
                self._changes["opening"] += self._open(get_study(self._tx, study_id), opening["waits"])
        study = get_study(self._tx, study_id)
        if last["kind"] == "amendment":
            if study.status == "draft":  # An earlier release opened it, and wrote no line.
                freeze(self._tx, study)
                study = get_study(self._tx, study_id)
            if study.status == "open":
                self._adopt(study, last)
        elif last["kind"] == "new_draft" and study.status == "draft":
            self._adopt(study, last)

    def _adopt(self, study: Study, entry: JsonObject) -> None:
        adopt_noted_plan(self._tx, study, entry["note"], self._secrets)
        self._changes[entry["kind"]] += 1

    def _open(self, study: Study, waits: bool) -> bool:
        if is_draft := study.status == "draft":
            freeze(self._tx, study)
            begin_hold(self._tx, study.id)
        if not waits and hold_of(self._tx, study.id) == "waiting":
            waive_hold(self._tx, study.id)
            return True
        return is_draft

    def _close(self, entry: JsonObject, at: Instant) -> bool:
        """Its answer keys are out, so it must not be open again."""
        if (study := self._study(self._by_first_digest, entry)) is None or study.status == "closed":
            return False
        waive_hold(self._tx, study.id)
        close_for_good(self._tx, study, at)
        if entry.get("last_digest") != study.plan.digest:  # An amendment may have changed the period.
            set_erase_at(self._tx, study, None)
            self.doubtful_closes.append(study.id)
        return True

    def _retain(self, entry: JsonObject, _: Instant) -> bool:
        closed = self._tx.all("SELECT plan_digest, id FROM studies WHERE status = 'closed'")
        if study := self._study({row[0]: row[1] for row in closed}, entry):
            set_erase_at(self._tx, study, int(entry["erase_at"]))
            self.doubtful_closes = [each for each in self.doubtful_closes if each != study.id]
        return study is not None

    def _exclude(self, entry: JsonObject, at: Instant) -> int:
        tx, count = self._tx, 0
        for name, note in entry["people"]:
            if (place := self._by_exclusion_name.get(name)) is None:
                continue
            if actor := lock_holder(tx, place[1]):
                if exclusion_of(tx, actor) is None and (reason := noted_reason(actor, note)):
                    exclude(tx, actor, reason, at)
                    count += 1
            elif revoke_invitation(tx, place[1]) and place not in self.excluded_since:
                self.excluded_since.append(place)  # With a new token they would be back, and not excluded.
        return count

    def _study(self, by_digest: Mapping[str, str], entry: JsonObject) -> Study | None:
        study_id = by_digest.get(entry["plan_digest"])
        return get_study(self._tx, study_id) if study_id else None

    @cached_property
    def _by_first_digest(self) -> dict[str, str]:
        tx = self._tx
        return {
            digest: study_id
            for study_id in study_ids(tx, None)
            for digest in first_digests(tx, get_study(tx, study_id).plan)
        }

    @cached_property
    def _by_exclusion_name(self) -> dict[str, tuple[str, str]]:
        places = self._tx.stream("SELECT study_id, id FROM invitations")
        return {
            exclusion_name(invitation_id): (study_id, invitation_id) for study_id, invitation_id in places
        }
