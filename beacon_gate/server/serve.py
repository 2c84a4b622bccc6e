"""Running the Gate under uvicorn."""

import gc
import logging
import logging.config
import multiprocessing
import os
import resource
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from beacon_gate.errors import BeaconGateError
from beacon_gate.files import keep_descriptors_from_children
from beacon_gate.logs import logging_config
from beacon_gate.ops.gate import open_gate
from beacon_gate.protocol.limits import ARRIVAL_TIME
from beacon_gate.protocol.origin import bracketed, is_loopback, parse_origin
from beacon_gate.server.app import node_app
from beacon_gate.server.connection import CONNECTION_LIMIT, BoundedConnection
from beacon_gate.server.metrics import Metrics, metrics_listener, workers_registry
from beacon_gate.server.node import Node
from beacon_gate.settings import Settings, SettingsError

KEEP_ALIVE = 30

_log = logging.getLogger(__name__)


def serve(settings: Settings, host: str, port: int, workers: int, metrics_at: tuple[str, int] | None) -> None:
    """Serve until a signal stops it, then finish the requests under way."""
    logging.config.dictConfig(logging_config())
    if not settings.public_url and not is_loopback(host):
        raise SettingsError(
            f"{host} is not a loopback address, so tokens would cross the network in the clear. "
            "Put a TLS proxy in front, and set BEACON_GATE_PUBLIC_URL to its https URL."
        )
    _allow_enough_files()
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        address = f"http://{bracketed(host)}:{listener.getsockname()[1]}"
        origin = settings.public_url or parse_origin(address)
        settings = settings.model_copy(update={"public_url": origin})
        fields = {"origin": origin, "listening": address, "workers": workers}

        metrics = Metrics() if metrics_at else None
        if metrics and metrics_at:
            registry = metrics.registry if workers == 1 else stack.enter_context(workers_registry())
            fields["metrics"] = stack.enter_context(metrics_listener(registry, *metrics_at))

        if workers == 1:
            app = _served_app(settings, metrics)
            run = partial(uvicorn.Server(uvicorn_config(lambda: app, origin)).run, [listener])
        else:
            open_gate(settings).store.close()  # A fault in the settings or the store is told once, plainly.
            config = uvicorn_config(partial(_worker_app, settings, measured=bool(metrics)), origin, workers)
            run = partial(_supervise, config, listener)
        # uvicorn raises the signal again once it has shut down, and the command takes any as Ctrl-C.
        with suppress(KeyboardInterrupt):
            _log.info("Serving. The protocol guide is at %s/", origin, extra={"fields": fields})
            run()
    _log.info("Stopped.")


def _served_app(settings: Settings, metrics: Metrics | None, *, is_one_of_several: bool = False) -> ASGIApp:
    app = node_app(Node(settings, metrics, is_one_of_several=is_one_of_several))
    # What exists by now lives as long as the process, and a request leaves few cycles: collect less often.
    gc.freeze()
    gc.set_threshold(20_000)
    return app


class _Supervisor(Multiprocess):
    def init_processes(self) -> None:
        """They inherit the block, so a hangup cannot kill one that is still starting."""
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
        try:
            super().init_processes()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])


def _supervise(config: uvicorn.Config, listener: socket.socket) -> None:
    on_hangup = signal.getsignal(signal.SIGHUP)
    supervisor = _Supervisor(config, [listener])
    signal.signal(signal.SIGHUP, on_hangup)  # uvicorn's would start the workers again, even under `nohup`.
    supervisor.run()


def _worker_app(settings: Settings, *, measured: bool) -> ASGIApp:
    signal.signal(signal.SIGHUP, lambda *_: None)  # The parent gets it too, and stops this in good order.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    # The listener came by inheritance. A child that got it in turn would keep the port from the next server.
    keep_descriptors_from_children()
    try:
        return _served_app(settings, Metrics() if measured else None, is_one_of_several=True)
    except BeaconGateError as error:
        _log.error("A worker could not start, and will be started again. %s", error)
        sys.exit(1)


def _stop_with_parent() -> None:
    """An orphaned worker would keep the port from the next server."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=CONNECTION_LIMIT)
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]
        raise OSError(
            f"Cannot listen on {bracketed(host)}:{port}: {reason}. Choose another host or port."
        ) from None


def uvicorn_config(
    factory: Callable[[], ASGIApp], origin: str, workers: int = 1, *, is_embedded: bool = False
) -> uvicorn.Config:
    """An embedded server leaves its process's logging alone, and has no upkeep."""
    return uvicorn.Config(
        factory,
        factory=True,
        workers=workers,
        loop="uvloop",
        http=cast(Any, partial(BoundedConnection, origin=origin)),
        ws="none",
        lifespan="off" if is_embedded else "on",
        backlog=CONNECTION_LIMIT,
        proxy_headers=False,
        server_header=False,
        access_log=False,
        log_config=None if is_embedded else logging_config(),
        log_level="warning",
        timeout_keep_alive=KEEP_ALIVE,
        timeout_graceful_shutdown=ARRIVAL_TIME + 5,
    )


def _allow_enough_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * CONNECTION_LIMIT if hard == resource.RLIM_INFINITY else min(2 * CONNECTION_LIMIT, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
