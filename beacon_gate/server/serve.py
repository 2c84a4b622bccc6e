"""Running the Gate under uvicorn."""

import logging
import logging.config
import resource
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from beacon_gate.ops.gate import open_gate
from beacon_gate.protocol.limits import ARRIVAL_TIME
from beacon_gate.protocol.origin import bracketed, parse_origin
from beacon_gate.server.app import create_app
from beacon_gate.server.connection import CONNECTION_LIMIT, BoundedConnection
from beacon_gate.server.logs import logging_config
from beacon_gate.settings import Settings, SettingsError

KEEP_ALIVE = 30

_log = logging.getLogger(__name__)


def serve(settings: Settings, host: str, port: int, workers: int) -> None:
    """Serve until SIGTERM or SIGINT, then finish the requests under way."""
    logging.config.dictConfig(logging_config())
    _allow_enough_files()
    with listen(host, port) as listener:
        address = f"http://{bracketed(host)}:{listener.getsockname()[1]}"
        origin = settings.public_url or _default_origin(address)
        settings = settings.model_copy(update={"public_url": origin})
        open_gate(settings).store.close()  # A fault in the settings or the store is told once, plainly.
        config = uvicorn_config(partial(create_app, settings), origin, workers)
        # uvicorn raises the signal again once it has shut down. That is a clean exit, not a death.
        signal.signal(signal.SIGTERM, lambda *_: None)
        fields = {"origin": origin, "listening": address, "workers": workers}
        _log.info("Serving. The protocol guide is at %s/", origin, extra={"fields": fields})
        if workers == 1:
            with suppress(KeyboardInterrupt):
                uvicorn.Server(config).run([listener])
        else:
            Multiprocess(config, [listener]).run()
        _log.info("Stopped.")


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=CONNECTION_LIMIT)
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]
        raise OSError(
            f"Cannot listen on {bracketed(host)}:{port}: {reason}. Choose another host or port."
        ) from None


def uvicorn_config(factory: Callable[[], ASGIApp], origin: str, workers: int = 1) -> uvicorn.Config:
    return uvicorn.Config(
        factory,
        factory=True,
        workers=workers,
        loop="uvloop",
        http=cast(Any, partial(BoundedConnection, origin=origin)),
        ws="none",
        lifespan="on",
        backlog=CONNECTION_LIMIT,
        proxy_headers=False,
        server_header=False,
        access_log=False,
        log_config=logging_config(),
        log_level="warning",
        timeout_keep_alive=KEEP_ALIVE,
        timeout_graceful_shutdown=ARRIVAL_TIME + 5,
    )


def _default_origin(address: str) -> str:
    try:
        return parse_origin(address)
    except ValueError:
        raise SettingsError(
            f"{address} is not a loopback address, so tokens would cross the network in the clear. "
            "Put a TLS proxy in front, and set BEACON_GATE_PUBLIC_URL to its https URL."
        ) from None


def _allow_enough_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * CONNECTION_LIMIT if hard == resource.RLIM_INFINITY else min(2 * CONNECTION_LIMIT, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
