"""The Gate as an ASGI application, for those who run their own server instead of `beacon-gate serve`."""

from beacon_gate.server.app import create_app
from beacon_gate.settings import Settings

__all__ = ["Settings", "create_app"]
