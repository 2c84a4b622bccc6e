"""Measure the Gate beside its baselines, and print the tables of docs/contributing/performance.md."""

import argparse
import os
import resource
from contextlib import ExitStack
from functools import partial
from statistics import median

from tests.benchmarks import contenders, measures
from tests.benchmarks.printing import print_table, progress, spread
from tests.support.postgres import Postgres

STORED_RUNS = 100_000


def measure_writes(servers, rounds, requests):
    """Each round starts every server afresh."""
    results = []
    for number in range(1, rounds + 1):
        with ExitStack() as stack:
            running = {name: stack.enter_context(start()) for name, start in servers.items()}
            results.append(measures.writes(running, requests))
        progress(
            f"round {number}: "
            + "; ".join(f"{name} {each.per_second:.0f}" for name, each in results[-1].items())
        )
    return {name: [result[name] for result in results] for name in servers}


def report_writes(results):
    def column(name, measure):
        return [getattr(result, measure) for result in results[name]]

    print_table(
        ("server", "writes a second", "p99 ms, 32 connections", "median ms, lone client"),
        (
            (
                name,
                spread(column(name, "per_second"), ",.0f"),
                f"{median(column(name, 'p99_ms')):.1f}",
                f"{median(column(name, 'lone_median_ms')):.2f}",
            )
            for name in results
        ),
    )
    for title, measure, ours, theirs, target in [
        ("writes, against stock", "per_second", "Gate", "stock", 3.5),
        ("writes, against Node", "per_second", "Gate", "Node", 2),
        ("writes, against the ceiling", "per_second", "Gate", "ceiling", 0.3),
        ("writes with 100,000 runs stored, against an empty store", "per_second", "Gate, full", "Gate", 0.8),
        ("writes beside an idle worker, against none", "per_second", "Gate, idle worker", "Gate", 0.95),
        ("writes on PostgreSQL, against stock", "per_second", "Gate, PostgreSQL", "stock", 1),
        ("p99, against stock", "p99_ms", "Gate", "stock", 1),
        ("lone client's median, against stock", "lone_median_ms", "Gate", "stock", 1),
    ]:
        ratios = [a / b for a, b in zip(column(ours, measure), column(theirs, measure), strict=True)]
        higher_is_better = measure == "per_second"
        met = median(ratios) >= target if higher_is_better else median(ratios) <= target
        yield title, spread(ratios, ".2f"), f"at {'least' if higher_is_better else 'most'} {target}", met


def measure_under_pressure(postgres):
    for name, database in (("SQLite", None), ("PostgreSQL", postgres)):
        progress(f"whole studies and overload, {name}")
        with contenders.empty_gate(database) as (server, _):
            studies = measures.studies_per_second(server, 600)
        for title, reconnecting in ((name, False), (f"{name}, reconnecting", True)):
            with contenders.empty_gate(database) as (server, actors):
                yield title, studies, measures.overload(server, actors, reconnecting=reconnecting)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--requests", type=int, default=8000, help="measured for each server in each round")
    options = parser.parse_args()
    os.sched_setaffinity(0, {contenders.LOAD_CORE})
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    with (
        Postgres(launcher=contenders.pinned(contenders.DATABASE_CORE)) as postgres,
        contenders.empty_store() as full,
    ):
        progress(f"storing {STORED_RUNS:,} runs")
        with contenders.gate(full) as (server, actors):
            memory = measures.memory_while_filling(server, actors, STORED_RUNS)
        contenders.sweep_nonces(full)
        servers = {
            "stock": partial(contenders.baseline, "stock"),
            "Node": partial(contenders.baseline, "node"),
            "ceiling": partial(contenders.baseline, "ceiling"),
            "Gate": contenders.empty_gate,
            "Gate, idle worker": contenders.gate_with_idle_worker,
            "Gate, full": partial(contenders.gate, full, actors),
            "Gate, PostgreSQL": partial(contenders.empty_gate, postgres),
        }
        results = measure_writes(servers, options.rounds, options.requests)
        pressure = list(measure_under_pressure(postgres))
    helps, bare = measures.start_up_ms()

    growth = max(flood.memory_mb[1] / flood.memory_mb[0] for *_, flood in pressure)
    halfway, last = memory[len(memory) // 2 - 1], memory[-1]
    targets = [
        *report_writes(results),
        *(
            (f"served in an overload, against the normal rate, {name}", f"{x:.0%}", "at least 70%", x >= 0.7)
            for name, _, flood in pressure
            for x in [flood.served_per_second / flood.normal_per_second]
        ),
        ("memory after 100,000 requests, MB", f"{last:.0f}", "under 150", last < 150),
        ("the same, against after 50,000", f"{last / halfway:.2f}", "at most 1.05", last <= 1.05 * halfway),
        ("memory late in an overload, against early", f"{growth:.2f}", "at most 1.05", growth <= 1.05),
        (
            "`--help`, against a bare Python",
            f"{helps / bare:.1f} ({helps:.0f} ms)",
            "at most 10",
            helps <= 10 * bare,
        ),
    ]
    print_table(
        ("measure", "result", "target", ""), ((*row, "met" if met else "**missed**") for *row, met in targets)
    )
    print_table(
        (
            "store",
            "whole studies a second",
            "writes a second, normally",
            "overload: served, refused a second",
            "503's median, p99 ms",
            "MB at 3 s, 10 s",
        ),
        (
            (
                name,
                f"{studies:,.0f}",
                f"{flood.normal_per_second:,.0f}",
                f"{flood.served_per_second:,.0f}, {flood.refused_per_second:,.0f}",
                f"{flood.refusal_median_ms:,.0f}, {flood.refusal_p99_ms:,.0f}",
                "{:.0f}, {:.0f}".format(*flood.memory_mb),
            )
            for name, studies, flood in pressure
        ),
    )


if __name__ == "__main__":
    main()
