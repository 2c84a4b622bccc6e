"""Whether a store still has the tables and columns that the migrations gave it."""

import sqlite3
from contextlib import closing

from beacon_gate.store.interface import Tx
from beacon_gate.store.migrations import migrations
from beacon_gate.store.sqlite.connection import SqliteTx


def shape_faults(tx: Tx) -> list[str]:
    with closing(sqlite3.connect(":memory:")) as model:
        model.executescript("".join(migrations()))
        expected = SqliteTx(model).tables()
    found, faults = {table.name: table.columns for table in tx.tables()}, []
    for table in expected:
        if table.name not in found:
            faults.append(f"the table {table.name} is missing")
        else:
            lost = (column for column in table.columns if column not in found[table.name])
            faults += [f"the column {table.name}.{column} is missing" for column in lost]
    return faults
