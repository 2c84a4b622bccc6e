"""What one server process holds beside the Gate. No other process needs any of it."""

from beacon_gate.ops.gate import Gate
from beacon_gate.server.exchange import Response
from beacon_gate.server.logs import RequestLog
from beacon_gate.server.rate_limits import RateLimit
from beacon_gate.server.session_cache import SessionCache
from beacon_gate.settings import Settings
from beacon_gate.worker.housekeeping import Housekeeper


class Node:
    def __init__(self, gate: Gate, settings: Settings) -> None:
        self.gate = gate
        self.settings = settings
        self.sessions = SessionCache(gate.store)
        self.actor_rate = RateLimit(settings.actor_rate, "actor")
        self.address_rate = RateLimit(settings.anonymous_rate, "address")
        self.housekeeper = Housekeeper(gate)
        self.log = RequestLog()

    def record(self, request_id: str, method: str, route: str, response: Response, seconds: float) -> None:
        self.log.add(request_id, method, route, response.status, response.code, seconds)
