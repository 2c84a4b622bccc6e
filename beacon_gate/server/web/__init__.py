"""The pages that anyone may open. They are rendered here, and their scripts are in `static/`."""

from beacon_gate.server.web import assets, join, verify

PAGE_ROUTES = (*assets.ROUTES, *join.ROUTES, *verify.ROUTES)
