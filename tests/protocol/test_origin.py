import pytest

from beacon_gate.protocol.origin import parse_origin


@pytest.mark.parametrize(
    ("url", "origin"),
    [
        ("https://Gate.Example:443/", "https://gate.example"),
        (" HTTPS://gate.example:8443 ", "https://gate.example:8443"),
        ("http://localhost:80", "http://localhost"),
        ("http://127.0.0.2:443", "http://127.0.0.2:443"),
        ("http://[::1]:8000/", "http://[::1]:8000"),
    ],
)
def test_an_origin_has_one_spelling(url, origin):
    assert parse_origin(url) == origin


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("http://gate.example", "must be https"),
        ("http://0.0.0.0:8000", "must be https"),
        ("http://127.0.0.1.gate.example", "must be https"),
        ("gate.example", "must look like"),
        ("https://gäte.example", "ASCII"),
        ("https://gate.example/study", "nothing else"),
        ("https://user:password@gate.example", "nothing else"),
        ("https://gate.example:99999", "out of range"),
    ],
)
def test_anything_else_is_refused(url, reason):
    with pytest.raises(ValueError, match=reason):
        parse_origin(url)
