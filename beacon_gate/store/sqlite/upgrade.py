"""Migrating a SQLite store: only with the file to itself, and only once it has been copied."""

import logging
import os
import sqlite3
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from beacon_gate.files import sync_folder
from beacon_gate.store.interface import LOCK_PATIENCE, StoreError
from beacon_gate.store.migrations import MIGRATED, STOP_PATIENCE, apply_missing, in_use, stored_version
from beacon_gate.store.sqlite.connection import connect, result_code, transact

_POLL = 0.05

_log = logging.getLogger(__name__)


def upgrade(path: Path, stored: int, scripts: list[str]) -> None:
    """Call this under the lock that keeps other processes from opening the store."""
    copy = path.with_name(f"{path.name}.schema-{stored}")
    with closing(_connect_alone(path, stored, len(scripts))) as db:
        try:
            _copy(db, path, copy)
            transact(db, partial(apply_missing, scripts), writes=True)
        except BaseException:
            if transact(db, stored_version, writes=False) == stored:
                remove_copies(path)  # The earlier release may go on, and would erase nothing from them.
            raise
    _log.warning(
        "%s A copy from before is in %s, until the next erasure deletes it. "
        'To go back to it, follow "Going back" in docs/reference/upgrading.md.',
        MIGRATED.format(stored, len(scripts)),
        copy,
    )


def copies(path: Path) -> list[Path]:
    """Those of the store at `path`, with any draft that a crash left."""
    return list(path.parent.glob(f"{path.name}.schema-*"))


def remove_copies(path: Path) -> None:
    for each in copies(path):
        each.unlink(missing_ok=True)
    sync_folder(path.parent)


def _connect_alone(path: Path, stored: int, latest: int) -> sqlite3.Connection:
    """In WAL mode even an idle connection holds a shared lock on the file, and every server keeps one."""
    deadline = time.monotonic() + STOP_PATIENCE
    while True:
        db = connect(path, patience=LOCK_PATIENCE)
        try:
            db.executescript("PRAGMA busy_timeout = 0; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; END")
            return db
        except sqlite3.Error as error:
            db.close()  # Or the attempt would keep the other process from connecting.
            if result_code(error) != sqlite3.SQLITE_BUSY:
                raise
        if time.monotonic() > deadline:
            raise in_use(stored, latest, f"another process has {path} open")
        time.sleep(_POLL)


def _copy(db: sqlite3.Connection, path: Path, copy: Path) -> None:
    """VACUUM leaves out what deleted rows left behind, so a purge that is still due need not delete it."""
    draft = copy.with_name(f"{copy.name}.partial")
    [(size,)] = db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    remove_copies(path)
    try:
        draft.touch(mode=0o600, exist_ok=False)
        db.execute("VACUUM INTO ?", (str(draft),))
        with draft.open("rb") as file:
            os.fsync(file.fileno())
    except (OSError, sqlite3.OperationalError) as error:
        raise StoreError(
            f"The store must be copied before it is migrated, and {copy} could not be written: "
            f"{getattr(error, 'strerror', error)}. Nothing was changed. "
            f"Make room for {size // 2**20 + 1:,} MiB there, and run this again."
        ) from None
    draft.rename(copy)
    sync_folder(path.parent)
