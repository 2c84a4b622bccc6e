"""Make deleted rows unrecoverable from the database file and its write-ahead log.

`secure_delete` zeroes a deleted row, but not the copies that rebalancing left in the gaps of live pages.
VACUUM writes every page afresh, and a truncating checkpoint then drops the old pages from the log.
"""

import sqlite3
import time

from beacon_gate.store.sqlite.connection import execute_in_turn, result_code

SMALL_STORE_BYTES = 32 * 1024 * 1024
_READER_PATIENCE = 1.0
_POLL = 0.002


def purge(db: sqlite3.Connection, *, only_if_small: bool) -> bool:
    """`db` must never block: a checkpoint that waited for a reader would hold up every writer meanwhile."""
    [(size,)] = db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    if only_if_small and size > SMALL_STORE_BYTES:
        return False
    # Behind a long reader, each VACUUM would only add one more copy of the store to the log.
    return _empty_log(db) and _vacuum(db) and _empty_log(db)


def _empty_log(db: sqlite3.Connection) -> bool:
    deadline = time.monotonic() + _READER_PATIENCE
    while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:  # "Busy" is a result, not an error.
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL)
    return True


def _vacuum(db: sqlite3.Connection) -> bool:
    try:
        execute_in_turn(db, "VACUUM")
    except sqlite3.OperationalError as error:
        if result_code(error) != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True
