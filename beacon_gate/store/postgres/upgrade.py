"""Migrating a PostgreSQL store only while no earlier release is connected, and noticing a later one."""

import logging
import time
from functools import partial

import psycopg

from beacon_gate.store.interface import LOCK_PATIENCE, Tx
from beacon_gate.store.migrations import (
    MIGRATED,
    STOP_PATIENCE,
    VERSION_TABLE,
    apply_missing,
    in_use,
    migrations,
    stored_version,
)

APPLICATION_NAME = "beacon-gate"

_MARKS = int.from_bytes(b"bg\0\0")
_NEWER = "beacon_gate.newer_schema_"
_POLL = 0.1
_SESSIONS_NAMED = 5

# Any role can read `pg_locks` and each session's name, but the last statement only of its own sessions.
# A release up to schema 5 takes no mark. It keeps its connections open, under our name unless its URL gives
# another, and leaves each after a bare COMMIT or ROLLBACK. A lock on a table would stall the migration.
_IN_THE_WAY = f"""
    WITH store AS (SELECT oid FROM pg_namespace WHERE nspname = current_schema()),
    locks AS (
        SELECT * FROM pg_locks
        WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
    ),
    marks AS (
        SELECT pid, classid, objid::bigint - {_MARKS} AS version FROM locks
        WHERE locktype = 'advisory' AND objsubid = 2 AND objid::bigint - {_MARKS} BETWEEN 0 AND 65535
    )
    SELECT pid, application_name, host(client_addr)
    FROM pg_stat_activity LEFT JOIN marks USING (pid), store
    WHERE datname = current_database() AND usesysid IS NOT NULL AND CASE
        WHEN version IS NOT NULL THEN classid = store.oid AND version < ?
        ELSE has_table_privilege(usesysid, '{VERSION_TABLE}', 'SELECT') AND (
            application_name IN ('{APPLICATION_NAME}', current_setting('application_name'))
            OR query IN ('COMMIT', 'ROLLBACK')
            OR pid IN (SELECT pid FROM locks JOIN pg_class ON oid = relation WHERE relnamespace = store.oid)
        )
    END
    ORDER BY pid
"""

_log = logging.getLogger(__name__)


def session_mark(version: int) -> str:
    """The statement by which a session says, for as long as it lasts, which schema version it writes."""
    return f"""SELECT pg_advisory_lock_shared(oid::int, {_MARKS + version})
               FROM pg_namespace WHERE nspname = current_schema()"""


def schema_check(version: int) -> str:
    """A statement that fails if the store is newer. Nobody reads its rows, so it costs no round trip."""
    return f"SELECT current_setting('{_NEWER}' || version) FROM {VERSION_TABLE} WHERE version > {version}"


def newer_version(error: psycopg.Error) -> int | None:
    """The store's version, if `error` is that of `schema_check`."""
    if not isinstance(error, psycopg.errors.UndefinedObject):
        return None
    _, is_ours, rest = (error.diag.message_primary or "").partition(_NEWER)
    return int("".join(filter(str.isdecimal, rest))) if is_ours else None


def upgrade(tx: Tx) -> int:
    """Returns the version that it found, once any other node's migration was done."""
    tx.lock_store()
    stored, scripts = stored_version(tx), migrations()
    require_alone = partial(_require_alone, tx, stored, len(scripts))
    if not stored:
        apply_missing(scripts, tx)
    elif stored < len(scripts):
        tx.execute(f"SET LOCAL lock_timeout = '{LOCK_PATIENCE}s'")
        require_alone()
        apply_missing(scripts, tx)
        tx.execute(f"LOCK TABLE {VERSION_TABLE}")  # From here on, each write's `schema_check` waits.
        require_alone()  # An earlier release may have started meanwhile.
    return stored


def announce(stored: int, latest: int) -> None:
    if 0 < stored < latest:
        _log.warning("%s To go back, restore a backup from before.", MIGRATED.format(stored, latest))


def _require_alone(tx: Tx, stored: int, latest: int) -> None:
    """It waits a little, since a node of this release takes its mark only just after it has connected."""
    deadline = time.monotonic() + STOP_PATIENCE
    while True:
        tx.execute("SELECT pg_stat_clear_snapshot()")
        if not (sessions := tx.all(_IN_THE_WAY, latest)):
            return
        if time.monotonic() > deadline:
            break
        time.sleep(_POLL)
    named = [
        f"{name or 'unnamed'}{f' from {host}' if host else ''} (pid {pid})" for pid, name, host in sessions
    ]
    more = f", and {len(named) - _SESSIONS_NAMED} more" if named[_SESSIONS_NAMED:] else ""
    raise in_use(stored, latest, f"PostgreSQL has other sessions: {', '.join(named[:_SESSIONS_NAMED])}{more}")
