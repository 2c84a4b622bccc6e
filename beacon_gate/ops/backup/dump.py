"""Inside a backup are JSON lines: a header, each table's name and rows, and a count of the rows."""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import closing, contextmanager
from gzip import GzipFile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import orjson

from beacon_gate.files import private_draft, read_bounded
from beacon_gate.ledger.journal import Journal, stored_lines
from beacon_gate.ledger.keyring import check_keys
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.ops.backup.envelope import BackupKey, BadBackup
from beacon_gate.ops.gate import (
    DATABASE_FILE,
    SECRETS_FILE_BYTES,
    SECRETS_KEY_FILE,
    known_secrets_key,
    open_store,
    system_clock,
    with_log,
)
from beacon_gate.ops.transfer import parents_first
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.settings import Settings, decode_secrets_keys
from beacon_gate.store.interface import Store, StoreError, Tx
from beacon_gate.store.migrations import migrations, stored_version
from beacon_gate.store.sqlite.store import SqliteStore

BACKUP_FORMAT = "beacon-gate-backup/1"

_LINE_BYTES = 256 * 1024 * 1024


class Unpacked(NamedTuple):
    """`secrets` is the secrets key, if the Gate had generated it."""

    store: Store
    created_at: int
    secrets: SecretsKey | None
    schema: int


def create_backup(settings: Settings, path: Path) -> int:
    """From one snapshot, beside a running server. Returns how many rows it holds."""
    key, key_file = BackupKey(settings), settings.data_dir / SECRETS_KEY_FILE
    has_own_key = not (settings.secrets_key or settings.database_url)

    def dump(tx: Tx) -> int:
        header = {"format": BACKUP_FORMAT, "schema": stored_version(tx), "created_at": system_clock().seconds}
        if has_own_key and key_file.exists():
            secrets = decode_secrets_keys(read_bounded(key_file, SECRETS_FILE_BYTES).decode())
            header["secrets_keys"] = [b64encode(each).decode() for each in secrets]
        # A restore asks for a journal that has every line of its backup.
        Journal(settings.data_dir).copy([line for _, line in stored_lines(tx, after=0)])
        if faults := check_keys(tx, _secrets_in(header) or known_secrets_key(settings))[1]:
            raise StoreError(f"No backup was made, because it could not be restored: {faults[0]}.")
        with private_draft(path) as file, key.encrypting(file) as plain:
            return _write_rows(tx, header, plain)

    with closing(open_store(settings)) as store:
        return store.read_blocking(dump)


def read_header(path: Path, key: BackupKey) -> JsonObject:
    with key.decrypting(path) as plain:
        return _header(path, _lines(plain))


@contextmanager
def unpacked(path: Path, key: BackupKey) -> Iterator[Unpacked]:
    """The backup as a scratch store, loaded at its own schema version and then migrated like any other."""
    with TemporaryDirectory(prefix="beacon-gate-") as folder:
        database = Path(folder, DATABASE_FILE)
        with key.decrypting(path) as plain:
            header = _header(path, lines := _lines(plain))
            with closing(SqliteStore(database, create=True, version=header["schema"])) as store:
                store.write_blocking(lambda tx: _load_rows(tx, path, lines))
        with closing(with_log(SqliteStore(database, create=False, is_scratch=True))) as store:
            yield Unpacked(store, header["created_at"], _secrets_in(header), header["schema"])


def _write_rows(tx: Tx, header: JsonObject, plain: GzipFile) -> int:
    def write(line: object) -> None:
        plain.write(orjson.dumps(line, default=lambda raw: [b64encode(raw).decode()]) + b"\n")

    write(header)
    rows = 0
    for table in parents_first(tx):
        write({"table": table.name, "columns": table.columns})
        for row in tx.stream(f"SELECT {', '.join(table.columns)} FROM {table.name}"):
            write(row)
            rows += 1
    write({"rows": rows})
    return rows


def _lines(plain: GzipFile) -> Iterator[Any]:
    """Ends by raising EOFError, since a whole backup says itself where it ends."""
    while (line := plain.readline(_LINE_BYTES)).endswith(b"\n"):
        try:
            yield orjson.loads(line)
        except orjson.JSONDecodeError:
            break
    raise EOFError


def _header(path: Path, lines: Iterator[Any]) -> JsonObject:
    match next(lines):
        case {"format": str(kind), "schema": int(schema), "created_at": int()} as header:
            if kind != BACKUP_FORMAT or schema > len(migrations()):
                raise StoreError(f"{path} is from a newer Beacon Gate. Upgrade beacon-gate.")
            return dict(header)
    raise BadBackup(f"{path} opens with this key, but is not a Gate's backup.")


def _secrets_in(header: JsonObject) -> SecretsKey | None:
    keys = [b64decode(each) for each in header.get("secrets_keys", ())]
    return SecretsKey(lambda: keys, "the backup") if keys else None


def _load_rows(tx: Tx, path: Path, lines: Iterator[Any]) -> None:
    known, insert, rows = {table.name: set(table.columns) for table in tx.tables()}, "", 0
    for line in lines:
        match line:
            case list() if insert:
                tx.execute(insert, *(b64decode(each[0]) if isinstance(each, list) else each for each in line))
                rows += 1
            case {"table": str(name), "columns": list(columns)} if known.get(name) == set(columns):
                tx.execute(f"DELETE FROM {name}")  # The rows that a migration gives every store.
                insert = f"INSERT INTO {name} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
            case {"rows": total} if total == rows:
                return
            case _:
                raise BadBackup(f"{path} has a table or a row that its schema version does not.")
