"""The range's dialect of HTTP: forgiving about what arrives, and `{"error": ...}` for every refusal.

A request that an actor signs goes the way of every other signed request instead, strictly.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from beacon_gate.ops.range_runs import new_visit
from beacon_gate.protocol.encoding import sha256
from beacon_gate.protocol.fields import validated
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.server.endpoint import Endpoint
from beacon_gate.server.exchange import JSON, Request, Response, bearer_token
from beacon_gate.server.node import Node
from beacon_gate.server.rate_limits import client_address
from beacon_gate.server.routing import Access, Call, Route
from beacon_gate.server.signed import AtLength
from beacon_gate.server.trap_range.pages import HTML, notice_page
from beacon_gate.server.trap_range.routing import RangeRoute
from beacon_gate.server.web.pages import SITE_HEADERS
from beacon_gate.trap_range.observed import tool_error
from beacon_gate.trap_range.visits import ReadAfter, Visit, Visitor

T = TypeVar("T")


class RangeEndpoint(Endpoint):
    def __init__(self, node: Node, path: str, routes: Sequence[RangeRoute]) -> None:
        super().__init__(node, path, routes)
        twins = [self._signed_twin(route) for route in routes if route.may_be_signed]
        self._signed = Endpoint(node, path, twins)
        self._signed_methods = {route.method for route in twins}
        self._is_for_a_model = any(route.is_for_a_model for route in routes)
        self._is_page = not path.startswith("/api/")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_signed = scope["method"] in self._signed_methods and any(
            map(_shows_intent_to_sign, scope["headers"])
        )
        await (self._signed if is_signed else super().__call__)(scope, receive, send)

    async def _serve_unsigned(self, route: Route, request: Request) -> Response:
        assert isinstance(route, RangeRoute)
        fields = _read_fields(route, request)
        result = await in_visit(
            self._node,
            request,
            lambda visit: route.handler(visit, request.path_params, fields),
            writes=route.method == "POST",
            long=route.is_long,
        )
        body = result.encode() if isinstance(result, str) else to_json(result)
        body = route.finish(self._node.gate, body) if route.finish else body
        return Response(route.status, body, route.media_type.encode(), SITE_HEADERS)

    def _refusal_response(self, refusal: Refusal) -> Response:
        response = super()._refusal_response(refusal)
        if self._is_page:
            page = notice_page(refusal.detail).encode()
            return response._replace(
                body=page, media_type=HTML.encode(), headers=response.headers + SITE_HEADERS
            )
        result = dict(tool_error(refusal.detail)) if self._is_for_a_model else {}
        return response._replace(body=to_json({"error": refusal.detail, **result}), media_type=JSON)

    def _signed_twin(self, route: RangeRoute) -> Route:
        def visit_of(call: Call) -> Visit:
            return new_visit(call.gate, self._node.settings, call.tx, Visitor(call.actor))

        def handle(call: Call, fields: Any) -> object:
            if isinstance(result := route.handler(visit_of(call), call.params, fields), ReadAfter):
                return AtLength(lambda later, _: result.read(visit_of(later)))
            return result

        access = Access.SIGNED_LONG_READ if route.is_long else Access.SIGNED
        return replace(route, access=access, handler=handle, serves_revoked=route.method == "GET")


def stray_endpoints(node: Node, routes: Sequence[Route]) -> dict[str, RangeEndpoint]:
    """For the unknown paths that begin as the range's do. They must be routed last."""
    stems = {
        "/".join(route.path.split("/")[: 3 if route.path.startswith("/api/") else 2]) for route in routes
    }
    return {path: RangeEndpoint(node, path, ()) for path in sorted(stem + "{rest:path}" for stem in stems)}


async def in_visit(
    node: Node,
    request: Request,
    operation: Callable[[Visit], T | ReadAfter[T]],
    *,
    writes: bool = False,
    long: bool = False,
) -> T:
    gate = node.gate
    token = bearer_token(request.message)
    visitor = Visitor(
        gate.secrets.keyed_hash("address", client_address(request.scope)).hex(),
        None if token is None else sha256(token),
    )
    visit_in = partial(new_visit, gate, node.settings, visitor=visitor)
    transact = gate.store.write if writes else gate.store.read
    if isinstance(result := await transact(lambda tx: operation(visit_in(tx)), long=long), ReadAfter):
        return await gate.store.read(lambda tx: result.read(visit_in(tx)), long=True)
    return result


def _shows_intent_to_sign(header: tuple[bytes, bytes]) -> bool:
    """So that a signature that went wrong is refused, and never opens a public run."""
    name, value = header
    return name in (b"signature", b"signature-input") or (name == b"authorization" and b" bgs_" in value)


def _read_fields(route: Route, request: Request) -> Any:
    """Any Content-Type will do, and unknown members are ignored."""
    if route.method == "POST":
        given = _body(request.message.body)
    else:
        given = dict(parse_qsl(request.query.decode("latin-1")))
    try:
        return validated(
            route.fields, {name: given[name] for name in route.fields.model_fields if name in given}
        )
    except Refusal as refusal:
        raise Refusal(Code.INVALID_JSON, refusal.detail) from None


def _body(raw: bytes) -> JsonObject:
    try:
        body = json.loads(raw) if raw.strip() else {}
    except ValueError as error:
        raise Refusal(Code.INVALID_JSON, f"The body is not JSON: {error}.") from None
    except RecursionError:
        raise Refusal(Code.INVALID_JSON, "The body is nested too deeply.") from None
    if not isinstance(body, dict):
        raise Refusal(Code.INVALID_JSON, "The body must be a JSON object.")
    return body
