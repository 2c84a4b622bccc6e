"""The Gate's signing keys, shared by every node through the store.

The newest seals. Each that is not retired signs checkpoints. All stay in the trust root for good.
"""

from typing import NamedTuple

from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.jws import Signer
from beacon_gate.protocol.keys import PrivateKey, PublicKey
from beacon_gate.settings import SettingsError
from beacon_gate.store.interface import Tx

_COLUMN = "signing_keys.encrypted_seed"
_LIVE = "FROM signing_keys WHERE retired_at IS NULL ORDER BY created_at DESC, thumbprint"


class SigningKey(NamedTuple):
    thumbprint: str
    created_at: int
    retired_at: int | None


class Keyring:
    """It asks the store which keys are live each time, so a rotation needs no restart."""

    def __init__(self, secrets: SecretsKey) -> None:
        self._secrets = secrets
        self._opened: dict[str, tuple[PrivateKey, Signer]] = {}

    def signer(self, tx: Tx) -> Signer:
        return self._live(tx)[0][1]

    def live_keys(self, tx: Tx) -> list[PrivateKey]:
        return [key for key, _ in self._live(tx)]

    def _live(self, tx: Tx) -> list[tuple[PrivateKey, Signer]]:
        rows = tx.all(f"SELECT thumbprint, encrypted_seed {_LIVE}")
        self._opened = opened = {name: self._opened.get(name) or self._open(stored) for name, stored in rows}
        return list(opened.values())

    def _open(self, stored: bytes) -> tuple[PrivateKey, Signer]:
        key = PrivateKey.from_seed(self._secrets.decrypt(stored, column=_COLUMN))
        return key, Signer(key)


def public_keys(tx: Tx) -> list[PublicKey]:
    return [PublicKey(raw) for (raw,) in tx.all("SELECT public_key FROM signing_keys ORDER BY created_at")]


def signing_keys(tx: Tx) -> list[SigningKey]:
    """Newest first."""
    rows = tx.all(
        "SELECT thumbprint, created_at, retired_at FROM signing_keys ORDER BY created_at DESC, thumbprint"
    )
    return [SigningKey(*row) for row in rows]


def ensure_signing_key(tx: Tx, secrets: SecretsKey, now: Instant) -> None:
    """Make one if none is live. Raise SettingsError if `secrets` is not the store's."""
    tx.lock_store()
    if not Keyring(secrets).live_keys(tx):
        add_signing_key(tx, secrets, now)


def add_signing_key(tx: Tx, secrets: SecretsKey, now: Instant) -> PublicKey:
    key = PrivateKey.generate()
    _insert(tx, key.public, secrets.encrypt(key.seed, column=_COLUMN), now, None)
    return key.public


def remember_lost_key(tx: Tx, key: PublicKey, now: Instant) -> None:
    """One that was made after a backup: it signs no more, but its seals must still verify."""
    _insert(tx, key, b"", now, now.seconds)


def retire_signing_key(tx: Tx, thumbprint: str, now: Instant) -> None:
    """Destroy its private half."""
    tx.execute(
        """UPDATE signing_keys SET encrypted_seed = ?, retired_at = ?
           WHERE thumbprint = ? AND retired_at IS NULL""",
        b"",
        now.seconds,
        thumbprint,
    )


def check_keys(tx: Tx, secrets: SecretsKey | None) -> tuple[list[PublicKey], list[str]]:
    """The keys that can verify, and what is wrong with any key."""
    keys, faults = [], []
    for thumbprint, raw, stored, retired_at in tx.all(
        "SELECT thumbprint, public_key, encrypted_seed, retired_at FROM signing_keys"
    ):
        if not isinstance(raw, bytes) or PublicKey(raw).thumbprint != thumbprint:
            faults.append(f"signing key {thumbprint}: it does not match its thumbprint")
            continue
        keys.append(PublicKey(raw))
        if secrets is None or retired_at is not None:
            continue
        try:
            if PrivateKey.from_seed(secrets.decrypt(stored, column=_COLUMN)).public.raw != raw:
                faults.append(f"signing key {thumbprint}: its private half is another key's")
        except SettingsError:
            faults.append(f"signing key {thumbprint}: it is damaged, or the secrets key is not this store's")
    return keys, faults


def _insert(tx: Tx, key: PublicKey, encrypted_seed: bytes, now: Instant, retired_at: int | None) -> None:
    newest = max((each.created_at for each in signing_keys(tx)), default=0)
    tx.execute(
        """INSERT INTO signing_keys (thumbprint, public_key, encrypted_seed, created_at, retired_at)
           VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING""",
        key.thumbprint,
        key.raw,
        encrypted_seed,
        max(now.seconds, newest + 1),
        retired_at,
    )
