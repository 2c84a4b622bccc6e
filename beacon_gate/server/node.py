"""What one server process holds beside the Gate. No other process needs any of it."""

import logging
from collections.abc import Collection

from beacon_gate.ops.gate import open_gate, system_clock
from beacon_gate.ops.witnessing.policy import adopt_policy
from beacon_gate.protocol.events import actor_hash
from beacon_gate.protocol.instant import Clock
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.server.exchange import Response, unavailable
from beacon_gate.server.logs import RequestLog
from beacon_gate.server.metrics import Metrics
from beacon_gate.server.rate_limits import OverloadPace, RateLimit
from beacon_gate.server.readiness import Readiness
from beacon_gate.server.session_cache import SessionCache
from beacon_gate.settings import Settings
from beacon_gate.store.interface import NewerSchema, Unavailable, unobserved
from beacon_gate.worker.analyst import Analyst
from beacon_gate.worker.child_worker import ChildWorker
from beacon_gate.worker.housekeeping import Housekeeper
from beacon_gate.worker.log_upkeep import LogUpkeep
from beacon_gate.worker.tool_gateway import ToolGateway
from beacon_gate.worker.witness_upkeep import WitnessUpkeep

FAILED_LOGINS = 10
"""A minute, at the dashboard."""

_OUTDATED = (
    "A newer Beacon Gate has migrated the store, so this server no longer writes to it. "
    "Try again once the operator has upgraded the server."
)
_UPGRADE_WAIT = 5

_log = logging.getLogger(__name__)


class Node:
    def __init__(
        self,
        settings: Settings,
        metrics: Metrics | None = None,
        clock: Clock = system_clock,
        *,
        is_embedded: bool = False,
        is_preview: bool = False,
        is_one_of_several: bool = False,
    ) -> None:
        self.gate = gate = open_gate(
            settings, clock, metrics.count_commit if metrics else unobserved, is_embedded=is_embedded
        )
        if not (settings.witness_policy or is_embedded):
            gate.store.write_blocking(lambda tx: adopt_policy(tx, None))
        self._metrics = metrics
        self.settings = settings
        self.is_preview = is_preview
        self.sessions = SessionCache(gate.store)
        self.actor_rate = RateLimit(settings.actor_rate, "actor")
        self.key_rate = RateLimit(settings.actor_rate, "API key")
        self.trace_rate = RateLimit(settings.trace_rate, "API key, of requests with traces")
        self.login_rate = RateLimit(FAILED_LOGINS, "address, of failed log-ins")
        self.address_rate = RateLimit(settings.anonymous_rate, "address")
        self.overload = OverloadPace()
        self.housekeeper = Housekeeper(gate, settings)
        self.log_upkeep = LogUpkeep(gate, self.forget)
        self.witness_upkeep = WitnessUpkeep(gate, metrics.measure_witnesses if metrics else None)
        self.tools = ToolGateway(gate, is_one_of_several=is_one_of_several)
        self.analyst = Analyst(settings)
        self.child_worker = ChildWorker(gate, settings)
        self.readiness = Readiness(gate, settings)
        self.log = RequestLog()

    def forget(self, actor_hashes: Collection[str]) -> None:
        """Drop what this process remembers of actors who were erased."""

        def is_erased(actor_id: str) -> bool:
            return actor_hash(actor_id) in actor_hashes

        if actor_hashes:
            self.sessions.forget(is_erased)
            self.actor_rate.forget(is_erased)

    def record(self, request_id: str, method: str, route: str, response: Response, seconds: float) -> None:
        self.log.add(request_id, method, route, response.status, response.code, seconds)
        if self._metrics:
            self._metrics.count_request(method, route, response.status, response.code, seconds)

    def as_refusal(self, error: Exception, request_id: str) -> Refusal:
        if isinstance(error, Refusal):
            return error
        if isinstance(error, Unavailable):
            self.log.outage(str(error))
            if isinstance(error, NewerSchema):
                return Refusal(Code.UNAVAILABLE, _OUTDATED, retry_after=_UPGRADE_WAIT)
            return unavailable()
        _log.error("A request failed.", exc_info=error, extra={"fields": {"request_id": request_id}})
        return Refusal(Code.INTERNAL_ERROR, f"Tell the operator the request ID {request_id}.")
