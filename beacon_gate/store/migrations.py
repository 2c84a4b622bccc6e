"""One ordered list of migrations, the files in `schema/`, for both databases. Released files never change."""

import re
from functools import partial
from importlib.resources import files

from beacon_gate.store.interface import Corrupt, Store, StoreError, Tx

VERSION_TABLE = "schema_versions"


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
    if version > (known := len(migrations())):
        raise StoreError(
            f"The store has format {version}, from a newer Beacon Gate; this one reads up to {known}. "
            "Nothing was changed. Upgrade beacon-gate."
        )
    return version


def usable_version(tx: Tx, *, create: bool) -> int:
    version = stored_version(tx)
    if not version and not create:
        raise StoreError("There is no store in this database: it is empty. Is it the one that `serve` uses?")
    return version


def migrate(store: Store, *, create: bool = True, version: int | None = None) -> None:
    """To the latest version, unless an earlier one is asked for."""
    scripts = migrations()[:version]
    if store.read_blocking(partial(usable_version, create=create)) < len(scripts):
        store.write_blocking(partial(_apply_missing, scripts))


def _apply_missing(scripts: list[str], tx: Tx) -> None:
    tx.lock_store()
    applied = stored_version(tx)
    for version, script in enumerate(scripts[applied:], start=applied + 1):
        for statement in re.sub(r"--.*", "", script).split(";"):
            if statement.strip():
                tx.execute(statement)
        tx.execute(f"INSERT INTO {VERSION_TABLE} (version) VALUES (?)", version)
