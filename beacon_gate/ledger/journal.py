"""The erasure journal: what a restore must not undo, kept in a file that no backup holds.

A line is synced to this node's file before its transaction commits. Other nodes copy it from the store.
"""

import fcntl
import hashlib
import json
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from beacon_gate.errors import BeaconGateError
from beacon_gate.files import make_private_folder, sync_folder
from beacon_gate.ledger.log import log_extent
from beacon_gate.protocol.canonical import jcs
from beacon_gate.protocol.encoding import new_id
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.store.interface import Tx, Unavailable

JOURNAL_FILE = "erasures.jsonl"

_LINE_BYTES = 256 * 1024 * 1024  # An amendment's line holds a whole plan.


def hashed(*names: str) -> str:
    return hashlib.sha256(" ".join(names).encode()).hexdigest()


def new_entry(kind: str, now: Instant, **members: object) -> JsonObject:
    """No member may hold an object, since a line is known to be whole by its closing brace."""
    return {"id": new_id("jnl"), "kind": kind, "at": now.seconds, **members}


def store_entry(tx: Tx, entry: JsonObject) -> None:
    """The row of `gate` is held until the commit, so `seq` rises in the order of commits."""
    tx.execute("UPDATE gate SET probes = probes")
    tx.execute(
        """INSERT INTO journal (id, seq, line) VALUES (?, (SELECT COALESCE(MAX(seq), 0) + 1 FROM journal), ?)
           ON CONFLICT DO NOTHING""",
        entry["id"],
        jcs(entry).decode(),
    )


def stored_lines(tx: Tx, *, after: int) -> list[tuple[int, str]]:
    return [
        (seq, line) for seq, line in tx.all("SELECT seq, line FROM journal WHERE seq > ? ORDER BY seq", after)
    ]


def stored_entries(tx: Tx, kind: str) -> list[JsonObject]:
    lines = tx.all("SELECT line FROM journal WHERE line LIKE ? ORDER BY seq", f'%"kind":"{kind}"%')
    return [json.loads(line) for (line,) in lines]


def read_entries(path: Path) -> Iterator[JsonObject]:
    with path.open("rb") as file:
        yield from _entries(file, path)


class Journal:
    """Any number of processes may share one file."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL_FILE
        self._turn = threading.Lock()
        self._held: set[str] = set()
        self._read_to = 0
        self._inode = 0

    def was_replaced(self) -> bool:
        """Whether the file is no longer the one that `copy` last saw, so that it needs every line again."""
        try:
            found = self.path.stat()
        except FileNotFoundError:
            return True
        return found.st_ino != self._inode or found.st_size < self._read_to

    def record(self, tx: Tx, kind: str, now: Instant, **members: object) -> None:
        """Call this last: if the transaction then fails, the next start may carry the line out."""
        store_entry(tx, entry := new_entry(kind, now, **members))
        with self._opened() as file:
            self._write(file, [jcs(entry)])

    def record_logged(self, tx: Tx, kind: str, now: Instant, **members: object) -> None:
        """For a decision that has added a leaf. A store whose log gets as far without it has not made it."""
        self.record(tx, kind, now, **members, log=log_extent(tx))

    def copy(self, lines: Sequence[str]) -> None:
        """Add those of the store's lines that the file lacks."""
        with self._opened() as file:
            if self.was_replaced():
                self._held, self._read_to, self._inode = set(), 0, os.fstat(file.fileno()).st_ino
            file.seek(self._read_to)
            self._held.update(entry["id"] for entry in _entries(file, self.path))
            missing = {name: line for line in lines if (name := json.loads(line)["id"]) not in self._held}
            self._write(file, map(str.encode, missing.values()))
            self._held.update(missing)
            self._read_to = file.seek(0, os.SEEK_END)

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        try:
            if is_new := not self.path.exists():
                make_private_folder(self.path.parent)
            with self._turn, open(self.path, "a+b", opener=_private) as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                if is_new:
                    sync_folder(self.path.parent)
                yield file
        except OSError as error:
            raise Unavailable(
                f"The erasure journal {self.path} cannot be written: {error.strerror or error}."
            ) from None

    def _write(self, file: BinaryIO, lines: Iterable[bytes]) -> None:
        if text := b"".join(line + b"\n" for line in lines):
            file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
            file.write(text if file.read(1) in (b"", b"\n") else b"\n" + text)
            file.flush()
            os.fsync(file.fileno())


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _entries(file: BinaryIO, path: Path) -> Iterator[JsonObject]:
    """A line that a crash cut short was never acknowledged, and is passed over."""
    for number, raw in enumerate(iter(lambda: file.readline(_LINE_BYTES), b""), start=1):
        line = raw.removeprefix(b"\xef\xbb\xbf").strip(b" \r\n\x00")
        if not line or (b'{"a'.startswith(line[:3]) and b"}" not in line):
            continue
        try:
            match json.loads(line):
                case {"id": str(), "kind": str(), "at": int()} as entry:
                    yield entry
                    continue
        except (ValueError, RecursionError):
            pass
        raise BeaconGateError(
            f"{path}, line {number}: it is not an erasure journal's. Use another node's copy."
        )
