"""The Merkle tree hash, straight from its definition in RFC 9162."""

from hashlib import sha256


def tree_hash(leaves):
    if len(leaves) < 2:
        return sha256(b"\x00" + leaves[0] if leaves else b"").digest()
    split = max(2**power for power in range(64) if 2**power < len(leaves))
    return sha256(b"\x01" + tree_hash(leaves[:split]) + tree_hash(leaves[split:])).digest()
