"""The dashboard: one workspace's studies and fleet as pages, behind one password."""

from beacon_gate.server.dashboard import (  # noqa: F401 (they declare views)
    agents,
    cases,
    deletions,
    fleet,
    invitations,
    people,
    providers,
    regressions,
    strays,
    studies,
    traces,
)
from beacon_gate.server.dashboard.routing import VIEWS
from beacon_gate.server.keyed import keyed_routes

DASHBOARD_ROUTES = keyed_routes(VIEWS.operations)
