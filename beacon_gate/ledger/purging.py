"""Noting that deleted rows have left words in the store's files, which a purge must remove."""

from beacon_gate.store.interface import Tx


def make_purge_due(tx: Tx) -> None:
    tx.execute("UPDATE gate SET erased = erased + 1")
