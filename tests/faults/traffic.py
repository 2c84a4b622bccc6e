"""What passes between participants and a Gate, as they saw it, to hold against the store afterwards."""

import json
import re
from collections import defaultdict, deque

import httpx2

from beacon_gate.protocol.countersignatures import SUBMISSION
from beacon_gate.protocol.events import EventType
from beacon_gate.protocol.tool_calls import call_name
from tests.support.wire import outcome

_IN_A_RUN = re.compile(r"/v1/gate/runs/([^/]+)/(?:tasks/([^/]+)/)?(.*)")


class Traffic:
    """`acknowledged` has, for each kind, a run's ID, a name in that run and a value."""

    def __init__(self):
        self.acknowledged = defaultdict(list)
        self.writes, self.refusals = [], []
        self.latest_requests = deque(maxlen=30)
        self.kills, self.kills_that_cut = 0, defaultdict(set)

    def client(self):
        return httpx2.Client(transport=_Watched(self), trust_env=False, timeout=60)

    def note(self, request, response):
        if response.is_error:
            self.refusals.append(outcome(response))
            assert response.status_code != 500
        elif "signature" in request.headers:
            if request.method == "POST":
                self.writes.append(request.url.path)
                self.latest_requests.append(request)
            if found := _IN_A_RUN.fullmatch(request.url.path):
                self._note_in_run(*found.groups(), json.loads(request.content or "{}"), response.json())

    def lost(self, site):
        """What was acknowledged, and is not in the store as it was."""
        select = "SELECT run_id, question_id, signature FROM countersignatures"
        stored = {"countersignatures": set(site.sql(select)), "single answers": set(), "tool results": set()}
        for run, body in site.sql("SELECT chain_id, body FROM run_events"):
            event = json.loads(body)
            data = event["data"]
            if event["type"] == EventType.ANSWER_RECORDED:
                stored["single answers"].add((run, data["question_id"], data["answer"]))
            elif event["type"] == EventType.CALL_RETURNED:
                stored["tool results"].add(_result(run, data))
        return [
            (kind, each)
            for kind, own in self.acknowledged.items()
            for each in own
            if each not in stored[kind]
        ]

    def _note_in_run(self, run, task, part, sent, reply):
        signatures = sent.get("countersignatures", {})
        if "countersignature" in sent:
            signatures[call_name(task, sent["number"]) if task else SUBMISSION] = sent["countersignature"]
        self.acknowledged["countersignatures"].extend((run, *each) for each in signatures.items())
        if part == "answers":
            self.acknowledged["single answers"].extend((run, *each) for each in sent["answers"].items())
        if task and reply.get("result"):
            self.acknowledged["tool results"].append(_result(run, reply))


def _result(run, call):
    return run, call_name(call["task_id"], call["number"]), json.dumps(call["result"], sort_keys=True)


class _Watched(httpx2.HTTPTransport):
    def __init__(self, traffic):
        super().__init__(verify=False)
        self._traffic = traffic

    def handle_request(self, request):
        kills = self._traffic.kills
        try:
            response = super().handle_request(request)
            response.request = request
            response.read()
        except (httpx2.ReadError, httpx2.RemoteProtocolError):
            if self._traffic.kills > kills:
                self._traffic.kills_that_cut[request.method].add(kills)
            raise
        self._traffic.note(request, response)
        return response
