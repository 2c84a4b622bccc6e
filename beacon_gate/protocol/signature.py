"""The Gate's one profile of RFC 9421. Each check raises the Refusal that the protocol gives for it."""

import binascii
import re
from collections.abc import Container
from typing import Any, NamedTuple, cast

import http_sf

from beacon_gate.protocol.encoding import sha256
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.keys import PublicKey
from beacon_gate.protocol.limits import CLOCK_ALLOWANCE, IDEMPOTENCY_KEY_LENGTH, NONCE_BYTES, SIGNATURE_LIFE
from beacon_gate.protocol.refusals import Code, Refusal

LABEL = "gate"
ALGORITHM = "ed25519"
GET_COMPONENTS = ("@method", "@target-uri", "authorization")
POST_COMPONENTS = (*GET_COMPONENTS, "content-digest", "content-type", "idempotency-key")
IDEMPOTENCY_KEY = re.compile(rf"[!-~]{{1,{IDEMPOTENCY_KEY_LENGTH}}}")
PARAMETER_TYPES = {"created": int, "expires": int, "nonce": str, "keyid": str, "alg": str}


class Message:
    """A request as its signer saw it. Header names are lower-case; repeated lines are joined by commas."""

    __slots__ = ("body", "headers", "method", "repeated", "target_uri")

    def __init__(self, method: str, target_uri: bytes, lines: list[tuple[bytes, bytes]], body: bytes) -> None:
        self.method = method
        self.target_uri = target_uri
        self.body = body
        self.headers = dict(lines)
        self.repeated: Container[bytes] = ()
        if len(self.headers) != len(lines):
            values: dict[bytes, list[bytes]] = {name: [] for name in self.headers}
            for name, value in lines:
                values[name].append(value)
            self.headers = {name: b", ".join(each) for name, each in values.items()}
            self.repeated = {name for name, each in values.items() if len(each) > 1}


class SignatureInput(NamedTuple):
    components: tuple[str, ...]
    parameters: dict[str, Any]
    serialized: bytes


class Signature(NamedTuple):
    """A signature within the profile, not yet verified."""

    created: int
    expires: int
    nonce: bytes
    keyid: str
    base: bytes
    value: bytes


def read_signature(message: Message) -> Signature:
    input_field, value_field = message.headers.get(b"signature-input"), message.headers.get(b"signature")
    if not input_field or not value_field:
        raise _missing()
    components, parameters, serialized = usual_input(input_field) or parse_input(input_field)
    value = usual_value(value_field) or parse_value(value_field)

    required = POST_COMPONENTS if message.method == "POST" else GET_COMPONENTS
    if components != required and sorted(components) != sorted(required):
        raise _outside(f"A {message.method} must cover exactly these, once each: {' '.join(required)}.")
    if message.body and message.method != "POST":
        raise _outside("A GET must have no body.")
    if parameters["alg"] != ALGORITHM:
        raise _outside(f'alg must be "{ALGORITHM}".')
    created, expires = parameters["created"], parameters["expires"]
    if not 0 < expires - created <= SIGNATURE_LIFE:
        raise _outside(f"expires must be 1 to {SIGNATURE_LIFE} seconds after created.")
    nonce = _decode_nonce(parameters["nonce"])
    base = _signature_base(message, components, serialized)
    return Signature(created, expires, nonce, parameters["keyid"], base, value)


def check_time(signature: Signature, now: Instant) -> None:
    if not signature.created - CLOCK_ALLOWANCE <= now.seconds <= signature.expires + CLOCK_ALLOWANCE:
        detail = "Sign again, taking created from server_time if your clock differs from it."
        raise Refusal(Code.SIGNATURE_EXPIRED, detail, server_time=now.seconds)


def verify_signature(message: Message, signature: Signature, key: PublicKey, thumbprint: str) -> None:
    if signature.keyid != thumbprint:
        raise Refusal(Code.KEY_MISMATCH, "Set keyid to the thumbprint of the key that opened this session.")
    if message.method == "POST":
        _check_digest(message.headers[b"content-digest"], message.body)
    if not key.signed(signature.base, signature.value):
        detail = "Compare target_uri with the URL that you signed, and send the covered headers unchanged."
        raise Refusal(Code.SIGNATURE_INVALID, detail, target_uri=message.target_uri.decode("latin-1"))


# Most signers write the one gate member in RFC 9651's canonical spelling. Recognising that directly is far
# cheaper than parsing it. Any other spelling goes to http-sf, and a property test holds the two equal.
_USUAL_INPUT = re.compile(
    r'gate=\("([^)]*)"\)'
    r"(?:;(?:created=([1-9][0-9]{0,14})|expires=([1-9][0-9]{0,14})"
    r'|nonce="([^"]*)"|keyid="([^"]*)"|alg="([^"]*)")){5}'
)
_USUAL_COMPONENTS = {'" "'.join(names): names for names in (GET_COMPONENTS, POST_COMPONENTS)}


