"""The page on which a person takes part. It is the same for everyone: its script is the participant."""

from beacon_gate.protocol.fields import NoFields
from beacon_gate.protocol.links import JOIN_PATH
from beacon_gate.server.exchange import Request, Response
from beacon_gate.server.node import Node
from beacon_gate.server.routing import unsigned
from beacon_gate.server.web.pages import page


@unsigned("GET", JOIN_PATH)
async def read_join_page(node: Node, request: Request, _: NoFields) -> Response:
    return page(node, "join.html", origin=node.gate.origin)


ROUTES = (read_join_page,)
