"""The path of every request under `/api/v1/studies`: an API key, its role, and one operation."""

import asyncio
from functools import partial

from beacon_gate.identity.api_keys import ApiKey, find_api_key
from beacon_gate.ops.research import OPERATIONS
from beacon_gate.ops.research.operation import Desk, Effect, Operation, named_study
from beacon_gate.ops.research.people import erase_actor
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.protocol.signature import Message
from beacon_gate.server.exchange import PAGE_POLICY, Request, Response
from beacon_gate.server.fields import read_fields
from beacon_gate.server.node import Node
from beacon_gate.server.routing import Access, Route


def _route(operation: Operation) -> Route:
    refusals = [Code.API_KEY_INVALID, Code.NOT_FOUND]
    refusals += [] if operation.role == "viewer" else [Code.FORBIDDEN]
    refusals += [Code.CONFLICT] if operation.method == "POST" else []
    return Route(
        operation.method,
        operation.path,
        Access.API_KEY,
        operation.status,
        tuple(refusals),
        operation.function,
        operation.fields,
        operation.reply,
        media_type=operation.media_type,
    )


ROUTES = tuple(map(_route, OPERATIONS.values()))


async def admit_researcher(node: Node, route: Route, message: Message) -> ApiKey:
    """Needs no body, so that a large one is read only from someone who may send it."""
    scheme, _, secret = message.headers.get(b"authorization", b"").partition(b" ")
    secret = secret.strip() if scheme.lower() == b"bearer" else b""
    key = await node.gate.store.read(lambda tx: find_api_key(tx, secret))
    node.key_rate.check(key.key_id, node.gate.clock())
    node.key_rate.charge(key.key_id, node.gate.clock())
    if not key.has_role(role := OPERATIONS[route.handler.__name__].role):
        raise Refusal(Code.FORBIDDEN, f"This needs a key whose role is at least {role}. Yours is {key.role}.")
    return key


async def serve_research(node: Node, route: Route, key: ApiKey, request: Request) -> Response:
    gate, operation = node.gate, OPERATIONS[route.handler.__name__]
    fields = await asyncio.to_thread(read_fields, request, route.fields)
    study_id = request.path_params.get("study_id", "")
    desk = Desk(
        gate.store, gate.journal, lambda: gate.secrets, gate.origin, gate.clock(), key.workspace, study_id
    )
    if operation.effect is Effect.ANALYSE:
        await gate.store.read(lambda tx: named_study(tx, desk), long=True)
        reply = await node.analyst.perform(operation, desk, fields)
    else:
        transact = gate.store.write if operation.effect is Effect.WRITE else gate.store.read
        reply = await transact(partial(operation.perform, desk, fields), long=True)
    if operation is erase_actor:
        await node.housekeeper.purge(only_if_small=True)
    return Response(route.status, reply, route.media_type.encode(), (PAGE_POLICY,))
