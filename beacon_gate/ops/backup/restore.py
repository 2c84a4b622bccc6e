"""From a backup to a store that can serve, in which nothing that was erased or spent since works again."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from beacon_gate.environments.registry import environment_names
from beacon_gate.errors import BeaconGateError
from beacon_gate.fleet.workers import forget_workers
from beacon_gate.ledger.journal import Journal, read_entries, stored_lines
from beacon_gate.ledger.keyring import ensure_signing_key, signing_keys
from beacon_gate.ledger.log import read_checkpoint
from beacon_gate.ops.backup.dump import unpacked
from beacon_gate.ops.backup.envelope import BackupKey
from beacon_gate.ops.check import Findings, check_store
from beacon_gate.ops.gate import known_secrets_key, open_store, secrets_key, system_clock
from beacon_gate.ops.replay import Replay
from beacon_gate.ops.transfer import copy_tables
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.settings import SECRETS_KEY_RECIPE, Settings, SettingsError
from beacon_gate.store.interface import StoreError, Tx
from beacon_gate.study.holds import held_studies
from beacon_gate.study.retention import Retention, retentions
from beacon_gate.study.studies import Study, StudyStatus, get_study
from beacon_gate.study.tool_tasks import forget_hosts
from beacon_gate.trap_range.runs import drop_unsealed_runs

_FIRST_TO_JOURNAL_PLANS = 6
"""The schema of the first release whose journal has amendments and exclusions."""
_CAN_ENROLL = "study_id IN (SELECT id FROM studies WHERE status <> 'closed')"


class Restored(NamedTuple):
    """`invitations` counts each study's void tokens. `revoked_actors` are the journal's doing.

    They and the void `open_links` are each named by their study's ID and their own.
    `periods_to_come` are the retention days of studies that have not closed, and `missing_environments` are
    by study too. `Replay` and its parts explain the other fields.
    """

    backed_up_at: int
    findings: Findings
    replayed: Counter[str]
    failed: Counter[str]
    invitations: dict[str, int]
    open_links: list[tuple[str, str]]
    api_keys: list[str]
    revoked_actors: list[tuple[str, str]]
    has_new_signing_key: bool
    journal_ends_at: int | None
    is_of_earlier_release: bool
    periods_to_come: dict[str, int]
    missing_environments: dict[str, str]
    lost_studies: list[str]
    unreached: dict[str, StudyStatus]
    undecided: list[str]
    held: dict[str, StudyStatus]
    unconfirmed: list[Retention]
    excluded_since: list[tuple[str, str]]
    lost_exclusions: int
    latecomers: Counter[str]
    latecomers_without_cohort: Counter[str]
    unknown_erasures: int
    log_origin: str = ""


def restore_backup(settings: Settings, path: Path, journal: Path | None) -> Restored:
    """All the work is done on a scratch store, so the target is not touched until the result is known."""
    entries, now = list(read_entries(journal)) if journal else [], system_clock()
    own_journal = Journal(settings.data_dir)  # The folder of a store that was lost may have a later one.
    own_entries = list(read_entries(own_journal.path)) if own_journal.path.exists() else []
    if settings.database_url and not settings.secrets_key:
        raise SettingsError(f"With PostgreSQL, set BEACON_GATE_SECRETS_KEY. {SECRETS_KEY_RECIPE}")
    with unpacked(path, BackupKey(settings)) as (scratch, backed_up_at, own_secrets, schema):
        if (secrets := own_secrets or known_secrets_key(settings)) is None:
            raise SettingsError(
                "The backup has no secrets key. Set BEACON_GATE_SECRETS_KEY to the one of its time."
            )

        def prepare(tx: Tx) -> Restored:
            ensure_signing_key(tx, secrets, now)
            if journal:
                _check_journal(tx, journal, entries)
            revoked_before, keys_before = _revoked_actors(tx), signing_keys(tx)
            (replay := Replay(tx, secrets, now, backed_up_at)).carry_out(entries + own_entries)
            revoked = sorted(_revoked_actors(tx) - revoked_before)
            invitations, api_keys = _void_what_may_be_spent(tx, now)
            live = {key.thumbprint for key in signing_keys(tx) if key.retired_at is None}
            return Restored(
                backed_up_at,
                check_store(tx, secrets),
                +replay.changes,
                replay.failed,
                invitations,
                _void_open_links(tx, now),
                api_keys,
                revoked,
                has_new_signing_key=live.isdisjoint(key.thumbprint for key in keys_before),
                journal_ends_at=max((entry["at"] for entry in entries + own_entries), default=None),
                is_of_earlier_release=schema < _FIRST_TO_JOURNAL_PLANS,
                periods_to_come=_periods_to_come(tx),
                missing_environments=_missing_environments(tx),
                lost_studies=sorted(replay.plans.lost),
                unreached=_statuses(tx, replay.plans.unreached),
                undecided=sorted(replay.plans.undecided),
                held=_statuses(tx, replay.plans.held | held_studies(tx)),
                unconfirmed=[
                    each
                    for each in retentions(tx)
                    if each.is_unconfirmed or each.study_id in replay.studies.doubtful_closes
                ],
                excluded_since=replay.studies.excluded_since,
                lost_exclusions=len(replay.studies.lost_exclusions),
                latecomers=replay.latecomers.counted,
                latecomers_without_cohort=replay.latecomers.without_cohort,
                unknown_erasures=replay.latecomers.unknown,
            )

        restored = scratch.write_blocking(prepare)
        with closing(open_store(settings, create=True)) as target:
            target.read_blocking(_require_empty)
            target_secrets = secrets_key(settings, target)

            def fill(tx: Tx) -> None:
                tx.lock_store()
                _require_empty(tx)
                scratch.read_blocking(lambda source: copy_tables(source, secrets, tx, target_secrets))
                own_journal.copy([line for _, line in stored_lines(tx, after=0)])

            target.write_blocking(fill)
            return restored._replace(log_origin=target.read_blocking(read_checkpoint).origin)


def _check_journal(tx: Tx, path: Path, entries: Sequence[JsonObject]) -> None:
    """Each store's journal has a first line of its own, so even one with no erasure tells its Gate."""
    given = {entry["id"] for entry in entries}
    if missing := sum(entry_id not in given for (entry_id,) in tx.stream("SELECT id FROM journal")):
        raise BeaconGateError(
            f"{path} lacks {missing:,} of the lines that the backup knows, so it is older, or is "
            "another Gate's. Give the latest erasures.jsonl from a node's data folder."
        )


