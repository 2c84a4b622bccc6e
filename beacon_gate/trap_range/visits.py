"""What each of the range's operations works with."""

from typing import NamedTuple

from beacon_gate.identity.actors import Actor
from beacon_gate.ledger.keyring import Keyring
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.protocol.instant import Instant
from beacon_gate.settings import Settings
from beacon_gate.store.interface import Tx


class Visitor(NamedTuple):
    """`address` is a keyed hash. `actor` has signed the request, and is locked."""

    address: str = ""
    token_hash: bytes | None = None
    actor: Actor | None = None


class Visit(NamedTuple):
    tx: Tx
    visitor: Visitor
    now: Instant
    keyring: Keyring
    secrets: SecretsKey
    settings: Settings
