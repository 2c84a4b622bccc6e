"""`kill -9` under a load of whole runs, single answers, and guarded calls of tools that count them."""

import json
import random
import time
import uuid
from collections import Counter
from pathlib import Path

from beacon_gate.ops.gate import open_store, secrets_key
from tests.faults.cohort import BusyCohort, Role, take_records
from tests.support.audits import SOUND, audit, export, verdicts
from tests.support.processes import ServerProcess, eventually
from tests.support.studies import Researcher, sums
from tests.support.tools import added, http_server, is_running, odd_server, tools_task
from tests.support.wire import ok, site_of

TASKS = [{"id": f"t{number}", "prompt": "Count."} for number in range(2)]
TIMES_MADE = {"ok": {1}, "unknown": {0, 1}, "not_made": {0}}


class Agent:
    """`outcomes` has each call's, by the name that the tool writes down."""

    def __init__(self, *, is_at_command):
        self._is_at_command = is_at_command
        self.outcomes, self.successes, self.places = {}, [], []

    def take(self, me):
        return me.participate_with_tools(self._do, declared_mode="agent")

    def _do(self, task):
        if self._is_at_command and (where := task.call("where"))["outcome"] == "ok":
            self.places.append(json.loads(where["text"]))
        for _ in range(4):
            name = uuid.uuid4().hex
            self.outcomes[name] = task.call("count", {"name": name, "seconds": 0.1})["outcome"]
            if self.outcomes[name] == "ok":
                self.successes.append(name)


def answer_singly(me):
    """An answer that was lost and given again would differ."""
    return me.participate(
        lambda task: {"answers": {task["questions"][0]["id"]: str(random.randrange(10**9))}},
        one_at_a_time=True,
    )


def inviter(study):
    return lambda: study.invite("a")["invitation_token"]


def wait_for_each_to_grow(cohort, lists):
    before = [len(each) for each in lists]
    cohort.wait_for(lambda: all(len(each) > was for each, was in zip(lists, before, strict=True)))


def kill_and_restart(server, site, cohort, pause):
    """The test lets go of the store meanwhile, so that the server has to recover it alone."""
    hosts = site.sql("SELECT DISTINCT host FROM tool_tasks WHERE host IS NOT NULL")
    site.store.close()
    time.sleep(pause)
    cohort.traffic.kills += 1
    server.kill()
    before_the_kill = cohort.take_latest_requests()
    server.launch().wait_until_ready()
    site.store = open_store(server.settings)
    for (host,) in hosts:  # In place of waiting ten seconds for its holds to lapse.
        site.sql("UPDATE tool_tasks SET held_until = 0 WHERE host = ?", host)
    cohort.replay(before_the_kill)


def test_a_killed_server_loses_nothing_and_repeats_no_call(settings, database, pytestconfig, tmp_path):
    kills, moments, tally = pytestconfig.getoption("--kills"), random.Random(0), tmp_path / "tally"
    at_url, at_command = Agent(is_at_command=False), Agent(is_at_command=True)
    with http_server(tally) as remote, ServerProcess(settings) as server, site_of(server) as site:
        site.settings, site.secrets = settings, secrets_key(settings, site.store)
        researcher = Researcher(site, "admin")
        tasks = [sums(5), *(tools_task(added(site, each), *TASKS) for each in (remote, odd_server(tally)))]
        studies = [
            researcher.study(task=task, runs_per_participant=1000, require_countersignature=True)
            for task in tasks
        ]
        roles = [
            Role(site.invite, take_records),
            Role(inviter(studies[0]), answer_singly),
            Role(inviter(studies[1]), at_url.take, counter=0),
            Role(inviter(studies[2]), at_command.take, counter=0),
        ]
        with BusyCohort(server, site, roles * 2, invitations=2) as cohort:
            answers = cohort.traffic.acknowledged["single answers"]
            for _ in range(kills):
                cohort.invite(2)
                wait_for_each_to_grow(cohort, [answers, at_url.successes, at_command.successes])
                # Most come soon, and some at any point of the work that a server does each second.
                kill_and_restart(server, site, cohort, pause=moments.random() ** 4)

        made, outcomes = Counter(tally.read_text().split()), at_url.outcomes | at_command.outcomes
        assert made.keys() <= outcomes.keys()
        assert [name for name, outcome in outcomes.items() if made[name] not in TIMES_MADE[outcome]] == []
        assert "unknown" in outcomes.values()
        assert cohort.traffic.kills_that_cut["POST"]
        for at, study in enumerate(studies):
            ok(study.post("/close"))
            assert verdicts(audit(site, export(study, tmp_path / f"export {at}"))) == SOUND
        assert site.faults() == []
        eventually(
            lambda: not any(is_running(at["pid"]) or Path(at["folder"]).exists() for at in at_command.places)
        )
        print_tally(database, site, cohort, made, outcomes)
        site.store.close()


def print_tally(database, site, cohort, made, outcomes):
    traffic, cut = cohort.traffic, cohort.traffic.kills_that_cut
    figures = {
        "kills": traffic.kills,
        "kills that cut a request off": len(cut["GET"] | cut["POST"]),
        "kills that cut a write off": len(cut["POST"]),
        "acknowledged signed writes": cohort.acknowledged,
        "acknowledged seals": len(cohort.sealed),
        **{f"acknowledged {kind}": len(set(own)) for kind, own in sorted(traffic.acknowledged.items())},
        "lost": len(traffic.lost(site)),
        "guarded calls that reached their tool": len(made),
        "guarded calls that reached it twice": sum(times > 1 for times in made.values()),
        "guarded calls of unknown outcome": Counter(outcomes.values())["unknown"],
        "tasks that became faults": site.sql("SELECT COUNT(fault) FROM tool_tasks")[0][0],
    }
    print(f"\nOn {database}:", *(f"{count:>9,}  {name}" for name, count in figures.items()), sep="\n")
