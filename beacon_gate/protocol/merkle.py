"""Merkle trees as RFC 9162, section 2.1, has them. A check that fails raises ValueError."""

from collections.abc import Iterable, Sequence
from functools import reduce

from beacon_gate.protocol.encoding import sha256

HASH_BYTES = 32
EMPTY_ROOT = sha256(b"")

Span = tuple[int, int]
"""The leaves from one place up to, and not including, another."""


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\x00" + leaf)


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right)


def joined(subtrees: Sequence[bytes]) -> bytes:
    """The hash of a span, from those of its `perfect_spans`."""
    return reduce(lambda right, left: node_hash(left, right), reversed(subtrees)) if subtrees else EMPTY_ROOT


def perfect_spans(start: int, end: int) -> list[Span]:
    """The perfect subtrees that make up a subtree, largest first."""
    spans = []
    while start < end:
        spans.append((start, start := start + (1 << (end - start).bit_length() - 1)))
    return spans


class Frontier:
    """All that is needed of a tree to add to it: the hashes of its `perfect_spans`."""

    def __init__(self, size: int = 0, subtrees: Iterable[bytes] = ()) -> None:
        self.size = size
        self._subtrees = list(subtrees)

    @property
    def root(self) -> bytes:
        return joined(self._subtrees)

    def add(self, hashed: bytes) -> list[bytes]:
        """Add a leaf's hash, and return those of the perfect subtrees that it completes, smallest first."""
        completed: list[bytes] = []
        while self.size >> len(completed) & 1:
            completed.append(hashed := node_hash(self._subtrees.pop(), hashed))
        self._subtrees.append(hashed)
        self.size += 1
        return completed


def inclusion_spans(index: int, size: int) -> list[Span]:
    """The subtrees whose hashes prove that a leaf is in the tree, from the leaf's sibling upwards."""
    if not 0 <= index < size:
        raise ValueError("the leaf's index is outside the tree")
    start, end, siblings = 0, size, []
    while end - start > 1:
        middle = _split(start, end)
        siblings.append((middle, end) if index < middle else (start, middle))
        start, end = (start, middle) if index < middle else (middle, end)
    return siblings[::-1]


def consistency_spans(first: int, second: int) -> list[Span]:
    """Those that prove the tree of `first` leaves to be the beginning of the tree of `second`."""
    if not 0 < first <= second:
        raise ValueError("the first tree must have leaves, and no more than the second")
    start, end, spans = 0, second, []
    while end != first:
        middle = _split(start, end)
        spans.append((middle, end) if first <= middle else (start, middle))
        start, end = (start, middle) if first <= middle else (middle, end)
    # Where the last subtree is the whole first tree, the verifier has its hash already.
    return [*spans, (start, end)][::-1] if start else spans[::-1]


def check_inclusion(hashed: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes) -> None:
    spans = inclusion_spans(index, size)
    _check_form([hashed, *proof], len(spans) + 1)
    for (start, _), sibling in zip(spans, proof, strict=True):
        hashed = node_hash(hashed, sibling) if start > index else node_hash(sibling, hashed)
    if hashed != root:
        raise ValueError("the proof does not lead to the root")


def check_consistency(
    first: int, second: int, proof: Sequence[bytes], old_root: bytes, new_root: bytes
) -> None:
    spans = consistency_spans(first, second)
    _check_form(proof, len(spans))
    steps, old = list(zip(spans, proof, strict=True)), old_root
    if spans and spans[0][1] == first:
        _, old = steps.pop(0)
    new = old
    for (start, _), sibling in steps:
        if start >= first:
            new = node_hash(new, sibling)
        else:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
    if (old, new) != (old_root, new_root):
        raise ValueError("the proof does not lead to both roots")


def _split(start: int, end: int) -> int:
    return start + (1 << (end - start - 1).bit_length() - 1)


def _check_form(hashes: Sequence[bytes], count: int) -> None:
    if len(hashes) != count or any(len(each) != HASH_BYTES for each in hashes):
        raise ValueError("the proof does not have the right number of hashes, each of 32 bytes")
