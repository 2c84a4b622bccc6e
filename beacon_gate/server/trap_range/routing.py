"""A route of the range. Its handler is a function of a Visit, the path's parameters and its fields."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args, get_origin

from beacon_gate.protocol.refusals import Code
from beacon_gate.server.routing import Access, Route, annotations_of
from beacon_gate.trap_range.visits import ReadAfter, Visit

Params = dict[str, str]
Handler = Callable[[Visit, Params, Any], object]


@dataclass(frozen=True, slots=True)
class RangeRoute(Route):
    """`is_long` keeps a read that grows with a run, or with the runs, off the event loop.

    `is_for_a_model` adds a tool result's members to each refusal.
    """

    may_be_signed: bool = False
    is_long: bool = False
    is_for_a_model: bool = False


def range_route(
    method: str, path: str, *refusals: Code, status: int = 200, **options: Any
) -> Callable[[Handler], RangeRoute]:
    """A handler that writes may be annotated `Reply | ReadAfter[Reply]`."""

    def describe(handler: Handler) -> RangeRoute:
        fields, reply = annotations_of(handler)
        if any(get_origin(each) is ReadAfter for each in get_args(reply)):
            reply = get_args(reply)[0]
        return RangeRoute(method, path, Access.RANGE, status, refusals, handler, fields, reply, **options)

    return describe