def usual_input(field: bytes) -> SignatureInput | None:
    text = field.decode("latin-1")
    match = _USUAL_INPUT.fullmatch(text)
    if match is None or "\\" in text or not (text.isascii() and text.isprintable()):
        return None
    covered, created, expires, nonce, keyid, alg = found = match.groups()
    if None in found or covered not in _USUAL_COMPONENTS:
        return None
    parameters = {
        "created": int(created),
        "expires": int(expires),
        "nonce": nonce,
        "keyid": keyid,
        "alg": alg,
    }
    return SignatureInput(_USUAL_COMPONENTS[covered], parameters, field.removeprefix(b"gate="))


def usual_value(field: bytes) -> bytes | None:
    try:
        value = binascii.a2b_base64(field[len("gate=:") : -1])
    except binascii.Error:
        return None
    return value if field == b"gate=:%b:" % binascii.b2a_base64(value, newline=False) else None


def parse_input(field: bytes) -> SignatureInput:
    items, parameters = member = _gate_member("Signature-Input", field)
    if not isinstance(items, list) or any(type(name) is not str or extras for name, extras in items):
        raise _outside("Signature-Input must list component names as plain strings.")
    if {name: type(value) for name, value in parameters.items()} != PARAMETER_TYPES:
        raise _outside("Give exactly the integers created and expires and the strings nonce, keyid and alg.")
    return SignatureInput(tuple(name for name, _ in items), parameters, http_sf.ser([member]).encode())


def parse_value(field: bytes) -> bytes:
    value, _ = _gate_member("Signature", field)
    if not isinstance(value, bytes):
        raise _outside("Write Signature as gate=:<base64>:")
    return value


def _gate_member(name: str, field: bytes) -> tuple[Any, dict[str, Any]]:
    try:
        return _member(field, LABEL)
    except KeyError:
        raise _missing() from None
    except ValueError:
        raise _outside(f"{name} must be an RFC 9651 dictionary that repeats no label or parameter.") from None


_UP_TO_A_COMMA = re.compile(rb'(?:"(?:[^"\\]|\\.)*+"?|[^,])++')


def _member(field: bytes, label: str) -> tuple[Any, dict[str, Any]]:
    """One member of a dictionary. Raise ValueError if it is malformed, repeated, or repeats a parameter.

    The other members are not parsed, so nothing that a proxy adds can spoil this one.
    """

    def refuse_repeat(key: str, _: str) -> None:
        raise ValueError(f"{key} is repeated")

    members = (member.strip(b" \t") for member in _UP_TO_A_COMMA.findall(field))
    own = b", ".join(member for member in members if member.partition(b"=")[0] == label.encode())
    parsed = http_sf.parse(own, tltype="dictionary", on_duplicate_key=refuse_repeat)
    return cast(dict[str, tuple[Any, dict[str, Any]]], parsed)[label]


_NONCE = re.compile(r"([0-9A-Fa-f]{64})|([A-Za-z0-9_-]{43}|[A-Za-z0-9+/]{43})=?")
_TO_BASE64 = bytes.maketrans(b"-_", b"+/")


def _decode_nonce(text: str) -> bytes:
    match = _NONCE.fullmatch(text)
    if match is None:
        raise _outside(f"nonce must be {NONCE_BYTES} bytes, written as base64url, base64 or hex.")
    if match[1]:
        return bytes.fromhex(match[1])
    return binascii.a2b_base64(match[2].encode().translate(_TO_BASE64) + b"=")


def _signature_base(message: Message, components: tuple[str, ...], serialized: bytes) -> bytes:
    """RFC 9421 section 2.5."""
    lines = []
    for component in components:
        name = component.encode()
        if component == "@method":
            value = message.method.encode()
        elif component == "@target-uri":
            value = message.target_uri
        elif name in message.headers and name not in message.repeated:
            value = message.headers[name]
        else:
            raise _outside(f"The covered header {component} must be sent exactly once.")
        lines.append(b'"%b": %b\n' % (name, value))
    lines.append(b'"@signature-params": ' + serialized)
    return b"".join(lines)


def _check_digest(field: bytes, body: bytes) -> None:
    """RFC 9530 section 2."""
    digest = sha256(body)
    usual = b"sha-256=:%b:" % binascii.b2a_base64(digest, newline=False)
    try:
        if field == usual or _member(field, "sha-256")[0] == digest:
            return
    except (KeyError, ValueError):
        pass
    raise Refusal(Code.DIGEST_MISMATCH, f"For the body that arrived, send Content-Digest: {usual.decode()}")


def _missing() -> Refusal:
    detail = f"Send Signature-Input and Signature, each with a member labelled {LABEL}. The guide is at /."
    return Refusal(Code.SIGNATURE_MISSING, detail)


def _outside(detail: str) -> Refusal:
    return Refusal(Code.SIGNATURE_PROFILE, detail)
