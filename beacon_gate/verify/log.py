"""Check what the transparency log says: a checkpoint's signature, and a seal's place under one."""

from typing import Any

from beacon_gate.protocol.checkpoint import Checkpoint, UnknownSigner, open_checkpoint
from beacon_gate.protocol.encoding import unb64url
from beacon_gate.protocol.leaves import hash_of
from beacon_gate.protocol.merkle import check_inclusion
from beacon_gate.verify.errors import VerificationError
from beacon_gate.verify.trust import TrustRoot


def trusted_checkpoint(note: str, trust: TrustRoot) -> Checkpoint:
    """Raise ValueError unless a trusted key signed it."""
    return open_checkpoint(note, trust._keys.values())


def check_logged(inclusion: Any, leaf: str, trust: TrustRoot) -> bool:
    """False if the checkpoint's key is newer than the trust root, which says nothing against the seal."""
    try:
        checkpoint = trusted_checkpoint(inclusion["checkpoint"], trust)
        proof = [unb64url(each) for each in inclusion["proof"]]
        check_inclusion(hash_of(leaf), inclusion["index"], checkpoint.size, proof, checkpoint.root)
    except UnknownSigner:
        return False
    except (KeyError, TypeError):
        raise VerificationError(
            "log", "the inclusion does not have a checkpoint, an index and a proof"
        ) from None
    except ValueError as error:
        raise VerificationError("log", f"the seal's inclusion is refused: {error}") from None
    return True
