"""What each of the range's operations works with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from beacon_gate.identity.actors import Actor
from beacon_gate.ledger.keyring import Keyring
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.protocol.instant import Instant
from beacon_gate.settings import Settings
from beacon_gate.store.interface import Tx

T = TypeVar("T")


class Visitor(NamedTuple):
    """`sender` is the actor who signed the request, and is locked, or else a keyed hash of its address."""

    sender: Actor | str
    token_hash: bytes | None = None

    @property
    def actor(self) -> Actor | None:
        return self.sender if isinstance(self.sender, Actor) else None


class Visit(NamedTuple):
    """`require_taking_part` refuses unless data about the actor with that ID may still be collected."""

    tx: Tx
    visitor: Visitor
    now: Instant
    keyring: Keyring
    secrets: SecretsKey
    settings: Settings
    require_taking_part: Callable[[str], None]


@dataclass(frozen=True)
class ReadAfter(Generic[T]):
    """What a write returns when it has nothing to write. Its answer is read once it has ended."""

    read: Callable[[Visit], T]
