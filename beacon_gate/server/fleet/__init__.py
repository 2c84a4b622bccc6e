"""The fleet over HTTP and MCP. Most of its operations are in `beacon_gate.fleet`.

Those here wait for something outside the store: a name server, a provider, a worker or a thread.
"""

from beacon_gate.fleet import keys, promotion  # noqa: F401 (importing a module declares its operations)
from beacon_gate.fleet.api import FLEET
from beacon_gate.server.fleet import (  # noqa: F401
    agents,
    deletions,
    regression_runs,
    subscriptions,
    tools,
    traces,
)
from beacon_gate.server.keyed import keyed_routes

FLEET_ROUTES = (*keyed_routes(FLEET.operations), subscriptions.connect_copilot)
