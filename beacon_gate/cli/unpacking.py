"""Turning an export's archive into a folder, whole or not at all, and a link file that stays outside it."""

import csv
import io
import json
import shutil
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

from beacon_gate.errors import BeaconGateError
from beacon_gate.files import require_folder_of, write_private
from beacon_gate.ops.research.dataset import LINK_MEMBER
from beacon_gate.readers.roster import as_csv
from beacon_gate.reporting.codebook import DATASET, PUBLIC, Resource

SQLITE_FILE = "study.sqlite3"

_COLUMN_TYPES: dict[str, tuple[type, Callable[[str], Any]]] = {
    "integer": (int, int),
    "number": (float, float),
    "boolean": (int, "true".__eq__),
}


class Link(NamedTuple):
    path: Path
    labels: list[str]


def check_destinations(folder: Path, link: Link | None) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BeaconGateError(f"{folder} exists, and an export is never overwritten. Choose another --out.")
    if link and link.path.resolve().is_relative_to(folder.resolve()):
        raise BeaconGateError(
            "The link file names people, so it must not be shared with the export. Put it elsewhere."
        )
    if link and link.path.exists():
        raise BeaconGateError(
            f"{link.path} exists, and is another export's only link. Choose another --link-out."
        )
    folder.resolve().parent.mkdir(parents=True, exist_ok=True)
    if link:
        require_folder_of(link.path)


def unpack(content: bytes, folder: Path, link: Link | None, *, sqlite: bool) -> int:
    """Returns how many labels were linked."""
    folder, pseudonyms = folder.resolve(), []
    with (
        ZipFile(io.BytesIO(content)) as archive,
        tempfile.TemporaryDirectory(prefix=".export-", dir=folder.parent) as spare,
    ):
        draft = Path(spare, "export")
        draft.mkdir(mode=0o700)
        archive.extractall(draft, [name for name in archive.namelist() if name != LINK_MEMBER])
        if sqlite:
            _add_database(
                draft, [each for each in (*DATASET, *PUBLIC) if (draft / f"{each.name}.csv").exists()]
            )
        if link:
            pseudonyms = json.loads(archive.read(LINK_MEMBER))
            rows = [
                {"label": label, "participant": each}
                for label, each in zip(link.labels, pseudonyms, strict=True)
            ]
            write_private(link.path, as_csv(("label", "participant"), rows))
        if folder.exists():  # Replacing it would strand a shell that is in it.
            for file in list(draft.iterdir()):
                shutil.move(file, folder)
        else:
            draft.rename(folder)
    return sum(each is not None for each in pseudonyms)


def _add_database(folder: Path, resources: list[Resource]) -> None:
    from sqlite_utils import Database

    with closing(Database(folder / SQLITE_FILE, execute_plugins=False)) as database, database.conn:
        for resource in resources:
            types = {name: _COLUMN_TYPES.get(kind, (str, str)) for name, (kind, _) in resource.fields.items()}
            database.create_table(resource.name, {name: kind for name, (kind, _) in types.items()})
            readers = [read for _, read in types.values()]
            with (folder / f"{resource.name}.csv").open(encoding="utf-8", newline="") as file:
                rows = csv.reader(file)
                next(rows)
                database.conn.executemany(
                    f"INSERT INTO {resource.name} VALUES ({', '.join('?' * len(types))})",
                    (
                        [read(cell) if cell else None for read, cell in zip(readers, row, strict=True)]
                        for row in rows
                    ),
                )
