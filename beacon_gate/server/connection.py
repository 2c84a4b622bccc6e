"""What only the connection can do: cut off a slow request or unending headers, and reply in one write."""

import asyncio
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from beacon_gate.protocol.limits import ARRIVAL_TIME, BODY_BYTES, HEADER_BYTES
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.server.exchange import Response, new_request_id, problem_response, too_large, unavailable

CONNECTION_LIMIT = 4096
OWN_CONNECTION = "beacon_gate.connection"
"""The key of a request's BoundedConnection in its scope. Another ASGI server gives none."""

# A guard for memory. The exact limits are the application's, once the headers have ended.
_UNPARSED_LIMIT = 2 * (HEADER_BYTES + BODY_BYTES)


class BoundedConnection(HttpToolsProtocol):
    def __init__(self, *args: Any, origin: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._origin = origin
        self._arriving = False
        self._refused = False
        self._bytes_outside_body = 0
        self._arrival_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._arrival_timer = self.loop.call_later(ARRIVAL_TIME, self._time_out)
        if len(self.connections) > CONNECTION_LIMIT:
            self._refuse(unavailable())

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._refused:
            return
        self._arriving = True
        self._bytes_outside_body += len(data)
        self._parse(data)
        if not self._arriving or self.transport.is_closing():
            return
        if self._arrival_timer is None:
            self._arrival_timer = self.loop.call_later(ARRIVAL_TIME, self._time_out)
        if self._bytes_outside_body > _UNPARSED_LIMIT:
            self._refuse(too_large())

    def on_message_begin(self) -> None:
        self._arriving = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._bytes_outside_body -= len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        self._arriving = False
        self._bytes_outside_body = 0
        self._stop_timer()
        super().on_message_complete()

    def send_whole(self, response: Response, request_id: str) -> bool:
        """Send a plain reply in one write, where ASGI takes two. Says whether it did."""
        cycle = self._answering
        is_plain = cycle.keep_alive and not response.headers and cycle.scope["method"] != "HEAD"
        if not is_plain or self._refused or self.flow.write_paused or self.transport.is_closing():
            return False
        cycle.response_started = cycle.response_complete = True
        head = _head(STATUS_LINE[response.status], cycle.default_headers + response.header_lines(request_id))
        self.transport.writelines((head, response.body))
        self.on_response_complete()
        return True

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._answering = cycle  # `self.cycle` may be a later request, that waits in the pipeline.
        cast(dict[str, Any], cycle.scope)[OWN_CONNECTION] = self
        super()._start_asgi_task(cycle, app)

    def _parse(self, data: bytes) -> None:
        """Decline any Upgrade, which Java's client and `curl --http2` offer, without losing the body.

        The parser stops at the end of such a request's head, so a new one reads it again without the offer.
        """
        self._unset_keepalive_if_required()
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                kept = [line for line in self.headers if line[0] != b"upgrade"]
                if len(kept) == len(self.headers):  # CONNECT
                    break
                version = self.parser.get_http_version().encode()
                start = b"%b %b HTTP/%b\r\n" % (self.parser.get_method(), self.url, version)
                data = _head(start, kept) + data[upgrade.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
            except httptools.HttpParserError:
                break
        return self.send_400_response("This is not an HTTP request that the Gate can read.")

    def _stop_timer(self) -> None:
        if self._arrival_timer is not None:
            self._arrival_timer.cancel()
            self._arrival_timer = None

    def _time_out(self) -> None:
        if self._arriving and not self._refused:
            self._refuse(Refusal(Code.REQUEST_TIMEOUT, f"Send the whole request within {ARRIVAL_TIME} s."))
        self.transport.close()

    def _refuse(self, refusal: Refusal) -> None:
        """Answer, then discard what still arrives: closing at once could reset the answer unread."""
        self._refused = True
        cycle = self.cycle
        answered = cycle is not None and cycle.scope is self.scope and cycle.response_started
        if cycle is not None:
            cycle.disconnected = True
            cycle.message_event.set()
        if not answered:
            response = problem_response(refusal, self._origin)
            lines = [*response.header_lines(new_request_id()), (b"connection", b"close")]
            self.transport.write(_head(STATUS_LINE[response.status], lines) + response.body)
        self.transport.write_eof()


def _head(start_line: bytes, headers: list[tuple[bytes, bytes]]) -> bytes:
    return start_line + b"\r\n".join([*map(b": ".join, headers), b"\r\n"])
