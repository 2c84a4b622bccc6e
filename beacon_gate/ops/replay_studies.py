"""Carrying out what the journal says of studies: their exclusions, closes and retention."""

from collections.abc import Callable, Mapping
from functools import cached_property

from beacon_gate.identity.actors import lock_holder
from beacon_gate.identity.invitations import revoke_invitation
from beacon_gate.ops.replay_plans import PlanReplay
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.store.interface import Tx
from beacon_gate.study.closing import close_for_good
from beacon_gate.study.exclusions import exclude, exclusion_name, exclusion_of, noted_reason
from beacon_gate.study.holds import waive_hold
from beacon_gate.study.plans import first_digests
from beacon_gate.study.retention import set_erase_at
from beacon_gate.study.studies import Study, get_study, study_ids


class StudyReplay:
    """Its `steps` come after `plans` have been followed. It keeps what an operator must be told.

    `doubtful_closes` are of studies whose last plan may not be the one that they have here, or that the store
    should have had, being from before `settled_before`. `excluded_since` has the study and the invitation of
    each who enrolled after the backup and was excluded. `lost_exclusions` names those who have neither an
    actor nor an unspent invitation here.
    """

    def __init__(self, tx: Tx, plans: PlanReplay, settled_before: float) -> None:
        self._tx, self._plans, self._settled_before = tx, plans, settled_before
        self.doubtful_closes: list[str] = []
        self.excluded_since: list[tuple[str, str]] = []
        self.lost_exclusions: set[str] = set()
        self.steps: dict[str, Callable[[JsonObject, Instant], int]] = {
            "closure": self._close,
            "exclusion": self._exclude,
            "retention": self._retain,
        }

    def _close(self, entry: JsonObject, at: Instant) -> bool:
        """Its answer keys are out, so it must not be open again."""
        if (study := self._study(self._by_first_digest, entry)) is None or study.status == "closed":
            return False
        waive_hold(self._tx, study.id)
        close_for_good(self._tx, study, at)
        is_reached = study.id not in self._plans.unreached | self._plans.undecided
        has_its_period = is_reached and entry.get("last_digest") == study.plan.digest
        if not has_its_period or at.seconds < self._settled_before:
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
            place = self._by_exclusion_name.get(name)
            if place and (actor := lock_holder(tx, place[1])):
                if exclusion_of(tx, actor) is None and (reason := noted_reason(actor, note)):
                    exclude(tx, actor, reason, at)
                    count += 1
            elif place and revoke_invitation(tx, place[1]):  # With a new token they would be back.
                if place not in self.excluded_since:
                    self.excluded_since.append(place)
            else:
                self.lost_exclusions.add(name)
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
