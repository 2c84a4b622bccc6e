"""Each nonce works once for its key."""

from beacon_gate.identity.actors import Actor
from beacon_gate.protocol.limits import NONCE_MEMORY
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.protocol.signature import Signature
from beacon_gate.store.interface import Tx


def spend_nonce(tx: Tx, actor: Actor, signature: Signature) -> None:
    if not tx.change(
        "INSERT INTO nonces (actor_id, nonce, expires_at) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        actor.id,
        signature.nonce,
        signature.expires + NONCE_MEMORY,
    ):
        raise Refusal(Code.NONCE_REPLAYED, "Sign again with a new nonce. A retry keeps its Idempotency-Key.")
