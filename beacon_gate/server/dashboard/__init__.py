"""The dashboard: one workspace's studies and fleet as pages, behind one password."""

from beacon_gate.server.dashboard import fleet, gates, providers, studies

DASHBOARD_ROUTES = (*fleet.ROUTES, *studies.ROUTES, *gates.ROUTES, *providers.ROUTES)
