"""An export's tables again, as one SQLite file."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlite_utils import Database
from sqlite_utils.utils import OperationalError

from beacon_gate.reporting.cells import read_csv, unguarded
from beacon_gate.reporting.codebook import DATASET
from beacon_gate.reporting.public_codebook import PUBLIC

SQLITE_FILE = "study.sqlite3"

_COLUMN_TYPES: dict[str, tuple[type, Callable[[str], Any]]] = {
    "integer": (int, int),
    "number": (float, float),
    "boolean": (int, "true".__eq__),
}


@contextmanager
def _new_database(path: Path) -> Iterator[Database]:
    """A full disk is told as it is for the export's other files."""
    try:
        with closing(Database(path, execute_plugins=False)) as database, database.conn:
            yield database
    except OperationalError as error:
        if error.sqlite_errorname != "SQLITE_FULL":
            raise
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from None


def add_database(folder: Path) -> None:
    resources = [each for each in (*DATASET, *PUBLIC) if (folder / f"{each.name}.csv").exists()]
    with _new_database(folder / SQLITE_FILE) as database:
        for resource in resources:
            kinds = {name: kind for name, (kind, _) in resource.fields.items()}
            with (folder / f"{resource.name}.csv").open(encoding="utf-8", newline="") as file:
                rows = read_csv(file)
                types = {
                    name: _COLUMN_TYPES.get(kinds.get(name, ""), (str, unguarded)) for name in next(rows)
                }
                database.create_table(resource.name, {name: kind for name, (kind, _) in types.items()})
                readers = [read for _, read in types.values()]
                database.conn.executemany(
                    f"INSERT INTO {resource.name} VALUES ({', '.join('?' * len(types))})",
                    (
                        [read(cell) if cell else None for read, cell in zip(readers, row, strict=True)]
                        for row in rows
                    ),
                )
