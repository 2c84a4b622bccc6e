"""Participants who keep taking studies, with the product's own client, while a test breaks things."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import httpx2

from beacon_gate.client import Key, Participant
from beacon_gate.tasks.records import solve
from beacon_gate.verify import TrustRoot, verify_run
from tests.faults.traffic import Traffic
from tests.support.processes import beacon_gate, eventually
from tests.support.wire import outcome

_RUNS_EACH = 3


class Role(NamedTuple):
    """One thread's. `take` takes a participant through a run, which leaves its counter at `counter`."""

    invite: Callable[[], str]
    take: Callable[[Participant], dict]
    counter: int = 1


def take_records(me):
    evidence = me.participate(solve)
    assert evidence["assessment"]["event_count"] == 6
    return evidence


class BusyCohort:
    """On leaving the block, everyone finishes and everything that was acknowledged is checked."""

    def __init__(self, server, site, roles=None, invitations=16):
        self._server, self._site = server, site
        self._trust = TrustRoot.parse(site.trust())
        self._threads = [(role, deque()) for role in roles or [Role(site.invite, take_records)] * 6]
        self._stopping = threading.Event()
        self._pool = ThreadPoolExecutor(len(self._threads))
        self.traffic, self.sealed = Traffic(), []
        self.refusals = self.traffic.refusals
        self.invite(invitations)

    def __enter__(self):
        self._workers = [self._pool.submit(self._take_part, *each) for each in self._threads]
        self.make_progress()
        return self

    def __exit__(self, failure, *_):
        self._stopping.set()
        if failure:
            self._pool.shutdown(wait=False)
            return
        for worker in self._workers:
            worker.result()
        assert self.traffic.lost(self._site) == []
        assert sorted(self._site.sql("SELECT id, counter, seal FROM runs")) == sorted(self.sealed)
        patience = 120 + len(self.sealed) / 10
        checked = beacon_gate("db", "check", settings=self._server.settings, timeout=patience)
        assert checked.returncode == 0, checked.stdout + checked.stderr

    @property
    def acknowledged(self):
        return len(self.traffic.writes)

    def invite(self, spare):
        """Until each thread has that many tokens. One that has none left goes on as the same actor."""
        for role, tokens in self._threads:
            tokens.extend([role.invite() for _ in range(spare - len(tokens))])

    def make_progress(self):
        goal = self.acknowledged + 10
        self.wait_for(lambda: self.acknowledged >= goal)

    def meet_an_outage(self):
        self.refusals.clear()
        self.wait_for(lambda: "unavailable" in self.refusals)

    def take_latest_requests(self):
        """Of those that were acknowledged, the latest are the ones that a crash would lose."""
        latest = self.traffic.latest_requests
        return [latest.popleft() for _ in range(len(latest))]

    def replay(self, requests):
        assert requests
        with httpx2.Client(trust_env=False, verify=False, timeout=60) as http:
            assert {outcome(http.send(request)) for request in requests} == {"nonce_replayed"}

    def wait_for(self, condition):
        eventually(lambda: any(worker.done() and worker.result() for worker in self._workers) or condition())

    def _take_part(self, role, tokens):
        runs = 0
        with self.traffic.client() as http:
            while not self._stopping.is_set():
                if runs % _RUNS_EACH == 0 and tokens:
                    me = Participant(self._site.url, Key.generate(), http=http)
                    me.enroll(tokens.popleft())
                evidence = role.take(me)
                run_id = verify_run(evidence, self._trust).assessment["run_id"]
                self.sealed.append((run_id, role.counter, evidence["seal"]))
                runs += 1
