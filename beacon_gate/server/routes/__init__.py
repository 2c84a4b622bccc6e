"""Every route of the Gate. A handler calls one operation and renders its result."""

from beacon_gate.server.routes import actors, enrollment, public, runs

API_ROUTES = (*runs.ROUTES, *enrollment.ROUTES, *actors.ROUTES, *public.ROUTES)
