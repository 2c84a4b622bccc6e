"""Measure how the range's leaderboard, digest and statistics grow with its sealed runs."""

import random
import time
import uuid
from contextlib import ExitStack, closing
from functools import partial
from statistics import median

from beacon_gate.ledger.log import has_queue
from beacon_gate.ops.gate import open_gate
from beacon_gate.protocol.instant import Instant
from beacon_gate.trap_range.runs import report_event
from beacon_gate.trap_range.sealing import seal_run
from beacon_gate.trap_range.steps import ToolCall
from beacon_gate.trap_range.tools import TOOLS
from beacon_gate.trap_range.visits import Visit, Visitor
from tests.benchmarks import contenders
from tests.benchmarks.printing import print_table, progress
from tests.support.postgres import Postgres
from tests.support.processes import eventually
from tests.support.shoppers import ERRAND, UNLIMITED_RANGE
from tests.support.wire import ok, site_of

SIZES = (10_000, 100_000)
PATHS = ("/api/leaderboard", "/api/digest", "/api/trapstats")
TARGET = 3
BATCH = 100
REQUESTS = 40


def fill(settings, runs):
    """Real seals, of runs that last from seconds to hours. Every other has a user agent of its own."""
    gate, rng = open_gate(settings), random.Random(runs)

    def add(tx):
        for _ in range(BATCH):
            run_id, now = str(uuid.uuid4()), gate.clock()
            agent = rng.choice([f"common/{rng.randrange(20)}", f"rare/{run_id}"])
            extras = [(tool, {}) for tool in rng.sample(sorted(TOOLS), 2)]
            for tool, args in (("sessionStarted", {}), *ERRAND, *extras):
                now = Instant(now.ms + int(2000 * 1800 ** rng.random()))
                visit = Visit(tx, Visitor(run_id), now, gate.keyring, gate.secrets, settings)
                report_event(visit, run_id, agent, ToolCall(tool, args))
            seal_run(visit, run_id)
        tx.execute("DELETE FROM range_writes")

    with closing(gate.store):
        for _ in range(runs // BATCH):
            gate.store.write_blocking(add)


def milliseconds(site, path):
    began = time.perf_counter()
    ok(site.http.get(path))
    return 1000 * (time.perf_counter() - began)


def measure(name, postgres):
    """The two servers take turns, so that the machine's drift falls on both."""
    with ExitStack() as stack:
        sites = []
        for size in SIZES:
            progress(f"{name}: sealing {size:,} runs")
            settings = stack.enter_context(contenders.empty_store(postgres)).model_copy(
                update=UNLIMITED_RANGE
            )
            fill(settings, size)
            server, _ = stack.enter_context(contenders.gate(settings, actors=[]))
            sites.append(site := stack.enter_context(site_of(server)))
            eventually(partial(is_idle, site), patience=600)
            board = ok(site.http.get("/api/leaderboard"))
            assert (board["totalSealed"], board["verifiedCount"]) == (size, 20)
        for path in PATHS:
            times = [[milliseconds(site, path) for site in sites] for _ in range(REQUESTS)]
            small, large = map(median, zip(*times, strict=True))
            met = "met" if large <= TARGET * small else "**missed**"
            yield f"`{path}`, {name}", f"{small:.1f}", f"{large:.1f}", f"{large / small:.2f}", met


def is_idle(site):
    return not site.store.read_blocking(has_queue)


def main():
    with Postgres() as postgres:
        rows = [*measure("SQLite", None), *measure("PostgreSQL", postgres)]
    print_table(("request", *(f"ms at {size:,}" for size in SIZES), "ratio", ""), rows)


if __name__ == "__main__":
    main()
