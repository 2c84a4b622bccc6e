"""Putting the routes, the node and its housekeeping together as one ASGI application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, cast

from starlette import routing
from starlette.types import ASGIApp
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from beacon_gate.server.endpoint import Endpoint
from beacon_gate.server.guide import guide_routes
from beacon_gate.server.node import Node
from beacon_gate.server.routes import API_ROUTES
from beacon_gate.settings import Settings, load_settings


def create_app(settings: Settings | None = None) -> ASGIApp:
    """Open the Gate that `settings`, or else the environment, describes.

    Set `public_url` unless you serve at http://127.0.0.1:8000, and run the application's lifespan.
    """
    return node_app(Node(settings or load_settings()))


def node_app(node: Node) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        await node.housekeeper.purge_in_full()
        housekeeping = asyncio.gather(node.housekeeper.run(), node.logkeeper.run())
        try:
            yield
        finally:
            housekeeping.cancel()
            with suppress(asyncio.CancelledError):
                await housekeeping
            node.log.flush()
            node.gate.store.close()

    routes = (*API_ROUTES, *guide_routes(node.gate.origin))
    router = routing.Router(
        [
            routing.Route(path, Endpoint(node, path, (route for route in routes if route.path == path)))
            for path in dict.fromkeys(route.path for route in routes)
        ],
        redirect_slashes=False,
        default=Endpoint(node, "unknown", ()),
        lifespan=lifespan,
    )
    if proxies := [str(network) for network in node.settings.trusted_proxies]:
        return cast(ASGIApp, ProxyHeadersMiddleware(cast(Any, router), proxies))
    return router
