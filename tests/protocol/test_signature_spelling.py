"""A shortcut reads the usual spelling of the signature headers. It must agree with the full parser."""

import base64

from hypothesis import given, settings
from hypothesis import strategies as st

from beacon_gate.protocol.signature import parse_input, parse_value, usual_input, usual_value
from tests.support.wire import GET_COMPONENTS, POST_COMPONENTS


@st.composite
def usual_inputs(draw):
    components = draw(st.sampled_from([GET_COMPONENTS, POST_COMPONENTS]))
    parameters = [
        f"created={draw(st.integers(1, 10**15 - 1))}",
        f"expires={draw(st.integers(1, 10**15 - 1))}",
        f'nonce="{base64.b64encode(draw(st.binary(min_size=1, max_size=33))).decode()}"',
        f'keyid="{draw(st.text("abXY09_-", min_size=1, max_size=43))}"',
        'alg="ed25519"',
    ]
    covered = " ".join(f'"{name}"' for name in components)
    return f"gate=({covered});{';'.join(draw(st.permutations(parameters)))}".encode()


def usual_values():
    return st.binary(min_size=64, max_size=64).map(lambda raw: b"gate=:%b:" % base64.b64encode(raw))


@st.composite
def edited(draw, fields):
    field = draw(fields)
    at = draw(st.integers(0, len(field)))
    pieces = [b"", b" ", b"0", b"-", b'"', b"\\", b";", b",", b"=", b"\n", b"\xe9", b";created=1", b", a=1"]
    return field[:at] + draw(st.sampled_from(pieces)) + field[at + draw(st.sampled_from([0, 1, 9])) :]


@given(usual_inputs(), usual_values())
def test_the_shortcut_reads_the_usual_spelling_as_the_parser_does(input_field, value_field):
    assert usual_input(input_field) == parse_input(input_field)
    assert usual_value(value_field) == parse_value(value_field)


@settings(max_examples=600)
@given(edited(usual_inputs()), edited(usual_values()))
def test_the_shortcut_declines_any_other_spelling_or_still_agrees(input_field, value_field):
    if read := usual_input(input_field):
        assert read == parse_input(input_field)
    if read := usual_value(value_field):
        assert read == parse_value(value_field)


@settings(max_examples=10)
@given(usual_inputs())
def test_the_shortcut_declines_a_parameter_given_twice_in_place_of_another(field):
    assert usual_input(field.replace(b"expires", b"created")) is None
