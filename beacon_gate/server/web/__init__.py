"""The pages that anyone may open. They are rendered here, and their scripts are in `static/`."""

from beacon_gate.server.web import assets

PAGE_ROUTES = (*assets.ROUTES,)
