"""The transparency log. A leaf is queued with its cause, and joins the tree later, under one lock."""

import os
import random
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, islice

from typing_extensions import TypedDict

from beacon_gate.ledger.keyring import Keyring
from beacon_gate.ledger.witnessed import first_to_cover, with_cosignatures
from beacon_gate.protocol import merkle
from beacon_gate.protocol.checkpoint import Checkpoint
from beacon_gate.protocol.encoding import b64url
from beacon_gate.protocol.leaves import hash_of
from beacon_gate.protocol.merkle import HASH_BYTES, Frontier, Span
from beacon_gate.store.interface import Store, Tx, Unavailable

BATCH = 500


class Inclusion(TypedDict):
    checkpoint: str
    index: int
    proof: list[str]


def begin_log(tx: Tx) -> None:
    """Under an origin that no other log has had."""
    origin = f"beacon-gate/{os.urandom(16).hex()}"
    tx.execute("INSERT INTO log (id, origin, size, root) VALUES ('log', ?, 0, ?)", origin, merkle.EMPTY_ROOT)


def queue_leaf(tx: Tx, leaf: str, *following: str) -> None:
    """The time only orders the queue, and is gone once a leaf is in the tree. These keep their order."""
    stamp = f"{time.time_ns():016x}{random.getrandbits(48):012x}"
    for at, each in enumerate((leaf, *following)):
        tx.execute("INSERT INTO log_queue (id, leaf) VALUES (?, ?)", f"{stamp}{at:02x}", each)


def has_queue(tx: Tx) -> bool:
    return tx.one("SELECT 1 FROM log_queue LIMIT 1") is not None


def extend_tree(tx: Tx) -> bool:
    """Move the oldest queued leaves into the tree, and say whether more may be left."""
    tx.lock("log", "log")
    oldest = "SELECT id FROM log_queue ORDER BY id LIMIT ?"
    taken = sorted(tx.all(f"DELETE FROM log_queue WHERE id IN ({oldest}) RETURNING id, leaf", BATCH))
    _append(tx, [leaf for _, leaf in taken])
    return len(taken) == BATCH


def pin_snapshot(store: Store, snapshot: Tx) -> tuple[Checkpoint, list[str]]:
    """Begin `snapshot`, which must have read nothing yet, so that one checkpoint covers exactly what it sees.

    It begins under the log's lock, and whatever it sees queued joins the tree first. Returns that
    checkpoint, and those last leaves, which the snapshot's own tree lacks.
    """

    def pin(tx: Tx) -> tuple[Checkpoint, list[str]]:
        tx.lock("log", "log")
        if read_checkpoint(tx) != read_checkpoint(snapshot):
            raise Unavailable("The log moved on while an export began. Try again.")
        queued = snapshot.all("SELECT id, leaf FROM log_queue ORDER BY id")
        for queue_id, _ in queued:
            tx.execute("DELETE FROM log_queue WHERE id = ?", queue_id)
        _append(tx, leaves := [leaf for _, leaf in queued])
        return read_checkpoint(tx), leaves

    while store.write_blocking(extend_tree):
        pass
    return store.write_blocking(pin)


def copy_leaves(source: Tx, target: Tx) -> None:
    """Add those that `target` lacks, in order. It keeps its own origin, so none has two histories."""
    while extend_tree(target):
        pass
    known = {hashed for (hashed,) in target.stream("SELECT hash FROM log_leaves")}
    missing = (leaf for leaf in every_leaf(source) if hash_of(leaf) not in known)
    while batch := list(dict.fromkeys(islice(missing, BATCH))):
        _append(target, batch)
        known.update(map(hash_of, batch))


def tree_leaves(tx: Tx) -> Iterator[str]:
    return (leaf for (leaf,) in tx.stream("SELECT leaf FROM log_leaves ORDER BY place"))


def every_leaf(tx: Tx) -> Iterator[str]:
    yield from tree_leaves(tx)
    yield from (leaf for (leaf,) in tx.stream("SELECT leaf FROM log_queue ORDER BY id"))


