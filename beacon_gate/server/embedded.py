"""Answering a request through a library's ASGI application, within the Gate's own limits and log."""

import asyncio

from starlette.types import ASGIApp, Message, Scope

from beacon_gate.server.exchange import JSON, Response

_WRITTEN_BY_THE_GATE = (b"content-type", b"content-length", b"cache-control")


async def respond_through(app: ASGIApp, scope: Scope, body: bytes) -> Response:
    """The application must answer at once, and not with a stream that stays open."""
    inbox, sent = asyncio.Queue[Message](), list[Message]()
    inbox.put_nowait({"type": "http.request", "body": body})

    async def send(message: Message) -> None:
        sent.append(message)

    await app(scope, inbox.get, send)
    status, headers = sent[0]["status"], sent[0]["headers"]
    return Response(
        status,
        b"".join(message.get("body", b"") for message in sent),
        dict(headers).get(b"content-type", JSON),
        tuple((name, value) for name, value in headers if name not in _WRITTEN_BY_THE_GATE),
        "ok" if status < 400 else "invalid_request",
    )
