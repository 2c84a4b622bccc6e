"""A route is a handler and what the protocol says of it. Its annotations drive validation and OpenAPI."""

import inspect
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, get_type_hints

from pydantic import BaseModel

from beacon_gate.identity.actors import Actor
from beacon_gate.identity.api_keys import Role
from beacon_gate.ops.gate import Gate
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.limits import BODY_BYTES
from beacon_gate.protocol.refusals import Code
from beacon_gate.server.exchange import Request
from beacon_gate.server.node import Node
from beacon_gate.store.interface import Tx
from beacon_gate.study.tool_calls import Host


class Access(Enum):
    PROBE = auto()
    """Unsigned and outside the rate limit, so that a flood cannot make a healthy node look dead."""
    UNSIGNED = auto()
    RANGE = auto()
    """Unsigned, in the trap range's own dialect."""
    API_KEY = auto()
    SIGNED = auto()
    SIGNED_LONG_READ = auto()
    """Reads in its own snapshot once the nonce is spent, because its time grows with the actor's data."""
    SIGNED_ERASURE = auto()
    """Leaves no stored reply, and purges before it answers."""

    @cached_property
    def is_signed(self) -> bool:
        return self not in (Access.PROBE, Access.UNSIGNED, Access.RANGE, Access.API_KEY)


class Call(NamedTuple):
    """What a signed route's handler works with, inside the request's transaction."""

    tx: Tx
    actor: Actor
    params: dict[str, str]
    now: Instant
    gate: Gate
    host: Host


@dataclass(frozen=True, slots=True)
class Route:
    method: str
    path: str
    access: Access
    status: int
    refusals: tuple[Code, ...]
    handler: Callable[..., Any]
    fields: type[BaseModel]
    reply: Any
    media_type: str = "application/json"
    serves_revoked: bool = False
    check_shape: Callable[[Call, Any], None] | None = None
    body_bytes: int = BODY_BYTES
    finish: Callable[[Gate, bytes], bytes] | None = None
    """Adds to a reply what must not be stored with it."""
    role: Role = "owner"
    """The least that an API key needs."""
    takes_traces: bool = False
    """Traces come far more often than anything else, so they have a rate of their own."""
    other_status: tuple[int, str] | None = None
    """A second status of success, and what it means."""

    @property
    def path_names(self) -> list[str]:
        return re.findall(r"{(\w+)}", self.path)


R = TypeVar("R", bound=Route)
SignedHandler = Callable[[Call, Any], object]
UnsignedHandler = Callable[[Node, Request, Any], Awaitable[object]]


def signed(
    method: str,
    path: str,
    *refusals: Code,
    status: int = 200,
    access: Access = Access.SIGNED,
    serves_revoked: bool = False,
    check_shape: Callable[[Call, Any], None] | None = None,
    body_bytes: int = BODY_BYTES,
) -> Callable[[SignedHandler], Route]:
    """`refusals` are the handler's own. It may return one instead of raising it, to keep what it wrote.

    `check_shape` is for a body whose shape depends on the actor's study.
    """
    return lambda handler: Route(
        method,
        path,
        access,
        status,
        refusals,
        handler,
        *annotations_of(handler),
        serves_revoked=serves_revoked,
        check_shape=check_shape,
        body_bytes=body_bytes,
    )


def unsigned(
    method: str,
    path: str,
    *refusals: Code,
    status: int = 200,
    access: Access = Access.UNSIGNED,
    media_type: str = "application/json",
) -> Callable[[UnsignedHandler], Route]:
    """The handler returns what to send as JSON, or text of `media_type`, or a whole Response."""
    return lambda handler: Route(
        method, path, access, status, refusals, handler, *annotations_of(handler), media_type
    )


def by_path(routes: Sequence[R]) -> dict[str, list[R]]:
    return {route.path: [each for each in routes if each.path == route.path] for route in routes}


def annotations_of(handler: Callable[..., Any]) -> tuple[type[BaseModel], Any]:
    hints = get_type_hints(handler)
    *_, last_parameter = inspect.signature(handler).parameters
    return hints[last_parameter], hints["return"]
