import json

import pytest
import rfc8785
from hypothesis import example, given, settings
from hypothesis import strategies as st

from beacon_gate.protocol.canonical import jcs
from beacon_gate.protocol.strict_json import parse_object
from tests.support.programs import public_vectors

TEXT = st.text(st.characters(max_codepoint=127), max_size=6) | st.text(max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=8,
)


@pytest.mark.parametrize("name", ["arrays", "french", "structures", "unicode", "values", "weird"])
def test_canonical_json_matches_the_public_vectors(name):
    vectors = public_vectors("jcs")
    value = json.loads((vectors / "input" / f"{name}.json").read_bytes())
    assert jcs(value) == (vectors / "output" / f"{name}.json").read_bytes()


@settings(max_examples=500)
@given(VALUES)
@example({"\U0001f600": 1, "\ufb33": 2})
@example([1.0])
@example([0, -1e-07])
@example({"a": 1e16})
@example([1e21, -0.0])
@example({"a": 2**53})
@example([-(2**53) + 1, "\x7f\x1f"])
@example(["\ud800"])
def test_canonical_json_is_the_reference_implementations(value):
    try:
        expected = rfc8785.dumps(value)
    except ValueError:
        with pytest.raises(ValueError):  # noqa: PT011
            jcs(value)
    else:
        assert jcs(value) == expected


def nested(depth):
    return b'{"a":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        (b'{"a":1,"a":1}', "same name twice"),
        (b'{"a":1,"\\u0061":2}', "same name twice"),
        (b'{"a":3.0}', "not an integer"),
        (b'{"a":1e2}', "not an integer"),
        (b'{"a":NaN}', "not an integer"),
        (b'{"a":-Infinity}', "not an integer"),
        (b'{"a":9007199254740992}', "outside"),
        (b'{"a":-9007199254740992}', "outside"),
        (b'{"a":' + b"9" * 5000 + b"}", "outside"),
        (b'{"a":"\\ud800"}', "lone surrogate"),
        (b'{"\\udc00":1}', "lone surrogate"),
        (b'{"a":"\xed\xa0\x80"}', "not UTF-8"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (b"\xef\xbb\xbf{}", "Expecting value"),
        (b"[]", "not a JSON object"),
        (b"{} {}", "Extra data"),
        (nested(17), "deeper than 16"),
        (nested(30_000), "deeper than 16"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_json_that_parsers_could_read_differently_is_refused(raw, reason):
    with pytest.raises(ValueError, match=reason):
        parse_object(raw)


@pytest.mark.parametrize(
    "raw", [nested(16), b' {"b": 9007199254740991,\n"a": -9007199254740991} ', b'{"a":"\\ud83d\\ude00"}']
)
def test_json_at_the_limits_is_read(raw):
    assert parse_object(raw) == json.loads(raw)
