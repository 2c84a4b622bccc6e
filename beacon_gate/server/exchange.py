"""A request once it has arrived whole, and the response to it."""

import random
from dataclasses import dataclass
from typing import NamedTuple

from pydantic_core import to_json
from starlette.types import Scope

from beacon_gate.protocol.limits import BODY_BYTES, HEADER_BYTES
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.protocol.signature import Message

Headers = tuple[tuple[bytes, bytes], ...]

JSON = b"application/json"
PROBLEM = b"application/problem+json"
PAGE_POLICY = (
    b"content-security-policy",
    b"default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
)


@dataclass(slots=True)
class Request:
    message: Message
    path_params: dict[str, str]
    query: bytes
    scope: Scope


class Response(NamedTuple):
    status: int
    body: bytes
    media_type: bytes = JSON
    headers: Headers = ()
    code: str = "ok"

    def header_lines(self, request_id: str) -> list[tuple[bytes, bytes]]:
        return [
            (b"content-type", self.media_type),
            (b"content-length", b"%d" % len(self.body)),
            (b"cache-control", b"no-store"),
            (b"x-request-id", request_id.encode()),
            *self.headers,
        ]


def bearer_token(message: Message) -> bytes | None:
    scheme, _, token = message.headers.get(b"authorization", b"").partition(b" ")
    return token.strip() if scheme.lower() == b"bearer" else None


def new_request_id() -> str:
    return random.randbytes(8).hex()


def problem_response(refusal: Refusal, origin: str) -> Response:
    status = refusal.code.status
    headers: Headers = ()
    if status == 401:
        headers = ((b"www-authenticate", b'Bearer realm="beacon-gate"'),)
    elif status in (429, 503):
        headers = ((b"retry-after", str(refusal.members["retry_after"]).encode()),)
    elif refusal.code is Code.METHOD_NOT_ALLOWED:
        headers = ((b"allow", str(refusal.members["allow"]).encode()),)
    return Response(status, to_json(refusal.problem(origin)), PROBLEM, headers, refusal.code)


def drop_frames(error: BaseException) -> None:
    """They hold the request, and one of them holds the error. Such a cycle is not collected for long."""
    error.__traceback__ = error.__context__ = error.__cause__ = None


def unavailable() -> Refusal:
    detail = "Wait for Retry-After, then send the same Idempotency-Key and body with a new signature."
    return Refusal(Code.UNAVAILABLE, detail, retry_after=1)


def too_large(body_bytes: int = BODY_BYTES) -> Refusal:
    detail = f"Keep the body within {body_bytes:,} bytes, and the URL and headers within {HEADER_BYTES:,}."
    return Refusal(Code.TOO_LARGE, detail)
