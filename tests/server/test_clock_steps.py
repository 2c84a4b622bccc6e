"""The Gate's clock is set back, as when it was fast and is corrected."""

import csv
import json

import pytest

from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.refusals import Refusal
from beacon_gate.reporting.page import report_page
from beacon_gate.scoring.timing import Moment
from beacon_gate.server.dashboard.chain import read_chain_page
from beacon_gate.server.rate_limits import RateLimit
from tests.support.audits import audit, export
from tests.support.gates import only_on
from tests.support.studies import ITEMS_TASK, RIGHT, STUDIES, Researcher
from tests.support.tools import Task, tools_task
from tests.support.wire import RUNS, ok, outcome


def column(folder, table, *names):
    with (folder / f"{table}.csv").open(newline="") as file:
        return sorted(tuple(row[name] for name in names) for row in csv.DictReader(file))


@only_on("sqlite")
def test_known_addresses_actors_and_keys_are_served(new_gate):
    gate = new_gate(actor_rate=10, anonymous_rate=10)
    actor, researcher = gate.enroll(), Researcher(gate)
    for step in (0, 300, 86_400):
        gate.clock.advance(-step)
        replies = gate.http.get("/.well-known/beacon-gate"), actor.get(RUNS), researcher.send("GET", STUDIES)
        assert list(map(outcome, replies)) == [200, 200, 200]


def test_a_limit_holds_through_a_small_step_and_again_after_a_large_one():
    limit, now = RateLimit(1, "address"), 10**12
    for step in (0, 300_000):
        limit.admit("a", Instant(now - step))
        with pytest.raises(Refusal):
            limit.admit("a", Instant(now - step - 5000))


@pytest.mark.parametrize(
    ("times", "seconds"),
    [([9000, 8900, 9500], 8.5), ([9000, 8000, 9500], None), ([950], None), ([1000], 0)],
    ids=["jitter", "a step within", "before the start", "at once"],
)
def test_a_time_is_unknown_across_a_step(times, seconds):
    moment = start = Moment(1000)
    for at_ms in times:
        moment = moment.then(at_ms)
    assert moment.seconds_since(start) == seconds


def test_an_unknown_time_is_counted_and_is_in_no_figure(new_gate, tmp_path):
    gate = new_gate()
    study = Researcher(gate).study(task=ITEMS_TASK)
    for cohort in "ab":
        for seconds in (10, 20, 30, 40, 50):
            study.take(study.enroll(cohort), seconds=seconds)
    study.take(study.enroll("a"), seconds=-300)
    # This one ends after its start, and only an event between them shows the step.
    run = (actor := study.enroll("a")).start()
    gate.clock.advance(400)
    ok(actor.post(f"{run}/answers", {"answers": {"sum": RIGHT["sum"]}}))
    gate.clock.advance(-300)
    ok(actor.post(f"{run}/submit", {"answers": RIGHT}))
    # A step before the start does not matter.
    run = (actor := study.enroll("b")).create()
    gate.clock.advance(-300)
    ok(actor.post(f"{run}/start"))
    gate.clock.advance(30)
    ok(actor.post(f"{run}/submit", {"answers": RIGHT}))
    ok(study.post("/close"))

    folder = export(study, tmp_path / "export")
    results = json.loads((folder / "statistics.json").read_text())
    a, b = results["analyses"]["all"]["cohorts"]
    figures = ("finished", "unknown", "median_seconds", "completers_mean_seconds")
    assert [[each["time"].get(name) for name in figures] for each in (a, b)] == [
        [7, 2, 30, 30],
        [6, None, 30, 30],
    ]
    assert (a["time"]["curve"][-1][1], a["completers"]["accuracy"]["count"]) == (1, 7)
    [of_time] = [each for each in results["analyses"]["all"]["comparisons"] if each["outcome"] == "time"]
    assert (of_time["participants"], of_time["difference"]) == ([5, 6], 0)
    assert column(folder, "runs", "seconds")[:3] == [("",), ("",), ("10.0",)]
    answers = column(folder, "answers", "seconds", "question")
    assert ([seconds for seconds, _ in answers].count(""), ("400.0", "sum") in answers) == (7, True)
    assert "leave out runs whose time is unknown: 2 of a" in report_page(results)
    assert audit(gate, folder)


@only_on("sqlite")
def test_the_times_of_calls_after_a_step_are_unknown(new_gate, tmp_path):
    gate = new_gate()
    study = Researcher(gate).study(task=tools_task("shop", {"id": "note", "prompt": "Look."}))
    task = Task(actor := study.enroll("a"), actor.start())
    for step in (7, -300):
        gate.clock.advance(step)
        task.call("getReviews")
    task.end()
    ok(actor.post(f"{task.run}/submit", {"answers": {}}))
    ok(study.post("/close"))
    folder = export(study, tmp_path / "export")
    assert column(folder, "calls", "number", "seconds") == [("1", "7.0"), ("2", "")]
    assert audit(gate, folder)
    assert b"time unknown," in study.analyse("read_report")


@pytest.mark.parametrize(("seconds", "refusal"), [(400, "nonce_replayed"), (86_400, "session_invalid")])
def test_no_sweep_lets_a_request_be_replayed_after_a_step(new_gate, seconds, refusal):
    gate = new_gate()
    ok(gate.http.send(request := gate.enroll().request("GET", RUNS)))
    gate.clock.advance(seconds)
    gate.tidy()
    gate.clock.advance(-seconds)
    assert outcome(gate.http.send(request)) == refusal


@only_on("sqlite")
def test_a_chains_page_has_no_time_after_a_step(new_gate):
    gate = new_gate()
    study = Researcher(gate).study(task=ITEMS_TASK)
    run_id = study.take(study.enroll("a"), seconds=-300).rpartition("/")[2]
    page = gate.store.read_blocking(lambda tx: read_chain_page(tx, run_id, None, 0))
    assert [event.seconds for event in page.events] == [0, 0, None]
