"""Replacing the signing key and the secrets key."""

import os

from beacon_gate.errors import BeaconGateError
from beacon_gate.files import read_bounded, write_private
from beacon_gate.ledger import keyring
from beacon_gate.ledger.journal import Journal
from beacon_gate.ledger.purging import make_purge_due
from beacon_gate.ledger.secrets_key import ENCRYPTED, SecretsKey
from beacon_gate.ops.erasure import purge_if_due
from beacon_gate.ops.gate import SECRETS_FILE_BYTES, SECRETS_KEY_FILE, secrets_key
from beacon_gate.protocol.encoding import b64url
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.keys import PublicKey
from beacon_gate.settings import SECRETS_KEY_RECIPE, Settings, decode_secrets_keys
from beacon_gate.store.interface import Store, Tx

MOST_LIVE_KEYS = 8


def rotate_signing_key(tx: Tx, secrets: SecretsKey, journal: Journal, now: Instant) -> PublicKey:
    keyring.ensure_signing_key(tx, secrets, now)
    live = [key for key in keyring.signing_keys(tx) if key.retired_at is None]
    if len(live) >= MOST_LIVE_KEYS:
        raise BeaconGateError(f"{MOST_LIVE_KEYS} keys sign checkpoints already. Retire one first.")
    key = keyring.add_signing_key(tx, secrets, now)
    journal.record(tx, "key_rotation", now, public_key=key.jwk["x"], follows=live[0].thumbprint)
    return key


def retire_old_keys(tx: Tx, thumbprint: str | None, journal: Journal, now: Instant) -> list[str]:
    """That one, or all but the newest."""
    tx.lock_store()
    older = [key.thumbprint for key in keyring.signing_keys(tx) if key.retired_at is None][1:]
    retired = [each for each in older if thumbprint in (None, each)]
    if not retired:
        raise BeaconGateError(
            "Only a key that a newer one has replaced can be retired. See `beacon-gate signing-key list`."
        )
    make_purge_due(tx)
    for each in retired:
        keyring.retire_signing_key(tx, each, now)
        journal.record(tx, "key_retirement", now, thumbprint=each)
    return retired


def rotate_secrets_key(settings: Settings, store: Store, now: Instant) -> int:
    """Encrypt everything under the first key of the setting, or under a new one in the data folder's file.

    The file holds both keys until the store is done, so a crash at any point loses nothing.
    """
    path = None if settings.secrets_key else settings.data_dir / SECRETS_KEY_FILE
    if settings.secrets_key and len(decode_secrets_keys(settings.secrets_key.get_secret_value())) < 2:
        raise BeaconGateError(
            f"Set BEACON_GATE_SECRETS_KEY to NEW,OLD, on every node first. {SECRETS_KEY_RECIPE}"
        )
    before, new = secrets_key(settings, store), b64url(os.urandom(32))

    def rotate(tx: Tx) -> int:
        keyring.ensure_signing_key(tx, before, now)
        if path:
            write_private(path, f"{new},".encode() + read_bounded(path, SECRETS_FILE_BYTES), replace=True)
        make_purge_due(tx)
        return _encrypt_again(tx, secrets_key(settings, store))

    def drop_old_keys(tx: Tx) -> None:
        """Under the store's lock, and only if no other rotation has begun meanwhile."""
        if path and read_bounded(path, SECRETS_FILE_BYTES).startswith(new.encode()):
            write_private(path, f"{new}\n".encode(), replace=True)

    count = store.write_blocking(rotate)
    store.write_blocking(drop_old_keys)
    purge_if_due(store, only_if_small=True)
    return count


def _encrypt_again(tx: Tx, secrets: SecretsKey) -> int:
    count = 0
    for table in tx.tables():
        for name in (name for name in table.columns if name.startswith(ENCRYPTED)):
            column = f"{table.name}.{name}"
            for (stored,) in tx.all(f"SELECT {name} FROM {table.name} WHERE LENGTH({name}) > 0"):
                fresh = secrets.encrypt(secrets.decrypt(stored, column=column), column=column)
                count += tx.change(f"UPDATE {table.name} SET {name} = ? WHERE {name} = ?", fresh, stored)
    return count
