"""The harness as a service, over HTTP and MCP. An MCP tool is one of these routes under another name."""

from beacon_gate.server.control import access, cases, fleet, subscriptions, tools, traces

CONTROL_ROUTES = (
    *traces.ROUTES,
    *fleet.ROUTES,
    *cases.ROUTES,
    *subscriptions.ROUTES,
    *access.ROUTES,
    *tools.ROUTES,
)
