"""What is measured. Any reply but the expected one stops the benchmark."""

import json
import os
import signal
import statistics
import subprocess
import sys
import time
from collections import Counter, defaultdict
from functools import cache
from typing import NamedTuple

from beacon_gate.tasks.records import solve
from tests.support.load import RECONNECT, drive, encode, new_runs, send_all, signed
from tests.support.processes import COMMAND
from tests.support.wire import NEW_RUN, RUNS, WireActor, compact, site_of

CONNECTIONS = 32
SLICE = 1000


class Writes(NamedTuple):
    per_second: float
    p99_ms: float
    lone_median_ms: float


def percentile_ms(answers, percent):
    return 1000 * statistics.quantiles((answer.seconds for answer in answers), n=100)[percent - 1]


def create_runs(server, actors, count, connections=CONNECTIONS):
    answers, seconds = send_all(server.port, new_runs(actors, count), connections)
    assert Counter(answer.status for answer in answers) == {201: count}
    return answers, seconds


def writes(running, count):
    """The servers take turns, a slice at a time, so that a slow spell of the machine falls on all alike."""
    for server, actors in running.values():
        forged = new_runs(actors, 1)[0].replace(b"idempotency-key: ", b"idempotency-key: x")
        assert send_all(server.port, [forged], 1)[0][0].status != 201, "This server checks no signature."
        create_runs(server, actors, 2 * len(actors))
        os.killpg(server.process.pid, signal.SIGSTOP)  # No housekeeping or worker may run in another's turn.
    together, alone, seconds = defaultdict(list), defaultdict(list), Counter()
    for _ in range(count // SLICE):
        for name, (server, actors) in running.items():
            os.killpg(server.process.pid, signal.SIGCONT)
            answers, took = create_runs(server, actors, SLICE)
            together[name] += answers
            seconds[name] += took
            alone[name] += create_runs(server, actors, SLICE // 20, connections=1)[0]
            os.killpg(server.process.pid, signal.SIGSTOP)
    return {
        name: Writes(
            len(together[name]) / seconds[name],
            percentile_ms(together[name], 99),
            percentile_ms(alone[name], 50),
        )
        for name in running
    }


def memory_while_filling(server, actors, total, steps=10):
    readings = []
    for _ in range(steps):
        create_runs(server, actors, total // steps)
        readings.append(server.memory_mb())
    return readings


def studies_per_second(server, count):
    with site_of(server) as site:
        waiting = iter([(WireActor(site), site.invite("studies")) for _ in range(count)])

    def script():
        for actor, token in waiting:
            yield from _study(actor, token)

    return count / drive(server.port, [script() for _ in range(CONNECTIONS)])


def _study(actor, token):
    def exchange(request):
        answer = yield request
        assert answer.status < 300, answer
        return json.loads(answer.body)

    def enrollment(path, **fields):
        body = compact({"invitation_token": token, **fields})
        return exchange(
            encode("POST", f"/v1/gate/enrollments{path}", body, {"content-type": b"application/json"})
        )

    def post(path, **fields):
        return exchange(signed(actor, "POST", path, compact(fields)))

    def get(path):
        return exchange(signed(actor, "GET", path))

    challenge = yield from enrollment("/challenge", public_key=actor.jwk)
    session = yield from enrollment("", challenge_id=challenge["challenge_id"], proof=actor.jws(challenge))
    actor.token = session["access_token"]
    run = f"{RUNS}/{(yield from post(RUNS, **NEW_RUN))['run_id']}"
    yield from post(f"{run}/start")
    task = yield from get(f"{run}/task")
    yield from get(f"{run}/questions")
    prepared = yield from post(f"{run}/actions", action="mock_increment")
    action = f"/v1/gate/actions/{prepared['action_id']}"
    permit = yield from post(f"{action}/permit")
    yield from post(f"{action}/commit", permit_id=permit["permit_id"])
    yield from post(f"{run}/submit", **solve(task))
    assert (yield from get(f"{run}/assessment"))["assessment"]["task"]["correct"]


class Overload(NamedTuple):
    normal_per_second: float
    served_per_second: float
    refused_per_second: float
    refusal_median_ms: float
    refusal_p99_ms: float
    memory_mb: tuple[float, float]


def overload(server, actors, *, reconnecting, connections=4000, seconds=10):
    """Clients that ignore Retry-After: each sends a refused request again at once."""
    create_runs(server, actors, 2 * len(actors))
    normal = 8 * SLICE / create_runs(server, actors, 8 * SLICE)[1]
    requests, statuses, refusals, memory = iter(new_runs(actors, 50_000)), Counter(), [], {}
    began = cache(time.monotonic)

    def script():
        began()
        for request in requests:
            status = 503
            while status == 503:
                answer = yield request
                if (elapsed := time.monotonic() - began()) > seconds:
                    return
                if int(elapsed) not in memory:
                    memory[int(elapsed)] = server.memory_mb()
                statuses[status := answer.status] += 1
                if status == 503:
                    refusals.append(answer._replace(head=b"", body=b""))
                    if reconnecting:
                        yield RECONNECT

    drive(server.port, [script() for _ in range(connections)])
    assert statuses.keys() == {201, 503}
    readings = list(memory.values())
    return Overload(
        normal,
        statuses[201] / seconds,
        statuses[503] / seconds,
        percentile_ms(refusals, 50),
        percentile_ms(refusals, 99),
        (readings[len(readings) // 3], readings[-1]),
    )


def start_up_ms(rounds=15):
    def timed(*command):
        began = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return 1000 * (time.perf_counter() - began)

    pairs = [(timed(COMMAND, "--help"), timed(sys.executable, "-c", "pass")) for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*pairs, strict=True)]
