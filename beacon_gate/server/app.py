"""Putting the routes, the node and its housekeeping together as one ASGI application."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, cast

from starlette import routing
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from beacon_gate.server.endpoint import Endpoint
from beacon_gate.server.guide import guide_routes
from beacon_gate.server.node import Node
from beacon_gate.server.routes import API_ROUTES
from beacon_gate.server.routing import Route, by_path
from beacon_gate.server.web.routes import PAGE_ROUTES
from beacon_gate.settings import Settings, load_settings


def create_app(settings: Settings | None = None) -> ASGIApp:
    """Open the Gate that `settings`, or else the environment, describes.

    Set `public_url` unless you serve at http://127.0.0.1:8000, and run the application's lifespan.
    """
    return node_app(Node(settings or load_settings()))


def node_app(node: Node) -> ASGIApp:
    endpoints = {
        path: Endpoint(node, path, routes) for path, routes in by_path((*API_ROUTES, *PAGE_ROUTES)).items()
    }
    described: Sequence[Route] = API_ROUTES
    if node.settings.range:
        from beacon_gate.server.trap_range import RANGE_ROUTES
        from beacon_gate.server.trap_range.endpoint import RangeEndpoint, stray_endpoints
        from beacon_gate.server.trap_range.mcp import McpEndpoint
        from beacon_gate.server.trap_range.shop import MCP_PATH

        endpoints |= {
            path: RangeEndpoint(node, path, routes) for path, routes in by_path(RANGE_ROUTES).items()
        }
        endpoints[MCP_PATH] = McpEndpoint(node)
        endpoints |= stray_endpoints(node, RANGE_ROUTES)
        described = (*API_ROUTES, *RANGE_ROUTES)
    for route in guide_routes(node.gate.origin, lambda: (*described, *_fleet_routes())):
        endpoints[route.path] = Endpoint(node, route.path, [route])

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        await node.housekeeper.purge_in_full()
        keepers = (node.housekeeper, node.log_upkeep, node.witness_upkeep, node.child_worker, node.tools)
        housekeeping = asyncio.gather(*(each.run() for each in keepers))
        try:
            yield
        finally:
            housekeeping.cancel()
            with suppress(asyncio.CancelledError):
                await housekeeping
            await node.tools.stop()
            await node.child_worker.stop()
            node.log.flush()
            node.gate.store.close()

    router = _Router(endpoints, default=_OtherPaths(node), lifespan=lifespan)
    if proxies := [str(network) for network in node.settings.trusted_proxies]:
        return cast(ASGIApp, ProxyHeadersMiddleware(cast(Any, router), proxies))
    return router


class _Router(routing.Router):
    """Looks a fixed path up, where Starlette would try each pattern in turn."""

    def __init__(self, endpoints: Mapping[str, Endpoint], **options: Any) -> None:
        routes = [routing.Route(path, endpoint) for path, endpoint in endpoints.items()]
        super().__init__(routes, redirect_slashes=False, **options)
        self._fixed = {path: endpoint for path, endpoint in endpoints.items() if "{" not in path}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._fixed.get(scope.get("path", ""), self.middleware_stack)(scope, receive, send)


class _OtherPaths:
    """The fleet and the dashboard, which are loaded when one is first asked for, and then unknown paths."""

    def __init__(self, node: Node) -> None:
        self._node, self._unknown = node, Endpoint(node, "unknown", ())
        self._fleet: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._fleet is None and scope["path"].startswith(("/api/", "/dashboard", "/runs/")):
            self._fleet = await asyncio.to_thread(self._load)
        await (self._fleet or self._unknown)(scope, receive, send)

    def _load(self) -> ASGIApp:
        from beacon_gate.server.dashboard import DASHBOARD_ROUTES
        from beacon_gate.server.dashboard.endpoint import DashboardEndpoint

        kinds = ((Endpoint, _fleet_routes()), (DashboardEndpoint, DASHBOARD_ROUTES))
        return routing.Router(
            [
                routing.Route(path, kind(self._node, path, own))
                for kind, routes in kinds
                for path, own in by_path(routes).items()
            ],
            redirect_slashes=False,
            default=self._unknown,
        )


def _fleet_routes() -> Sequence[Route]:
    from beacon_gate.server.fleet import FLEET_ROUTES

    return FLEET_ROUTES
