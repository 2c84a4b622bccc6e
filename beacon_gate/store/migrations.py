"""One ordered list of migrations, the files in `schema/`, for both databases. Released files never change."""

import re
from importlib.resources import files

from beacon_gate.store.interface import Corrupt, NewerSchema, StoreError, Tx

VERSION_TABLE = "schema_versions"
MIGRATED = "The store was migrated from format {} to {}, which earlier releases cannot open."

STOP_PATIENCE = 2.0
"""Seconds that a migration waits for others to let go of the store."""


def migrations() -> list[str]:
    scripts = sorted((files(__package__) / "schema").iterdir(), key=lambda script: script.name)
    return [script.read_text(encoding="utf-8") for script in scripts if script.name.endswith(".sql")]


def stored_version(tx: Tx) -> int:
    """0 for an empty database. Raise StoreError for one that this release must not touch."""
    tables = {table.name for table in tx.tables()}
    if VERSION_TABLE not in tables:
        if tables:
            raise StoreError("The database holds tables that are not a Gate's. Give the Gate an empty one.")
        return 0
    [(version,)] = tx.all(f"SELECT MAX(version) FROM {VERSION_TABLE}")
    if not isinstance(version, int):
        raise Corrupt(f"The store does not say which format it has: {VERSION_TABLE} is damaged.")
    if version > len(migrations()):
        raise newer_schema(version)
    return version


def usable_version(tx: Tx, *, create: bool) -> int:
    version = stored_version(tx)
    if not version and not create:
        raise StoreError("There is no store in this database: it is empty. Is it the one that `serve` uses?")
    return version


def newer_schema(version: int) -> NewerSchema:
    return NewerSchema(
        f"The store has format {version}, from a newer Beacon Gate; "
        f"this one reads up to {len(migrations())}. Nothing was changed. Upgrade beacon-gate."
    )


def in_use(stored: int, latest: int, by_whom: str) -> StoreError:
    return StoreError(
        f"The store has format {stored} and must be migrated to {latest}, but {by_whom}. "
        "Nothing was changed. Stop every `beacon-gate serve` and `beacon-gate worker` of the earlier "
        "release, and whatever else uses the store. Then run this again."
    )


def apply_missing(scripts: list[str], tx: Tx) -> None:
    """The caller holds the store's lock."""
    applied = stored_version(tx)
    for version, script in enumerate(scripts[applied:], start=applied + 1):
        for statement in re.sub(r"--.*", "", script).split(";"):
            if statement.strip():
                tx.execute(statement)
        tx.execute(f"INSERT INTO {VERSION_TABLE} (version) VALUES (?)", version)
