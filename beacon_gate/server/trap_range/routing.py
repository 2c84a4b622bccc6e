"""A route of the range. Its handler is a function of a Visit, the path's parameters and its fields."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from beacon_gate.protocol.refusals import Code
from beacon_gate.server.routing import Access, Route, annotations_of
from beacon_gate.trap_range.visits import Visit

Params = dict[str, str]
Handler = Callable[[Visit, Params, Any], object]


@dataclass(frozen=True, slots=True)
class RangeRoute(Route):
    """`is_long` keeps a read of many runs off the event loop."""

    may_be_signed: bool = False
    is_long: bool = False


def range_route(
    method: str, path: str, *refusals: Code, status: int = 200, **options: Any
) -> Callable[[Handler], RangeRoute]:
    return lambda handler: RangeRoute(
        method, path, Access.RANGE, status, refusals, handler, *annotations_of(handler), **options
    )
