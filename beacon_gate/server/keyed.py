"""The path of every request with an API key: admitting it, and performing its operation."""

from collections.abc import Callable, Mapping
from functools import partial
from inspect import iscoroutinefunction
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from pydantic import BaseModel

from beacon_gate.identity.api_keys import ApiKey, Role, find_api_key, reaches
from beacon_gate.identity.audit_trail import Author
from beacon_gate.operation import Context, Effect, Operation
from beacon_gate.protocol.encoding import b64url
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.protocol.signature import Message
from beacon_gate.research.operations import RESEARCH, named_study
from beacon_gate.research.steps import StepwiseOperation
from beacon_gate.server.exchange import PAGE_POLICY, Request, Response, bearer_token
from beacon_gate.server.node import Node
from beacon_gate.server.rate_limits import client_address
from beacon_gate.server.routing import Access, Route
from beacon_gate.store.interface import Tx
from beacon_gate.store.threads import Threads

P = ParamSpec("P")
T = TypeVar("T")

_STEPWISE = Threads(2, "steps")


async def admit_key(node: Node, route: Route, message: Message) -> ApiKey:
    """Needs no body, so that a large one is read only from someone who may send it."""
    secret = bearer_token(message) or b""
    key = await node.gate.store.read(lambda tx: find_api_key(tx, secret))
    rate = node.trace_rate if route.takes_traces else node.key_rate
    rate.admit(key.key_id, node.gate.clock())
    require_role(key, route.role)
    return key


def require_role(key: ApiKey, role: Role) -> None:
    if not reaches(key.role, role):
        raise Refusal(Code.FORBIDDEN, f"This needs a key whose role is at least {role}. Yours is {key.role}.")


def keyed_routes(operations: Mapping[str, Operation]) -> list[Route]:
    """In order of path, which puts `/runs/all` before `/runs/{runId}`."""
    return list(map(_route, sorted(operations.values(), key=lambda each: (each.path, each.method != "GET"))))


def _route(operation: Operation) -> Route:
    """Whatever an operation and a route both have, they call by one name."""
    shared = {name: value for name, value in vars(operation).items() if name in Route.__annotations__}
    return Route(access=Access.API_KEY, handler=operation, **shared)


class Caller(NamedTuple):
    """An admitted request, which gives each of its transactions a Context. `params` are the path's."""

    node: Node
    key: ApiKey
    request: Request
    params: Mapping[str, str]
    cannot_poll: bool = False

    async def perform(self, operation: Operation, fields: BaseModel) -> Response:
        """Routes, MCP tools and the dashboard all come this way."""
        if operation.before:
            await operation.before(self.node.gate.store, self._context)
        if iscoroutinefunction(operation.function):
            result = await operation.apply(self, self._path_id, fields)
            if isinstance(result, Response):
                return result
            status, body = operation.answer(result)
        elif isinstance(operation, StepwiseOperation):
            steps = partial(operation.perform_blocking, self.node.gate.store, self._context, fields)
            status, body = operation.status, await _STEPWISE.run(steps)
        elif operation.effect is Effect.ANALYSE:
            ctx = await self.read(_with_known_study)
            status, body = operation.status, await self.node.analyst.perform(operation, ctx, fields)
        else:
            transact = self.write if operation.effect is Effect.WRITE else self.read
            status, body = await transact(operation.perform, fields)
        if operation.erases:
            await self.node.housekeeper.purge(only_if_small=True)
        headers = (PAGE_POLICY,) if operation.api is RESEARCH else ()  # A study's report is a page.
        return Response(status, body, operation.media_type.encode(), headers)

    async def read(self, work: Callable[Concatenate[Context, P], T], *args: P.args, **kw: P.kwargs) -> T:
        return await self.node.gate.store.read(lambda tx: work(self._context(tx), *args, **kw), long=True)

    async def write(self, work: Callable[Concatenate[Context, P], T], *args: P.args, **kw: P.kwargs) -> T:
        return await self.node.gate.store.write(lambda tx: work(self._context(tx), *args, **kw), long=True)

    @property
    def _path_id(self) -> str:
        return next(iter(self.params.values()), "")

    def _context(self, tx: Tx) -> Context:
        gate, key = self.node.gate, self.key
        # The hash is keyed for each workspace, since a plain one of an address is undone by trying them all.
        hashed = gate.secrets.keyed_hash(f"audit {key.workspace}", client_address(self.request.scope))
        return Context(
            *(tx, gate.store, gate.journal, lambda: gate.secrets, gate.clock(), key.workspace, gate.origin),
            path_id=self._path_id,
            role=key.role,
            author=Author(key.key_id, b64url(hashed[:16])),
            has_gates_models=self.node.settings.gives_models_to(key.workspace),
        )


def _with_known_study(ctx: Context) -> Context:
    """No process is started for a study that does not exist, or is another workspace's."""
    if ctx.path_id:
        named_study(ctx)
    return ctx
