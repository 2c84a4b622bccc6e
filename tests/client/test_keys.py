import json

import pytest

from beacon_gate.client import ClientError, Key


@pytest.fixture
def path(tmp_path):
    return tmp_path / "key.jwk"


def test_a_key_is_made_once_privately_and_never_overwritten(path):
    key = Key.load_or_create(path)
    with pytest.raises(FileExistsError):
        Key.generate().save(path)
    assert Key.load_or_create(path).public_jwk == key.public_jwk
    assert [(file.name, file.stat().st_mode & 0o777) for file in path.parent.iterdir()] == [
        ("key.jwk", 0o600)
    ]


def test_a_key_that_others_can_read_is_refused_with_the_cure(path):
    Key.generate().save(path)
    path.chmod(0o644)
    with pytest.raises(ClientError, match="chmod 600"):
        Key.load(path)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda jwk: json.dumps(jwk)[:-1], "Expecting"),
        (lambda jwk: json.dumps({**jwk, "x": Key.generate().public_jwk["x"]}), "not the public half"),
        (lambda jwk: json.dumps(Key.generate().public_jwk), "it is a public key"),
    ],
)
def test_a_bad_key_file_is_explained_without_being_shown(path, spoil, reason):
    Key.generate().save(path)
    jwk = json.loads(path.read_text())
    path.write_text(spoil(jwk))
    with pytest.raises(ClientError, match=reason) as raised:
        Key.load(path)
    assert jwk["d"] not in str(raised.value)
    assert raised.value.__context__ is None
