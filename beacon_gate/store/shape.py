"""Whether a store still has the tables and columns that the migrations gave it."""

import sqlite3
from contextlib import closing
from functools import cache

from beacon_gate.store.interface import Table, Tx
from beacon_gate.store.migrations import migrations
from beacon_gate.store.sqlite.connection import SqliteTx


@cache
def _expected_tables() -> tuple[Table, ...]:
    with closing(sqlite3.connect(":memory:")) as model:
        model.executescript("".join(migrations()))
        return tuple(SqliteTx(model).tables())


def shape_faults(tx: Tx) -> list[str]:
    found, faults = {table.name: table.columns for table in tx.tables()}, []
    for table in _expected_tables():
        if table.name not in found:
            faults.append(f"the table {table.name} is missing")
        else:
            lost = (column for column in table.columns if column not in found[table.name])
            faults += [f"the column {table.name}.{column} is missing" for column in lost]
    return faults
