"""What every other package knows of the store."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from beacon_gate.errors import BeaconGateError

T = TypeVar("T")
Row = tuple[Any, ...]
Value = str | int | bytes | None

QUEUE_LIMIT = 512
"""Transactions that may wait in one process. Past it the store is Overloaded at once."""

LOCK_PATIENCE = 5.0
"""Seconds that a transaction waits for a lock or a connection."""


class StoreError(BeaconGateError):
    """The store cannot be used as it is."""


class Unavailable(StoreError):
    """Overloaded, locked, full or unreachable. The transaction may be tried again."""


class NewerSchema(Unavailable):
    """A later release has migrated the store, so this one must not write to it."""


class Overloaded(Unavailable):
    def __init__(self) -> None:
        super().__init__("Too many transactions are waiting.")


class Corrupt(StoreError):
    """The database engine cannot make sense of its own files."""


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[str, ...]
    references: frozenset[str]


class Tx(Protocol):
    """One transaction. SQL is the subset that SQLite and PostgreSQL share, with `?` for each value."""

    def execute(self, sql: str, *values: Value) -> None: ...

    def change(self, sql: str, *values: Value) -> int:
        """Execute, and return how many rows changed: the outcome of a conditional update."""

    def one(self, sql: str, *values: Value) -> Row | None: ...

    def all(self, sql: str, *values: Value) -> list[Row]: ...

    def stream(self, sql: str, *values: Value) -> Iterator[Row]:
        """Rows in bounded memory. Other statements may run meanwhile."""

    def lock(self, table: str, row_id: str) -> None:
        """Wait for any transaction that holds this row, and hold it until this one ends."""

    def lock_store(self) -> None:
        """The same for work on the store as a whole, such as migrating it. Requests do not take it."""

    def savepoint(self) -> AbstractContextManager[None]:
        """Undo what the block wrote if it raises."""

    def tables(self) -> list[Table]: ...

    def damage(self) -> list[str]:
        """What the database engine itself finds wrong with its files and foreign keys."""


class Store(Protocol):
    """Runs plain functions of a transaction.

    A function may be run again if its transaction loses a deadlock. One that raises leaves nothing behind.
    `long` marks a function whose time grows with the data, so that it is kept away from the event loop.
    """

    def write(self, fn: Callable[[Tx], T], *, long: bool = False) -> Awaitable[T]:
        """Return only once what `fn` wrote is durable."""

    def read(self, fn: Callable[[Tx], T], *, long: bool = False) -> Awaitable[T]:
        """Run `fn` on one consistent snapshot."""

    def write_blocking(self, fn: Callable[[Tx], T]) -> T: ...

    def read_blocking(self, fn: Callable[[Tx], T]) -> T: ...

    def check_capacity(self) -> None:
        """Raise Overloaded if a write would be turned away, so that no work is spent preparing one."""

    def check_room(self) -> Awaitable[None]:
        """Raise Unavailable or OSError if the store's disk is full. A write in place would not show that."""

    def purge(self, *, only_if_small: bool = False) -> bool:
        """Remove what deleted rows left in the store's files, and say whether that was done. Blocks."""

    def close(self) -> None: ...


CommitObserver = Callable[[int], None]
"""Told how many writes each commit held."""


def unobserved(_: int) -> None:
    """The CommitObserver of a store that nobody measures."""
