"""Measure how statistics, exports and audits grow with the runs, and what participants feel meanwhile."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from beacon_gate.identity.actors import create_actor
from beacon_gate.identity.invitations import create_invitation, spend_invitation
from beacon_gate.ledger.log import has_queue
from beacon_gate.ops.gate import open_gate
from beacon_gate.protocol.keys import PublicKey
from beacon_gate.settings import environment_without_settings
from beacon_gate.study.runs import create_run, served_task, start_run
from beacon_gate.study.sealing import submit_answers
from beacon_gate.tasks.records import solve
from tests.benchmarks import contenders, measures
from tests.benchmarks.printing import print_table, progress
from tests.support.load import seed_actors
from tests.support.postgres import Postgres
from tests.support.processes import COMMAND, environment_of, eventually
from tests.support.studies import Researcher
from tests.support.wire import site_of

SIZES = {"stats": (10, 10_000, 100_000), "export": (10, 10_000, 100_000), "verify": (10, 1000, 10_000)}
BATCH = 500
ROUNDS = 3

# A child's peak memory starts from its parent's, so the command gets a small parent.
MEASURED = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def fill(settings, study_id, runs):
    """One sealed run for each participant, which is the costliest way to have that many."""
    gate, rng = open_gate(settings), random.Random(runs)

    def add(size, tx):
        for _ in range(size):
            now = gate.clock()
            invitation = create_invitation(tx, study_id, rng.choice("ab"), now, life=60, key=None)
            spend_invitation(tx, invitation, now)
            actor = create_actor(tx, PublicKey(os.urandom(32)), invitation, now)
            run = start_run(
                tx, actor, create_run(tx, actor, "script", "study_all", now).id, gate.secrets, now
            )
            submission = solve(served_task(tx, run, now)[0])
            submission["answers"]["q1"] += rng.random() < 0.3
            submit_answers(tx, actor, run.id, submission, gate.keyring.signer(tx), gate.secrets, gate.clock())

    with closing(gate.store):
        for done in range(0, runs, BATCH):
            gate.store.write_blocking(partial(add, min(BATCH, runs - done)))


def command_cost(settings, *arguments):
    """Seconds, and the most memory in MB."""
    environment = {**environment_without_settings(), **environment_of(settings)}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", MEASURED, COMMAND, *map(str, arguments)]
        seconds, kibibytes = subprocess.check_output(command, env=environment, cwd=folder).split()
    return float(seconds), int(kibibytes) / 1024


def costs(site, settings, study, size):
    with tempfile.TemporaryDirectory() as folder:
        audit, trust = Path(folder, "audit"), Path(folder, "trust.json")
        commands = {
            "stats": ("--study", study.id, "--json"),
            "export": ("--study", study.id, "--out", "data"),
            "verify": (audit, "--trust", trust),
        }
        if size in SIZES["verify"]:
            command_cost(settings, "export", "--study", study.id, "--out", audit, "--verifiable")
            trust.write_text(json.dumps(site.trust()))
        for name in (name for name in commands if size in SIZES[name]):
            rounds = [command_cost(settings, name, *commands[name]) for _ in range(ROUNDS)]
            yield name, (min(seconds for seconds, _ in rounds), max(memory for _, memory in rounds))


def participants_meanwhile(server, actors, study):
    """A participant's p99 and longest wait in ms, while the server exports and afterwards."""

    def send():
        return measures.create_runs(server, actors, 100, connections=1)[0]

    with ThreadPoolExecutor() as pool:
        exporting, during = pool.submit(study.post, "/exports"), []
        while not exporting.done():
            during += send()
            time.sleep(0.1)
    assert exporting.result().is_success
    after = [answer for _ in range(len(during) // 100) for answer in send()]
    return [
        (measures.percentile_ms(each, 99), 1000 * max(answer.seconds for answer in each))
        for each in (during, after)
    ]


def measure(name, postgres):
    with (
        contenders.empty_store(postgres) as settings,
        contenders.gate(settings, actors=[]) as (server, _),
        site_of(server) as site,
    ):
        site.http.timeout = 900
        study, found, stored = Researcher(site).study(), {}, 0
        for size in sorted({size for sizes in SIZES.values() for size in sizes}):
            progress(f"{name}: {size:,} runs")
            fill(settings, study.id, size - stored)
            eventually(lambda: not site.store.read_blocking(has_queue), patience=600)
            found[stored := size] = dict(costs(site, settings, study, size))
        assert site.sql("SELECT COUNT(seal) FROM runs") == [(stored,)]
        return found, participants_meanwhile(server, seed_actors(site, 100), study)


def cost_row(store, command, found):
    (bare, _), (small, _), (large, memory) = (found[size][command] for size in SIZES[command])
    ratio, net_ratio = large / small, (large - bare) / (small - bare)
    met = (
        "met" if max(ratio, net_ratio) < (12 if command == "stats" else 15) and memory < 300 else "**missed**"
    )
    return (
        f"`{command}`, {store}",
        "{1:,} and {2:,}".format(*SIZES[command]),
        f"{small:.1f}, {large:.1f}",
        f"{ratio:.1f}",
        f"{net_ratio:.1f}",
        f"{memory:.0f}",
        met,
    )


def main():
    with Postgres() as postgres:
        results = {
            name: measure(name, database) for name, database in (("SQLite", None), ("PostgreSQL", postgres))
        }
    print_table(
        ("command", "runs", "seconds", "ratio", "without start-up", "MB", ""),
        (cost_row(store, command, found) for store, (found, _) in results.items() for command in SIZES),
    )
    print_table(
        ("store", "p99 and longest wait during an export, ms", "afterwards", "p99's ratio"),
        (
            (
                store,
                "{:.1f}, {:.0f}".format(*during),
                "{:.1f}, {:.0f}".format(*after),
                f"{during[0] / after[0]:.1f}",
            )
            for store, (_, (during, after)) in results.items()
        ),
    )


if __name__ == "__main__":
    main()
