"""Carrying out the lines of an erasure journal that a store has not: after a crash, or after a restore."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from beacon_gate.errors import BeaconGateError
from beacon_gate.identity import actors, api_keys, invitations, open_links
from beacon_gate.ledger import keyring
from beacon_gate.ledger.journal import hashed, new_entry, store_entry
from beacon_gate.ledger.log import log_extent
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.ops.erasure import erase_rows
from beacon_gate.ops.replay_latecomers import Latecomers
from beacon_gate.ops.replay_plans import PLAN_KINDS, PlanReplay
from beacon_gate.ops.replay_studies import StudyReplay
from beacon_gate.ops.takedown import take_down_rows
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.keys import PrivateKey, PublicKey
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.store.interface import Tx
from beacon_gate.study.retention import unconfirmed_retentions

_COMMIT_SECONDS = 60
"""A request commits within this time of writing its line, or never."""

_log = logging.getLogger(__name__)


def replay_journal(tx: Tx, entries: Iterable[JsonObject], secrets: SecretsKey, now: Instant) -> None:
    """At a start, where only the log can tell the operator."""
    (replay := Replay(tx, secrets, now)).carry_out(entries)
    if done := +replay.changes:
        _log.warning("Lines of the erasure journal that the store lacked were carried out: %s", dict(done))
    if replay.failed:
        _log.warning("Lines of requests that had failed were not carried out: %s", dict(replay.failed))
    for study_id in sorted(replay.plans.lost | replay.plans.unreached | replay.plans.undecided):
        _log.warning(
            "The erasure journal has a plan of the study %s that was not carried out, as a request that "
            "failed can leave. Check it with `beacon-gate study show`.",
            study_id,
        )
    for study_id in sorted(
        {*replay.studies.doubtful_closes, *(each.study_id for each in unconfirmed_retentions(tx))}
    ):
        _log.warning(
            "The study %s was closed from a journal that does not settle its retention, so no period is "
            "running. See `beacon-gate backup retention`.",
            study_id,
        )


class Replay:
    """`changes` counts what was done, by kind. A line about nothing in this store changes nothing.

    The store has all that was ever committed, or else all by `backed_up_at`. `failed` counts the lines that
    it shows to have been left by requests that failed.
    """

    def __init__(self, tx: Tx, secrets: SecretsKey, now: Instant, backed_up_at: float = math.inf) -> None:
        self._tx, self._secrets, self._now = tx, secrets, now
        self._settled_before = backed_up_at - _COMMIT_SECONDS
        self._ids = cache(
            lambda table: {hashed(each): each for (each,) in tx.stream(f"SELECT id FROM {table}")}
        )
        self.changes, self.failed = Counter[str](), Counter[str]()
        self.plans = PlanReplay(tx, secrets, self.changes)
        self.studies = StudyReplay(tx, self.plans, self._settled_before)
        self.latecomers = Latecomers(tx, secrets)
        self._steps: dict[str, Callable[[JsonObject, Instant], int]] = {
            "erasure": self._erase,
            "revocation": self._revoke,
            "rebind": self._revoke,
            "invitation_revocation": self._revoke_invitation,
            "api_key_revocation": self._revoke_api_key,
            "key_retirement": self._retire_key,
            "range_takedown": self._take_down,
            "fleet_deletion": self._delete_from_fleet,
            **self.studies.steps,
        }

    def carry_out(self, entries: Iterable[JsonObject]) -> None:
        """The chains of keys and of plans come first, then whoever enrolled, and then each other line."""
        tx = self._tx
        tx.lock_store()
        done = {entry_id for (entry_id,) in tx.stream("SELECT id FROM journal")}
        if not (due := list({entry["id"]: entry for entry in entries if entry["id"] not in done}.values())):
            return
        for entry in due:
            store_entry(tx, entry)
        with _reading("A line of the erasure journal"):
            due = self._without_failed(due)
            self._remember_keys([entry for entry in due if entry["kind"] == "key_rotation"])
            self.plans.follow(due)
            erasures = (entry for entry in due if entry["kind"] == "erasure")
            if strangers := [each for each in erasures if each["actor_hash"] not in self._ids("actors")]:
                self.latecomers.count(strangers, self._ids("invitations"))
                self.changes["erasure"] += self.latecomers.counted.total()
            others = [
                entry for entry in due if entry["kind"] not in ("beginning", "key_rotation", *PLAN_KINDS)
            ]
            others = _in_turn(others, {digest for (digest,) in tx.all("SELECT plan_digest FROM studies")})
        for entry in others:
            with _reading(f"The erasure journal's line {entry['id']}"):
                self.changes[entry["kind"]] += self._steps[entry["kind"]](entry, Instant(entry["at"] * 1000))

    def _without_failed(self, due: list[JsonObject]) -> list[JsonObject]:
        """A clock may have been set back, so it takes the log too to show that the store went on."""
        origin, leaves = log_extent(self._tx)

        def has_failed(entry: JsonObject) -> bool:
            its_origin, its_leaves = entry.get("log", (None, 0))
            return bool(entry["at"] < self._settled_before and its_origin == origin and its_leaves <= leaves)

        self.failed.update(entry["kind"] for entry in due if has_failed(entry))
        return [entry for entry in due if not has_failed(entry)]

    def _actor(self, entry: JsonObject) -> actors.Actor | None:
        return actors.lock_actor(self._tx, self._ids("actors").get(entry["actor_hash"], ""))

    def _erase(self, entry: JsonObject, at: Instant) -> bool:
        if actor := self._actor(entry):
            signer = keyring.Keyring(self._secrets).signer(self._tx)
            erase_rows(self._tx, actor, entry["cause"], entry.get("masked"), signer, at)
        else:
            self.latecomers.retire(entry)
        return actor is not None

    def _revoke(self, entry: JsonObject, at: Instant) -> bool:
        actor = self._actor(entry)
        if actor is None:  # They enrolled after the backup. A line about a lost key names no invitation.
            return "invitation_hash" in entry and self._revoke_invitation(entry, at)
        if hashed(actor.id, actor.thumbprint) != entry["key_hash"]:
            return False
        if (
            entry["kind"] == "rebind"
        ):  # The journal does not have the new key, and the old one must be nobody's.
            actor = actors.rebind_actor(self._tx, actor, PrivateKey.generate().public)
        actors.revoke_actor(self._tx, actor, at)
        return True

    def _revoke_invitation(self, entry: JsonObject, _: Instant) -> bool:
        if link_id := self._ids("open_links").get(entry["invitation_hash"]):
            return open_links.revoke_link(self._tx, link_id)
        return invitations.revoke_invitation(
            self._tx, self._ids("invitations").get(entry["invitation_hash"], "")
        )

    def _revoke_api_key(self, entry: JsonObject, at: Instant) -> bool:
        if key_id := self._ids("api_keys").get(entry["api_key_hash"]):
            api_keys.revoke_api_key(self._tx, key_id, at)
        return key_id is not None

    def _take_down(self, entry: JsonObject, _: Instant) -> bool:
        return take_down_rows(self._tx, self._ids("range_runs").get(entry["run_hash"], ""))

    def _delete_from_fleet(self, entry: JsonObject, _: Instant) -> bool:
        from beacon_gate.fleet.deletion import replay_deletion  # A server loads the fleet only if it is used.

        return replay_deletion(self._tx, entry)

    def _remember_keys(self, lines: list[JsonObject]) -> None:
        """Each line names the key that it follows, which may be another line's."""
        while lines:
            known = {key.thumbprint for key in keyring.signing_keys(self._tx)}
            if not (ours := [line for line in lines if line["follows"] in known]):
                return
            for line in ours:
                key = PublicKey.from_text(line["public_key"])
                keyring.remember_lost_key(self._tx, key, Instant(line["at"] * 1000))
            self.changes["key_rotation"] += len(ours)
            lines = [line for line in lines if line not in ours]

    def _retire_key(self, entry: JsonObject, at: Instant) -> bool:
        tx, thumbprint = self._tx, entry["thumbprint"]
        keyring.retire_signing_key(tx, thumbprint, at)
        if all(
            key.retired_at for key in keyring.signing_keys(tx)
        ):  # Its successor was made after the backup.
            key = keyring.add_signing_key(tx, self._secrets, self._now)
            store_entry(tx, new_entry("key_rotation", self._now, public_key=key.jwk["x"], follows=thumbprint))
        return thumbprint in (key.thumbprint for key in keyring.signing_keys(tx))


def _in_turn(entries: Sequence[JsonObject], current_plans: set[str]) -> list[JsonObject]:
    """A node writes its own lines before it has copied the others', so the file's order is not enough.

    The log tells exclusions and erasures after a close from those before it, and results count an exclusion
    whose actor was then erased. Of a study's closes, the first here stands: the others' requests had failed.
    """
    first_close = min((entry["at"] for entry in entries if entry["kind"] == "closure"), default=0)

    def turn(entry: JsonObject) -> tuple[int, ...]:
        match entry:
            case {"kind": "erasure"}:  # In a line of an earlier release, only the time can tell.
                return 4 if entry.get("is_late", entry["at"] >= first_close) else 1, entry["at"]
            case {"kind": "closure"}:
                return 2, entry.get("last_digest") not in current_plans, -entry["at"]
            case {"kind": "exclusion", "is_late": True}:
                return (3,)
            case {"kind": "retention"}:
                return 4, entry["at"]
        return (0,)

    return sorted(entries, key=turn)


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError):
        raise BeaconGateError(f"{what} is damaged, or is from a newer Beacon Gate.") from None
