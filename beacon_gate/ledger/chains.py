"""Append-only hash chains. An instrument supplies the table, and how one of its links is encoded."""

from collections.abc import Callable
from typing import NamedTuple

from beacon_gate.store.interface import Tx


class Link(NamedTuple):
    seq: int
    body: str
    hash: str


class Chains:
    """The table's primary key, (chain_id, seq), makes a fork impossible."""

    def __init__(self, table: str) -> None:
        self._insert = f"INSERT INTO {table} (chain_id, seq, body, hash) VALUES (?, ?, ?, ?)"
        self._head = f"SELECT seq, body, hash FROM {table} WHERE chain_id = ? ORDER BY seq DESC LIMIT 1"
        self._page = (
            f"SELECT seq, body, hash FROM {table} WHERE chain_id = ? AND seq > ? ORDER BY seq LIMIT ?"
        )

    def head(self, tx: Tx, chain_id: str) -> Link:
        [row] = tx.all(self._head, chain_id)
        return Link(*row)

    def last(self, tx: Tx, chain_id: str) -> Link | None:
        """The head of a chain that may not have begun."""
        row = tx.one(self._head, chain_id)
        return Link(*row) if row else None

    def insert(self, tx: Tx, chain_id: str, link: Link) -> None:
        tx.execute(self._insert, chain_id, *link)

    def append(self, tx: Tx, chain_id: str, follow: Callable[[Link], Link]) -> Link:
        link = follow(self.head(tx, chain_id))
        tx.execute(self._insert, chain_id, *link)
        return link

    def links(self, tx: Tx, chain_id: str, *, after: int, limit: int) -> list[Link]:
        return [Link(*row) for row in tx.all(self._page, chain_id, after, limit)]
