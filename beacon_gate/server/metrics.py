"""Prometheus metrics, on a listener of their own so that the public one never shows them."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Histogram, multiprocess, start_http_server

from beacon_gate.protocol.origin import bracketed

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_WRITES = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512)


class Metrics:
    """One process's measurements. Labels come from the Gate's own vocabulary, so their number is bounded."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._requests = Counter(
            "beacon_gate_requests",
            "Requests answered.",
            ("method", "route", "status", "code"),
            registry=self.registry,
        )
        self._latency = Histogram(
            "beacon_gate_request_duration_seconds",
            "From a request's headers to its reply.",
            ("method", "route"),
            buckets=_SECONDS,
            registry=self.registry,
        )
        self._batches = Histogram(
            "beacon_gate_commit_batch_size", "Writes in each commit.", buckets=_WRITES, registry=self.registry
        )

    def count_request(self, method: str, route: str, status: int, code: str, seconds: float) -> None:
        self._requests.labels(method, route, status, code).inc()
        self._latency.labels(method, route).observe(seconds)

    def count_commit(self, writes: int) -> None:
        self._batches.observe(writes)


@contextmanager
def workers_registry() -> Iterator[CollectorRegistry]:
    """The sum of the Metrics of every process that is started inside the block."""
    with tempfile.TemporaryDirectory(prefix="beacon-gate-metrics-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder  # The library's only switch, read at its import.
        registry = CollectorRegistry()
        multiprocess.MultiProcessCollector(registry, folder)  # type: ignore[no-untyped-call]
        yield registry


@contextmanager
def metrics_listener(registry: CollectorRegistry, host: str, port: int) -> Iterator[str]:
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise OSError(f"Cannot serve metrics on {bracketed(host)}:{port}: {error.strerror}.") from None
    try:
        yield f"http://{bracketed(host)}:{server.server_port}/metrics"
    finally:
        server.shutdown()
        server.server_close()
