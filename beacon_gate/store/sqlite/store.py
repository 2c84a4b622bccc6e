"""The Store on one SQLite file, which any number of processes may share."""

import asyncio
import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from beacon_gate.files import require_room
from beacon_gate.store.interface import LOCK_PATIENCE, CommitObserver, T, Tx, unobserved
from beacon_gate.store.migrations import apply_missing, migrations, stored_version, usable_version
from beacon_gate.store.sqlite.connection import connect, transact, translated_errors
from beacon_gate.store.sqlite.guard import Guard
from beacon_gate.store.sqlite.purge import purge
from beacon_gate.store.sqlite.shared_commits import SharedCommits
from beacon_gate.store.sqlite.upgrade import upgrade
from beacon_gate.store.threads import Threads


class SqliteStore:
    def __init__(
        self,
        path: Path,
        *,
        create: bool,
        version: int | None = None,
        is_scratch: bool = False,
        on_commit: CommitObserver = unobserved,
    ) -> None:
        """It is migrated to `version`, or else the latest. Of a scratch store no copy is kept."""
        self._path, scripts = path.absolute(), migrations()[:version]
        with _folder_lock(self._path.parent), translated_errors(self._path):
            if not path.exists():
                path.touch(mode=0o600)  # SQLite gives the log the mode of the database.
            stored = self.read_blocking(partial(usable_version, create=create))  # Before anything is written.
            with closing(connect(self._path, patience=LOCK_PATIENCE)) as db:
                db.execute("PRAGMA journal_mode = WAL")
            if stored < len(scripts):
                if stored and not is_scratch:
                    upgrade(self._path, stored, scripts)
                else:
                    self._on_own_connection(partial(apply_missing, scripts), writes=True)
            self._guard = Guard(self._path)
            self._writes = SharedCommits(connect(self._path, patience=0), self._guard, on_commit)
            self._reader = connect(self._path, patience=0)
        self._long_reads = Threads(2, "read")

    def write(self, fn: Callable[[Tx], T], *, long: bool = False) -> asyncio.Future[T]:
        return self._writes.submit(fn, long=long)

    async def read(self, fn: Callable[[Tx], T], *, long: bool = False) -> T:
        if long:
            return await self._long_reads.run(lambda: self.read_blocking(fn))
        with translated_errors(self._path):  # In WAL mode a reader waits for nobody.
            return transact(self._reader, fn, writes=False)

    def write_blocking(self, fn: Callable[[Tx], T]) -> T:
        def guarded(tx: Tx) -> T:
            erasures = self._guard.after_begin(tx)
            result = fn(tx)
            self._guard.before_commit(tx, erasures)
            return result

        return self._on_own_connection(guarded, writes=True)

    def read_blocking(self, fn: Callable[[Tx], T]) -> T:
        return self._on_own_connection(fn, writes=False)

    def check_capacity(self) -> None:
        self._writes.check_capacity()

    async def check_room(self) -> None:
        await asyncio.to_thread(require_room, self._path.resolve().parent)

    def purge(self, *, only_if_small: bool = False) -> bool:
        self.read_blocking(stored_version)  # A newer store is not this release's to rewrite.
        with translated_errors(self._path), closing(connect(self._path, patience=0)) as db:
            return purge(db, only_if_small=only_if_small)

    def close(self) -> None:
        self._long_reads.close()
        self._reader.close()
        self._writes.close()

    def _on_own_connection(self, fn: Callable[[Tx], T], *, writes: bool) -> T:
        with translated_errors(self._path), closing(connect(self._path, patience=LOCK_PATIENCE)) as db:
            return transact(db, fn, writes=writes)


@contextmanager
def _folder_lock(folder: Path) -> Iterator[None]:
    """Processes open the store one at a time, since SQLite does not wait its turn to switch on WAL."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
