"""Measure what each further node adds on PostgreSQL, and the work that no number of nodes can share."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

from beacon_gate.ledger.log import extend_tree, has_queue, queue_leaf
from beacon_gate.ops.gate import open_gate
from beacon_gate.protocol.leaves import Leaves
from tests.benchmarks import contenders, measures
from tests.benchmarks.printing import print_table, progress, spread
from tests.support.load import new_runs, seed_actors, send_all
from tests.support.postgres import Postgres
from tests.support.processes import ServerProcess, eventually
from tests.support.wire import site_of

NODES = (1, 2, 3, 4)
ROUNDS = 3
WRITES = 6000
LEAVES = 20_000


def cpu_seconds(process_ids):
    ticks = 0
    for each in process_ids:
        user, system = Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split()[11:13]
        ticks += int(user) + int(system)
    return ticks / os.sysconf("SC_CLK_TCK")


def write_to_all(servers, actors, count):
    """Every node hears from every actor, as behind a proxy that takes turns. Returns the seconds."""
    shares = [(server.port, new_runs(actors, count // len(servers))) for server in servers]
    began = time.perf_counter()
    with ThreadPoolExecutor(len(servers)) as pool:
        sent = list(pool.map(lambda share: send_all(*share, measures.CONNECTIONS)[0], shares))
    assert {answer.status for answers in sent for answer in answers} == {201}
    return time.perf_counter() - began


def measure(postgres, count):
    """Writes a second, and for each write: the nodes' and PostgreSQL's microseconds, and bytes of its log."""
    with contenders.empty_store(postgres) as settings, ExitStack() as stack:
        servers = [stack.enter_context(ServerProcess(settings)) for _ in range(count)]
        site = stack.enter_context(site_of(servers[0]))
        actors = seed_actors(site, contenders.ACTORS)
        write_to_all(servers, actors, count * len(actors))
        ours = "SELECT pid FROM pg_stat_activity WHERE backend_type NOT LIKE 'autovacuum%'"
        backends = [pid for (pid,) in site.sql(ours)]

        def totals():
            eventually(lambda: not site.store.read_blocking(has_queue))
            [(logged,)] = site.sql("SELECT (pg_current_wal_lsn() - '0/0')::bigint")
            nodes = [server.process.pid for server in servers]
            return 1e6 * cpu_seconds(nodes), 1e6 * cpu_seconds(backends), logged

        before, seconds, after = totals(), write_to_all(servers, actors, WRITES), totals()
    return WRITES / seconds, *((late - early) / WRITES for early, late in zip(before, after, strict=True))


def leaves_per_second(postgres):
    """One process at a time adds to the log's tree, under a lock."""

    def queue(tx):
        for number in range(LEAVES):
            queue_leaf(tx, Leaves("default", str(number), "load").creation(os.urandom(32).hex()))

    with contenders.empty_store(postgres) as settings, closing(open_gate(settings).store) as store:
        store.write_blocking(queue)
        began = time.perf_counter()
        while store.write_blocking(extend_tree):
            pass
        return LEAVES / (time.perf_counter() - began)


def main():
    with Postgres() as postgres:
        results = {count: [] for count in NODES}
        for number in range(1, ROUNDS + 1):
            progress(f"round {number}")
            for count in NODES:
                results[count].append(measure(postgres, count))
        leaves = [leaves_per_second(postgres) for _ in range(ROUNDS)]
    rows = []
    for count, rounds in results.items():
        rates, *costs = zip(*rounds, strict=True)
        gains = [rate / alone for rate, (alone, *_) in zip(rates, results[1], strict=True)]
        rows.append(
            (str(count), f"{median(rates):,.0f}", spread(gains, ".2f"), *(f"{median(c):,.0f}" for c in costs))
        )
    print_table(
        ("nodes", "writes a second", "against one node", "nodes' µs", "PostgreSQL's µs", "WAL bytes"), rows
    )
    print(f"Entries added to the log's tree a second: {spread(leaves, ',.0f')}")


if __name__ == "__main__":
    main()
