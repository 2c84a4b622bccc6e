"""A Gate in this process, for the tests that must move its clock or hold its jobs back."""

import asyncio
import json
import threading

from beacon_gate.fleet.delivery import perform_delivery
from beacon_gate.fleet.job_lease import WorkerState
from tests.ops.test_erasure import left_in_files
from tests.support.service import Service


class Lab(Service):
    def __init__(self, gate):
        self.gate, self.settings, self.store, self.url = gate, gate.settings, gate.store, gate.url
        self.http = gate.http

    def work(self, run, delivery=0):
        gate = self.gate.node.gate
        state = WorkerState("test", self.settings, gate.store, gate.secrets, gate.keyring, gate.clock)
        perform_delivery(state, threading.Event(), run["jobId"], delivery)
        return run["id"]

    def later(self, seconds=100):
        self.gate.clock.advance(seconds)
        return self.gate.clock.ms

    def apply_retention(self):
        asyncio.run_coroutine_threadsafe(
            self.gate.node.housekeeper.apply_retention(), self.gate._loop
        ).result()

    def has(self, *words):
        """Which of them are in the rows, or on SQLite anywhere in the data folder."""
        in_files = left_in_files(self.settings, [each.encode() for each in words])
        return [each for each in words if each in self.everything() or each.encode() in in_files]

    def journal(self):
        lines = map(json.loads, (self.settings.data_dir / "erasures.jsonl").read_text().splitlines())
        return [each for each in lines if each["kind"] == "fleet_deletion"]