def _statuses(tx: Tx, studies: set[str]) -> dict[str, StudyStatus]:
    return {study_id: get_study(tx, study_id).status for study_id in sorted(studies)}


def _unclosed(tx: Tx) -> list[Study]:
    return [
        get_study(tx, row[0]) for row in tx.all("SELECT id FROM studies WHERE status <> 'closed' ORDER BY id")
    ]


def _periods_to_come(tx: Tx) -> dict[str, int]:
    return {
        study.id: days for study in _unclosed(tx) if (days := study.plan.design.retention_days) is not None
    }


def _missing_environments(tx: Tx) -> dict[str, str]:
    return {
        study.id: name
        for study in _unclosed(tx)
        if (name := study.plan.design.task.environment)
        and name not in environment_names(tx, study.workspace_id)
    }


def _revoked_actors(tx: Tx) -> set[tuple[str, str]]:
    return {
        (row[0], row[1]) for row in tx.all("SELECT study_id, id FROM actors WHERE revoked_at IS NOT NULL")
    }


def _void_what_may_be_spent(tx: Tx, now: Instant) -> tuple[dict[str, int], list[str]]:
    """Tokens are made to expire, so that `roster import --reissue` replaces them and no revoked one."""
    waiting = f"((spent = 0 AND {_CAN_ENROLL}) OR rebinding = 1) AND revoked = 0 AND expires_at > ?"
    invitations = tx.all(
        f"SELECT study_id, COUNT(*) FROM invitations WHERE {waiting} GROUP BY 1", now.seconds
    )
    tx.execute("UPDATE invitations SET expires_at = 0 WHERE spent = 0 OR rebinding = 1")
    keys = tx.all(
        "UPDATE api_keys SET revoked_at = ? WHERE revoked_at IS NULL RETURNING name, role, workspace_id",
        now.seconds,
    )
    tx.execute("UPDATE actions SET permit_void = 1 WHERE committed = 0")
    tx.execute("DELETE FROM sessions")
    tx.execute("DELETE FROM challenges")
    forget_workers(tx)
    forget_hosts(tx)
    drop_unsealed_runs(tx)  # One that was sealed since must not get a second card.
    return dict(invitations), [f"{name} ({role} of {workspace})" for name, role, workspace in keys]


def _void_open_links(tx: Tx, now: Instant) -> list[tuple[str, str]]:
    """Places given out since the backup would be given again, and to the same panel IDs."""
    void = f"""UPDATE open_links SET expires_at = 0 WHERE revoked = 0 AND expires_at > ? AND {_CAN_ENROLL}
               RETURNING study_id, id"""
    return sorted((study_id, link_id) for study_id, link_id in tx.all(void, now.seconds))


def _require_empty(tx: Tx) -> None:
    if any(tx.one(f"SELECT 1 FROM {table} LIMIT 1") for table in ("signing_keys", "studies", "api_keys")):
        raise StoreError(
            "Nothing was restored, because the store is not empty. "
            "Name a new BEACON_GATE_DATA_DIR or database, and do not start a server on it first."
        )
