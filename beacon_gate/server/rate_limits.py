"""Requests a minute, counted in this process."""

import ipaddress
import math
import threading
from collections import OrderedDict
from collections.abc import Callable

from starlette.types import Scope

from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.refusals import Code, Refusal

TRACKED_LIMIT = 100_000
_MINUTE_MS = 60_000


class RateLimit:
    """A bucket for each name holds one minute's requests and refills evenly."""

    def __init__(self, per_minute: int, subject: str) -> None:
        self._per_minute = per_minute
        self._subject = subject
        # The time at which each bucket is full again, in units of 1/per_minute ms so that it stays exact.
        self._full_at: OrderedDict[str, int] = OrderedDict()
        self._lock = threading.Lock()

    def check(self, name: str, now: Instant) -> None:
        owed = self._full_at.get(name, 0) - now.ms * self._per_minute
        excess = owed - (self._per_minute - 1) * _MINUTE_MS
        if excess > 0:
            detail = (
                f"The limit is {self._per_minute} a minute for each {self._subject}. Wait for Retry-After."
            )
            wait_ms = min(excess / self._per_minute, _MINUTE_MS)  # The clock may have been set back.
            raise Refusal(Code.RATE_LIMITED, detail, retry_after=math.ceil(wait_ms / 1000))

    def charge(self, name: str, now: Instant) -> None:
        with self._lock:
            self._full_at[name] = max(self._full_at.get(name, 0), now.ms * self._per_minute) + _MINUTE_MS
            self._full_at.move_to_end(name)
            if len(self._full_at) > TRACKED_LIMIT:
                self._full_at.popitem(last=False)

    def admit(self, name: str, now: Instant) -> None:
        self.check(name, now)
        self.charge(name, now)

    def forget(self, is_erased: Callable[[str], bool]) -> None:
        with self._lock:
            for name in list(filter(is_erased, self._full_at)):
                del self._full_at[name]


def client_address(scope: Scope) -> str:
    return address_group(scope["client"][0]) if scope.get("client") else ""


def address_group(address: str) -> str:
    """One subscriber holds a whole IPv6 /64, so its addresses count as one."""
    if ":" not in address:
        return address
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
