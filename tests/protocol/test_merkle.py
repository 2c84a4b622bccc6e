import hashlib
import json
from base64 import b64decode, b64encode

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from beacon_gate.protocol import merkle
from beacon_gate.protocol.checkpoint import Checkpoint, UnknownSigner, open_checkpoint
from beacon_gate.protocol.keys import PrivateKey
from tests.support.programs import public_vectors
from tests.support.trees import tree_hash

LEAVES = [bytes([number]) for number in range(21)]


def passes(check, *arguments):
    try:
        check(*arguments)
    except ValueError:
        return False
    return True


@pytest.mark.parametrize(
    ("name", "check", "members"),
    [
        ("inclusion", merkle.check_inclusion, "leafHash leafIdx treeSize proof root"),
        ("consistency", merkle.check_consistency, "size1 size2 proof root1 root2"),
    ],
)
def test_the_public_vectors(name, check, members):
    def decoded(value):
        if isinstance(value, int | str):
            return value if isinstance(value, int) else b64decode(value)
        return [b64decode(each) for each in value or ()]

    cases = [
        json.loads(line) for line in (public_vectors("merkle") / f"{name}.jsonl").read_text().splitlines()
    ]
    outcomes = [passes(check, *(decoded(case[member]) for member in members.split())) for case in cases]
    assert [
        case["desc"] for case, passed in zip(cases, outcomes, strict=True) if passed == case["wantErr"]
    ] == []
    assert set(outcomes) == {True, False}


def test_every_small_tree_and_each_of_its_proofs():
    tree = merkle.Frontier()
    assert tree.root == tree_hash([])
    for size, leaf in enumerate(LEAVES, start=1):
        tree.add(merkle.leaf_hash(leaf))
        assert tree.root == tree_hash(LEAVES[:size])
        for at in range(size):
            path = [tree_hash(LEAVES[start:end]) for start, end in merkle.inclusion_spans(at, size)]
            assert passes(merkle.check_inclusion, merkle.leaf_hash(LEAVES[at]), at, size, path, tree.root)
            assert not passes(merkle.check_inclusion, merkle.leaf_hash(b"other"), at, size, path, tree.root)
            path = [tree_hash(LEAVES[start:end]) for start, end in merkle.consistency_spans(at + 1, size)]
            assert passes(
                merkle.check_consistency, at + 1, size, path, tree_hash(LEAVES[: at + 1]), tree.root
            )
            assert not passes(merkle.check_consistency, at + 1, size, path, tree_hash([b"other"]), tree.root)


def test_a_checkpoint_is_a_signed_note_to_the_letter():
    key, witness = PrivateKey.generate(), PrivateKey.generate()
    checkpoint = Checkpoint("example.test/log", 5, bytes(range(32)))
    text, signatures = (note := checkpoint.signed([key])).split("\n\n")
    assert text.split("\n") == ["example.test/log", "5", b64encode(checkpoint.root).decode()]
    dash, name, encoded = signatures.removesuffix("\n").split(" ")
    assert (dash, name) == ("\u2014", "example.test/log")
    assert b64decode(encoded)[:4] == hashlib.sha256(b"example.test/log\n\x01" + key.public.raw).digest()[:4]
    Ed25519PublicKey.from_public_bytes(key.public.raw).verify(b64decode(encoded)[4:], f"{text}\n".encode())

    assert (
        open_checkpoint(checkpoint.signed([witness, key]) + "\u2014 other AAAAAAAA\n", [key.public])
        == checkpoint
    )
    with pytest.raises(UnknownSigner):
        open_checkpoint(note, [witness.public])
    for changed in (
        note.replace("\n5\n", "\n6\n"),
        note.replace("\n5\n", "\n05\n"),
        note[:-1],
        f"{text}\n\n",
        "",
    ):
        with pytest.raises(ValueError, match=r"does not verify|not a signed checkpoint"):
            open_checkpoint(changed, [key.public])
