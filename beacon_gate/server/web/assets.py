"""The site's stylesheet, scripts and icon."""

from functools import cache
from importlib.resources import files

from beacon_gate.protocol.fields import NoFields
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.server.exchange import Request, Response
from beacon_gate.server.node import Node
from beacon_gate.server.routing import Access, unsigned
from beacon_gate.server.web.pages import SITE_HEADERS

_MEDIA_TYPES = {
    "css": b"text/css; charset=utf-8",
    "js": b"text/javascript; charset=utf-8",
    "svg": b"image/svg+xml",
}


@unsigned("GET", "/static/{folder}/{name}", access=Access.PROBE)
async def read_asset(node: Node, request: Request, _: NoFields) -> Response:
    """Outside the rate limit, or a classroom behind one address would spend it on loading the page."""
    if asset := _assets().get((request.path_params["folder"], request.path_params["name"])):
        return asset
    raise Refusal(Code.NOT_FOUND, "There is no such file.")


@cache
def _assets() -> dict[tuple[str, str], Response]:
    return {
        (folder.name, file.name): Response(200, file.read_bytes(), media_type, SITE_HEADERS)
        for folder in (files("beacon_gate.server") / "static").iterdir()
        if folder.is_dir()
        for file in folder.iterdir()
        if (media_type := _MEDIA_TYPES.get(file.name.rpartition(".")[2]))
    }


ROUTES = (read_asset,)
