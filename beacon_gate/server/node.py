"""What one server process holds beside the Gate. No other process needs any of it."""

from beacon_gate.ops.gate import open_gate, system_clock
from beacon_gate.protocol.instant import Clock
from beacon_gate.server.exchange import Response
from beacon_gate.server.logs import RequestLog
from beacon_gate.server.metrics import Metrics
from beacon_gate.server.rate_limits import RateLimit
from beacon_gate.server.readiness import Readiness
from beacon_gate.server.session_cache import SessionCache
from beacon_gate.settings import Settings
from beacon_gate.store.interface import unobserved
from beacon_gate.worker.analyst import Analyst
from beacon_gate.worker.housekeeping import Housekeeper


class Node:
    def __init__(
        self, settings: Settings, metrics: Metrics | None = None, clock: Clock = system_clock
    ) -> None:
        self.gate = gate = open_gate(settings, clock, metrics.count_commit if metrics else unobserved)
        self._metrics = metrics
        self.settings = settings
        self.sessions = SessionCache(gate.store)
        self.actor_rate = RateLimit(settings.actor_rate, "actor")
        self.key_rate = RateLimit(settings.actor_rate, "API key")
        self.address_rate = RateLimit(settings.anonymous_rate, "address")
        self.housekeeper = Housekeeper(gate)
        self.analyst = Analyst(settings)
        self.readiness = Readiness(gate)
        self.log = RequestLog()

    def record(self, request_id: str, method: str, route: str, response: Response, seconds: float) -> None:
        self.log.add(request_id, method, route, response.status, response.code, seconds)
        if self._metrics:
            self._metrics.count_request(method, route, response.status, response.code, seconds)
