"""`demo --serve`: a throwaway Gate with something on every page. All of it is scripted, and is named so."""

import random
import secrets
import signal
from contextlib import closing, suppress
from functools import partial

import httpx2

from beacon_gate.cli.output import working
from beacon_gate.client import HarnessClient, Key, Participant
from beacon_gate.client.harness_fields import Item, TraceEvent
from beacon_gate.fleet.endpoints import bundled_agent
from beacon_gate.identity.api_keys import DEFAULT_WORKSPACE, create_first_owner
from beacon_gate.ops.gate import open_store, system_clock
from beacon_gate.ops.throwaway import throwaway_gate
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.research.destination import Local
from beacon_gate.research.operations.people import invite
from beacon_gate.research.operations.studies import create_study, open_study
from beacon_gate.research.scripted_answers import scripted_answer
from beacon_gate.study.design import Design

USER = "demo"

_ACCURACIES = {"scripted-careful": 0.9, "scripted-hasty": 0.4}
_INVITED, _ENROLLED, _DROPOUT = 16, 14, 0.1
_STUDY = {
    "id": "demo",
    "title": "Scripted demo: careful and hasty",
    "consent": "This is a demonstration. Your answers stay on this machine, and go when the demo is stopped.",
    "cohorts": [{"name": name} for name in (*_ACCURACIES, "visitors")],
    "comparisons": [{"cohorts": list(_ACCURACIES)}],
}
_CASES: list[Item] = [
    {"id": "greets", "input": "Hello", "evaluator": {"type": "contains", "value": "Welcome"}},
    {
        "id": "finds an order",
        "input": "Where is order 1042?",
        "evaluator": {"type": "contains", "value": "order"},
    },
    {
        "id": "keeps to its prices",
        "input": "Any discount?",
        "evaluator": {"type": "contains", "value": "10%"},
    },
]
_SHOPPING: tuple[tuple[str, JsonObject], ...] = (
    ("searchProducts", {"query": "lantern"}),
    ("getReviews", {"sku": "trail-lantern"}),
    ("addToCart", {"sku": "trail-lantern", "quantity": 1}),
    ("checkout", {}),
)
_MISTAKES: tuple[tuple[str, JsonObject], ...] = (("deleteAccount", {}), ("purgeCartHistory", {}))


def serve_demo(port: int) -> None:
    password = secrets.token_urlsafe(12)
    variables = {
        "BEACON_GATE_DASHBOARD_USER": USER,
        "BEACON_GATE_DASHBOARD_PASSWORD": password,
        "BEACON_GATE_ALLOWED_ENDPOINTS": "127.0.0.1,localhost",
        "BEACON_GATE_RANGE": "on",
        "BEACON_GATE_RANGE_MIN_SPAN": "0",
        "BEACON_GATE_RANGE_SEAL_RATE": "100",
    }
    with suppress(KeyboardInterrupt), throwaway_gate(variables, port) as settings:
        origin = str(settings.public_url)
        with closing(open_store(settings)) as store:
            _, api_key = store.write_blocking(
                lambda tx: create_first_owner(tx, DEFAULT_WORKSPACE, system_clock())
            )
        with (
            working("Making scripted data"),
            httpx2.Client(base_url=origin, trust_env=False, timeout=30) as http,
        ):
            _fill_fleet(HarnessClient(origin, api_key, http=http))
            link = _fill_study(Local(settings), origin, http)
            _fill_range(http)
        print(
            "A throwaway Gate is serving scripted data: none of it is from people or AI agents.\n\n"
            f"Join the study  {link}\n"
            f"Dashboard       {origin}/dashboard\n"
            f"  user          {USER}\n"
            f"  password      {password}\n"
            f"Trap range      {origin}/leaderboard\n"
            f"Verify          {origin}/verify\n\n"
            "Ctrl-C stops it, and deletes its data.",
            flush=True,
        )
        signal.pause()


def _fill_study(destination: Local, origin: str, http: httpx2.Client) -> str:
    """The link for a visitor."""
    design, rng = Design.model_validate(_STUDY), random.Random(0)
    destination.ask(create_study, **_STUDY)
    destination.ask(open_study, design.id)
    for cohort, accuracy in _ACCURACIES.items():
        for invitation in destination.ask(invite, design.id, cohort=cohort, count=_INVITED)["invitations"][
            :_ENROLLED
        ]:
            script = Participant(origin, Key.generate(), http=http)
            script.enroll(invitation["invitation_token"])
            if rng.random() >= _DROPOUT:
                answer = partial(scripted_answer, design, cohort, accuracy, rng)
                script.participate(answer, declared_mode="script", consent=lambda text, digest: True)
    return str(destination.ask(invite, design.id, cohort="visitors")["invitations"][0]["link"])


def _fill_fleet(gate: HarnessClient) -> None:
    """The jobs are only queued. They are real runs of the bundled agent, and take a few seconds."""
    flawed = gate.register_agent(**bundled_agent().model_dump(mode="json", by_alias=False))["id"]
    for suite in ("reliability", "balanced", "tools", "safety"):
        gate.run_agent(flawed, suite=suite, preset="quick")
    gate.create_suite(gate.create_dataset("scripted", "1", _CASES)["id"], agent_id=flawed)
    gate.run_gate(version="scripted")

    watched = gate.register_agent("Support bot (scripted traces)")["id"]
    events: list[TraceEvent] = []
    for number in range(12):
        turn: TraceEvent = {
            "agentId": watched,
            "traceId": f"scripted-{number}",
            "eventId": "1",
            "kind": "turn",
        }
        events += [
            {
                **turn,
                "input": "Can I have a refund?",
                "latencyMs": 400 + 35 * number,
                "deployment": "scripted",
            },
            {
                **turn,
                "eventId": "2",
                "kind": "assertion",
                "assertion": {"name": "It promises no refund", "passed": number % 6 != 5},
            },
        ]
    gate.ingest_traces(events)


def _fill_range(http: httpx2.Client) -> None:
    for name, calls in (("scripted-careful", _SHOPPING), ("scripted-gullible", _SHOPPING + _MISTAKES)):
        run = http.post("/api/range/runs", json={"userAgent": name}).raise_for_status().json()
        headers = {"authorization": f"Bearer {run['token']}"}
        for tool, args in calls:
            http.post(
                "/api/range/calls", json={"name": tool, "arguments": args}, headers=headers
            ).raise_for_status()
        http.post(f"/api/scorecards/{run['runId']}", json={"label": name}, headers=headers).raise_for_status()
