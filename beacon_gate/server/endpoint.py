"""One path as an ASGI application: read bounded bytes, call the route, answer, log."""

import asyncio
import re
import time
from collections.abc import Awaitable, Iterable
from itertools import chain
from typing import Any

from pydantic_core import to_json
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from beacon_gate.identity.api_keys import ApiKey
from beacon_gate.operation import Operation
from beacon_gate.protocol.encoding import sha256
from beacon_gate.protocol.limits import BODY_BYTES, HEADER_BYTES
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.protocol.signature import Message
from beacon_gate.server.connection import OWN_CONNECTION, BoundedConnection
from beacon_gate.server.exchange import (
    PROBLEM,
    Request,
    Response,
    drop_frames,
    new_request_id,
    problem_response,
    too_large,
)
from beacon_gate.server.fields import Unparsed, read_fields
from beacon_gate.server.keyed import Caller, admit_key
from beacon_gate.server.node import Node
from beacon_gate.server.rate_limits import client_address
from beacon_gate.server.routing import Access, Route
from beacon_gate.server.signed import serve_signed
from beacon_gate.server.web.pages import refusal_page
from beacon_gate.store.interface import Overloaded, T

# The router matches the decoded path, where these would pass for a separator or for the path's end.
_ESCAPED_SLASH_OR_CONTROL = re.compile(rb"%(?:2[Ff]|[01][0-9A-Fa-f])")
# Some HTTP libraries ask for HTML whatever they fetch.
_FOR_PROGRAMS = ("/v1/", "/api/", "/.well-known/", "/openapi.json")


