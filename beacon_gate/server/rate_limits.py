"""Requests a minute, counted in this process."""

import asyncio
import ipaddress
import math
import threading
from collections import OrderedDict
from collections.abc import Callable

from starlette.types import Scope

from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.limits import CLOCK_ALLOWANCE
from beacon_gate.protocol.refusals import Code, Refusal

TRACKED_LIMIT = 100_000
QUICK_REFUSALS = 3000
"""A minute, for want of room in the queue. Each further one waits for REFUSAL_DELAY seconds."""
REFUSAL_DELAY = 2
_MINUTE_MS = 60_000
_UNUSED = (0, 0)


class RateLimit:
    """A bucket for each name holds one minute's requests and refills evenly.

    One that was last charged in the future, before the clock was set back, is full again.
    """

    def __init__(self, per_minute: int, subject: str) -> None:
        self._per_minute = per_minute
        self._subject = subject
        # When each is full again, in units of 1/per_minute ms to stay exact, and when it was last charged.
        self._buckets: OrderedDict[str, tuple[int, int]] = OrderedDict()
        self._lock = threading.Lock()

    def check(self, name: str, now: Instant) -> None:
        full_at, charged_ms = self._buckets.get(name, _UNUSED)
        if charged_ms > now.ms + 1000 * CLOCK_ALLOWANCE:
            with self._lock:
                self._buckets.pop(name, None)
            return
        owed = full_at - now.ms * self._per_minute
        excess = owed - (self._per_minute - 1) * _MINUTE_MS
        if excess > 0:
            detail = (
                f"The limit is {self._per_minute} a minute for each {self._subject}. Wait for Retry-After."
            )
            wait_ms = min(excess / self._per_minute, _MINUTE_MS)
            raise Refusal(Code.RATE_LIMITED, detail, retry_after=math.ceil(wait_ms / 1000))

    def charge(self, name: str, now: Instant) -> None:
        with self._lock:
            full_at, _ = self._buckets.get(name, _UNUSED)
            self._buckets[name] = max(full_at, now.ms * self._per_minute) + _MINUTE_MS, now.ms
            self._buckets.move_to_end(name)
            if len(self._buckets) > TRACKED_LIMIT:
                self._buckets.popitem(last=False)

    def admit(self, name: str, now: Instant) -> None:
        self.check(name, now)
        self.charge(name, now)

    def forget(self, is_erased: Callable[[str], bool]) -> None:
        with self._lock:
            for name in list(filter(is_erased, self._buckets)):
                del self._buckets[name]


class OverloadPace:
    """Refusing takes time too. Clients that retry at once would take all of it, unless they had to wait."""

    def __init__(self) -> None:
        self._quick = RateLimit(QUICK_REFUSALS, "process")

    async def before_refusing(self, now: Instant) -> None:
        try:
            self._quick.admit("", now)
        except Refusal:
            await asyncio.sleep(REFUSAL_DELAY)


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
