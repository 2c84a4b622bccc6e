"""Opening a Gate: its data folder, store, secrets key and signing key."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from beacon_gate.files import make_private_folder, read_bounded, write_private
from beacon_gate.ledger.keyring import load_signer, public_keys
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.protocol.encoding import b64url
from beacon_gate.protocol.instant import Clock, Instant
from beacon_gate.protocol.jws import Signer
from beacon_gate.settings import SECRETS_KEY_RECIPE, Settings, SettingsError, decode_secrets_key
from beacon_gate.store.interface import CommitObserver, Corrupt, Store, StoreError, Tx, unobserved
from beacon_gate.store.migrations import stored_version
from beacon_gate.store.shape import shape_faults
from beacon_gate.store.sqlite.store import SqliteStore
from beacon_gate.study.studies import ensure_default_study

DATABASE_FILE = "gate.sqlite3"
SECRETS_KEY_FILE = "secrets.key"
DEFAULT_ORIGIN = "http://127.0.0.1:8000"


def system_clock() -> Instant:
    return Instant(time.time_ns() // 1_000_000)


@dataclass(frozen=True)
class Gate:
    origin: str
    store: Store
    signer: Signer
    secrets: SecretsKey
    clock: Clock


def open_gate(
    settings: Settings, clock: Clock = system_clock, on_commit: CommitObserver = unobserved
) -> Gate:
    """Make whatever a first start needs. Any number of processes may do so at once."""
    origin = settings.public_url or DEFAULT_ORIGIN
    store = open_store(settings, create=True, on_commit=on_commit)
    try:
        secrets = secrets_key(settings, store)

        def prepare(tx: Tx) -> Signer:
            ensure_default_study(tx, clock())
            tx.execute("UPDATE gate SET origin = ?", origin)
            return load_signer(tx, secrets, clock())

        return Gate(origin, store, store.write_blocking(prepare), secrets, clock)
    except BaseException:
        store.close()
        raise


def open_store(settings: Settings, *, create: bool = False, on_commit: CommitObserver = unobserved) -> Store:
    if settings.database_url:
        return _open_postgres(settings.database_url.get_secret_value(), create, on_commit)
    path = settings.data_dir / DATABASE_FILE
    if create:
        make_private_folder(settings.data_dir)
    elif not path.is_file():
        raise StoreError(
            f"There is no store in {settings.data_dir}. Is BEACON_GATE_DATA_DIR set as for `serve`?"
        )
    return SqliteStore(path, create=create, on_commit=on_commit)


def _open_postgres(url: str, create: bool, on_commit: CommitObserver) -> Store:
    try:
        from beacon_gate.store.postgres.store import PostgresStore
    except ImportError:
        raise SettingsError(
            "DATABASE_URL is set, but psycopg is missing. Install beacon-gate with its `postgres` extra."
        ) from None
    return PostgresStore(url, create=create, on_commit=on_commit)


def last_origin(tx: Tx) -> str | None:
    """Where this store was last served, if it ever was."""
    row = tx.one("SELECT origin FROM gate")
    return row[0] if row else None


def probe_store(tx: Tx) -> None:
    """Raise StoreError unless this release can write to the store."""
    stored_version(tx)
    if faults := shape_faults(tx):
        raise Corrupt(f"The store is damaged: {faults[0]}.")
    tx.execute("UPDATE gate SET probes = probes + 1")


def secrets_key(settings: Settings, store: Store) -> SecretsKey:
    """With SQLite it is generated, but never for a store that already holds something under another."""
    if not settings.secrets_key:
        if settings.database_url:
            raise SettingsError(
                f"With PostgreSQL, set BEACON_GATE_SECRETS_KEY, the same on every node. {SECRETS_KEY_RECIPE}"
            )
        if not store.read_blocking(public_keys):
            with suppress(FileExistsError):
                write_private(settings.data_dir / SECRETS_KEY_FILE, f"{b64url(os.urandom(32))}\n".encode())
    return known_secrets_key(settings) or read_secrets_key(settings.data_dir / SECRETS_KEY_FILE)


def known_secrets_key(settings: Settings) -> SecretsKey | None:
    if settings.secrets_key:
        return SecretsKey(
            decode_secrets_key(settings.secrets_key.get_secret_value()), "BEACON_GATE_SECRETS_KEY"
        )
    path = settings.data_dir / SECRETS_KEY_FILE
    return read_secrets_key(path) if not settings.database_url and path.exists() else None


def read_secrets_key(path: Path) -> SecretsKey:
    try:
        return SecretsKey(decode_secrets_key(read_bounded(path, 1024).decode()), str(path))
    except (FileNotFoundError, ValueError):
        raise SettingsError(
            f"The store's secrets key is not in {path}. Put it back, or set BEACON_GATE_SECRETS_KEY to it."
        ) from None