class Endpoint:
    """With no routes, it answers for every unknown path."""

    def __init__(self, node: Node, path: str, routes: Iterable[Route]) -> None:
        self._node = node
        self._path = path
        self._routes = {route.method: route for route in routes}
        if "GET" in self._routes and not self._routes["GET"].access.is_signed:
            self._routes["HEAD"] = self._routes["GET"]
        self._origin = node.gate.origin.encode()
        models = (route.fields for route in self._routes.values())
        self._protocol = next((each for each in models if issubclass(each, Unparsed)), Unparsed)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()
        request_id = new_request_id()
        connection: BoundedConnection | None = scope.pop(OWN_CONNECTION, None)
        try:
            response = await self._respond(scope, receive)
        except ClientDisconnect:
            return
        except Exception as error:
            response = self._response_to_error(error, scope, request_id)
            drop_frames(error)
            if isinstance(error, Overloaded):
                await self._node.overload.before_refusing(self._node.gate.clock())
        if not (connection and connection.send_whole(response, request_id)):
            headers = response.header_lines(request_id)
            await send({"type": "http.response.start", "status": response.status, "headers": headers})
            await send({"type": "http.response.body", "body": response.body})
        method = scope["method"] if scope["method"] in self._routes else "other"
        self._node.record(request_id, method, self._path, response, time.perf_counter() - began)

    async def _respond(self, scope: Scope, receive: Receive) -> Response:
        request = self._read_head(scope)
        self._protocol.check_head(request.message, self._node.gate.origin)
        route = self._routes.get(scope["method"])
        is_routed = not _ESCAPED_SLASH_OR_CONTROL.search(scope["raw_path"])
        if route and is_routed and isinstance(route.handler, Operation):
            key = await self._charging_refusals(scope, self._admit(route, request))
            await _read_body(request.message, receive, route.body_bytes)
            return await self._serve_keyed(route.handler, key, request)
        limit = route.body_bytes if route else BODY_BYTES
        if route and limit > BODY_BYTES and route.access.is_signed:
            await self._require_session_unless_small(request)
        await _read_body(request.message, receive, limit)
        if route is None or not is_routed:
            self._charge_address(scope)
            if route is None and self._routes:
                allowed = ", ".join(self._routes)
                raise Refusal(Code.METHOD_NOT_ALLOWED, f"This path takes {allowed}.", allow=allowed)
            raise Refusal(Code.NOT_FOUND, "The guide at / lists every path. None ends in a slash.")
        if route.access.is_signed:
            return await self._charging_refusals(scope, serve_signed(self._node, route, request))
        if route.access is not Access.PROBE:
            self._charge_address(scope)
        return await self._serve_unsigned(route, request)

    async def _require_session_unless_small(self, request: Request) -> None:
        """A signature covers the body, so it cannot be checked first. A large one needs a session instead."""
        declared = request.message.headers.get(b"content-length", b"")
        if not (declared.isdigit() and float(declared) <= BODY_BYTES):
            token = request.message.headers.get(b"authorization", b"").partition(b" ")[2].lstrip(b" ")
            session = self._node.sessions.load(sha256(token), self._node.gate.clock())
            await self._charging_refusals(request.scope, session)

    async def _admit(self, route: Route, request: Request) -> ApiKey:
        return await admit_key(self._node, route, request.message)

    async def _serve_keyed(self, operation: Operation, key: ApiKey, request: Request) -> Response:
        if request.message.body:  # Even a small one may have patterns to compile.
            fields = await asyncio.to_thread(self._keyed_fields, operation, request)
        else:
            fields = self._keyed_fields(operation, request)
        return await Caller(self._node, key, request, request.path_params).perform(operation, fields)

    def _keyed_fields(self, operation: Operation, request: Request) -> Any:
        return read_fields(
            request, operation.fields, operation.api.dialect, takes_traces=operation.takes_traces
        )

    async def _serve_unsigned(self, route: Route, request: Request) -> Response:
        result = await route.handler(self._node, request, read_fields(request, route.fields))
        if isinstance(result, str):
            return Response(route.status, result.encode(), route.media_type.encode())
        return result if isinstance(result, Response) else Response(route.status, to_json(result))

    def _response_to_error(self, error: Exception, scope: Scope, request_id: str) -> Response:
        refusal = self._node.as_refusal(error, request_id)
        content_type = dict(scope["headers"]).get(b"content-type", b"")
        response = self._protocol.refused(self._refusal_response(refusal), refusal, content_type)
        is_page = response.media_type == PROBLEM and _is_read_by_a_person(scope)
        return refusal_page(self._node, refusal, response) if is_page else response

    def _refusal_response(self, refusal: Refusal) -> Response:
        return problem_response(refusal, self._node.gate.origin)

    def _read_head(self, scope: Scope) -> Request:
        query, lines = scope["query_string"], scope["headers"]
        target = scope["raw_path"] + b"?" + query if query else scope["raw_path"]
        if len(target) + len(b"".join(chain.from_iterable(lines))) > HEADER_BYTES:
            raise too_large()
        message = Message(scope["method"], self._origin + target, lines, b"")
        return Request(message, scope.get("path_params", {}), query, scope)

    async def _charging_refusals(self, scope: Scope, work: Awaitable[T]) -> T:
        try:
            return await work
        except Refusal as refusal:
            if refusal.code is not Code.RATE_LIMITED:
                self._charge_address(scope)
            raise

    def _charge_address(self, scope: Scope) -> None:
        self._node.address_rate.admit(client_address(scope), self._node.gate.clock())


def _is_read_by_a_person(scope: Scope) -> bool:
    accepts_html = any(name == b"accept" and b"text/html" in value for name, value in scope["headers"])
    return accepts_html and not scope["path"].startswith(_FOR_PROGRAMS)


async def _read_body(message: Message, receive: Receive, limit: int) -> None:
    declared = message.headers.get(b"content-length", b"")
    if declared.isdigit() and float(declared) > limit:
        raise too_large(limit)
    body = bytearray()
    while True:
        event = await receive()
        if event["type"] == "http.disconnect":
            raise ClientDisconnect
        body += event.get("body", b"")
        if len(body) > limit:
            raise too_large(limit)
        if not event.get("more_body"):
            message.body = bytes(body)
            return
