"""The log of requests."""

import asyncio
import logging
import sys
import time
from contextlib import suppress

_log = logging.getLogger(__name__)


class RequestLog:
    """A line for each request, written together at the end of each turn of the event loop.

    Every field comes from the Gate's own vocabulary. Nothing that a client chose is logged, so a line can
    hold no secret, needs no escaping, and outlives no actor's deletion.
    """

    _ATOMIC_LINES = 16  # Fewer than PIPE_BUF bytes, so that lines of several workers do not interleave.

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._quiet_until = 0.0

    def add(self, request_id: str, method: str, route: str, status: int, code: str, seconds: float) -> None:
        if not _log.isEnabledFor(logging.INFO):
            return
        if not self._lines:
            asyncio.get_running_loop().call_soon(self.flush)
        self._lines.append(
            f'{{"time": {time.time():.3f}, "level": "info", "message": "request", '
            f'"request_id": "{request_id}", "method": "{method}", "route": "{route}", '
            f'"status": {status}, "code": "{code}", "ms": {seconds * 1000:.1f}}}\n'
        )

    def outage(self, reason: str) -> None:
        """Say why requests are getting 503, at most once a second."""
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + 1
            _log.warning("The store is unavailable. %s", reason)

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        with suppress(OSError):  # A log that cannot be written must not stop the Gate.
            for start in range(0, len(lines), self._ATOMIC_LINES):
                sys.stderr.write("".join(lines[start : start + self._ATOMIC_LINES]))
                sys.stderr.flush()