def leaves_after(tx: Tx, leaf: str) -> Iterator[str]:
    """Those that follow it, in the tree and then in the queue."""
    queued: Iterator[str] = (each for (each,) in tx.stream("SELECT leaf FROM log_queue ORDER BY id"))
    if (place := find_leaf(tx, hash_of(leaf))) is None:
        queued = dropwhile(leaf.__ne__, queued)
    else:
        yield from (each for (each,) in tx.stream("SELECT leaf FROM log_leaves WHERE place > ?", place))
    yield from (each for each in queued if each != leaf)


def read_checkpoint(tx: Tx) -> Checkpoint:
    [row] = tx.all("SELECT origin, size, root FROM log")
    return Checkpoint(*row)


def log_extent(tx: Tx) -> tuple[str, int]:
    """Its origin, and how many leaves it has with those in the queue. Under one origin, that only grows."""
    [(origin, count)] = tx.all("SELECT origin, size + (SELECT COUNT(*) FROM log_queue) FROM log")
    return origin, count


def signed_head(tx: Tx, keyring: Keyring) -> tuple[Checkpoint, str]:
    """The checkpoint of the whole tree, and its note with any cosignatures that it has so far."""
    head = read_checkpoint(tx)
    return head, with_cosignatures(tx, head, head.signed(keyring.live_keys(tx)))


def root_at(tx: Tx, size: int) -> bytes:
    return merkle.joined(_subtrees(tx, 0, size))


def find_leaf(tx: Tx, hashed: bytes) -> int | None:
    [(place,)] = tx.all("SELECT MIN(place) FROM log_leaves WHERE hash = ?", hashed)
    return None if place is None else int(place)


def prove(tx: Tx, spans: Iterable[Span]) -> list[str]:
    return [b64url(merkle.joined(_subtrees(tx, *span))) for span in spans]


def prove_inclusion(tx: Tx, leaf: str, keyring: Keyring) -> Inclusion | None:
    """Against the first witnessed checkpoint that covers the leaf, or else the head. None while queued."""
    if (index := find_leaf(tx, hash_of(leaf))) is None:
        return None
    if witnessed := first_to_cover(tx, index):
        note, size = witnessed.note, witnessed.size
    else:
        (_, size, _), note = signed_head(tx, keyring)  # Read second, so it covers the leaf as the tree grows.
    return {"checkpoint": note, "index": index, "proof": prove(tx, merkle.inclusion_spans(index, size))}


def tree_faults(tx: Tx) -> Iterator[str]:
    tree = Frontier()
    for place, leaf, hashed, nodes in tx.stream(
        "SELECT place, leaf, hash, nodes FROM log_leaves ORDER BY place"
    ):
        if (place, hashed, nodes) != (tree.size, right := hash_of(str(leaf)), b"".join(tree.add(right))):
            yield f"log: leaf {tree.size - 1} is missing, or does not match its hashes"
            return
    if tx.all("SELECT size, root FROM log") != [(tree.size, tree.root)]:
        yield "log: its leaves do not give its size and root"


def _append(tx: Tx, leaves: Sequence[str]) -> None:
    size = read_checkpoint(tx).size
    tree = Frontier(size, _subtrees(tx, 0, size))
    for leaf in leaves:
        place, hashed = tree.size, hash_of(leaf)
        insert = "INSERT INTO log_leaves (place, leaf, hash, nodes) VALUES (?, ?, ?, ?)"
        tx.execute(insert, place, leaf, hashed, b"".join(tree.add(hashed)))
    tx.execute("UPDATE log SET size = ?, root = ?", tree.size, tree.root)


def _subtrees(tx: Tx, start: int, end: int) -> list[bytes]:
    hashes = []
    for first, after in merkle.perfect_spans(start, end):
        [(hashed, nodes)] = tx.all("SELECT hash, nodes FROM log_leaves WHERE place = ?", after - 1)
        offset = ((after - first).bit_length() - 1) * HASH_BYTES
        hashes.append((hashed + nodes)[offset : offset + HASH_BYTES])
    return hashes
