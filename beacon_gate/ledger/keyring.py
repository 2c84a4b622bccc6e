"""The Gate's signing keys, shared by every node through the store. The newest one signs."""

from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.jws import Signer
from beacon_gate.protocol.keys import PrivateKey, PublicKey
from beacon_gate.settings import SettingsError
from beacon_gate.store.interface import Tx

_COLUMN = "signing_keys.encrypted_seed"


def public_keys(tx: Tx) -> list[PublicKey]:
    return [PublicKey(raw) for (raw,) in tx.all("SELECT public_key FROM signing_keys ORDER BY created_at")]


def load_signer(tx: Tx, secrets: SecretsKey, now: Instant) -> Signer:
    """Make the first key if there is none."""
    tx.lock_store()
    row = tx.one("SELECT encrypted_seed FROM signing_keys ORDER BY created_at DESC, thumbprint LIMIT 1")
    if row:
        return Signer(PrivateKey.from_seed(secrets.decrypt(row[0], column=_COLUMN)))
    key = PrivateKey.generate()
    tx.execute(
        "INSERT INTO signing_keys (thumbprint, public_key, encrypted_seed, created_at) VALUES (?, ?, ?, ?)",
        key.public.thumbprint,
        key.public.raw,
        secrets.encrypt(key.seed, column=_COLUMN),
        now.seconds,
    )
    return Signer(key)


def check_keys(tx: Tx, secrets: SecretsKey | None) -> tuple[list[PublicKey], list[str]]:
    """The keys that can verify, and what is wrong with any key."""
    keys, faults = [], []
    for thumbprint, raw, stored in tx.all("SELECT thumbprint, public_key, encrypted_seed FROM signing_keys"):
        if not isinstance(raw, bytes) or PublicKey(raw).thumbprint != thumbprint:
            faults.append(f"signing key {thumbprint}: it does not match its thumbprint")
            continue
        keys.append(PublicKey(raw))
        try:
            if secrets and PrivateKey.from_seed(secrets.decrypt(stored, column=_COLUMN)).public.raw != raw:
                faults.append(f"signing key {thumbprint}: its private half is another key's")
        except SettingsError:
            faults.append(f"signing key {thumbprint}: it is damaged, or the secrets key is not this store's")
    return keys, faults
