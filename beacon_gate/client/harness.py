"""A workspace's agents, traces, cases and regression runs, by API key."""

import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Self, TypeVar, Unpack, cast
from urllib.parse import quote

import httpx2

from beacon_gate.client import harness_fields as given
from beacon_gate.client.channel import Channel
from beacon_gate.client.errors import ClientError
from beacon_gate.protocol import fleet_api
from beacon_gate.protocol.strict_json import JsonObject

Job = TypeVar("Job", bound=fleet_api.JobState)

_LONGEST_PAUSE = 2
_DELETION_WAIT = 3600


class HarnessClient:
    """Each method is one route, and returns its reply. A refusal raises `Refused`.

    A request is tried again for `patience` seconds, unless a repeat would start a second job or make a
    second key. Jobs are only queued: `wait_for_run` and `wait_for_gate` see them to their end.
    """

    def __init__(
        self, url: str, api_key: str, *, patience: float = 60, http: httpx2.Client | None = None
    ) -> None:
        if not re.fullmatch(r"bgk_[!-~]+", api_key := api_key.strip()):
            raise ClientError(
                "An API key is the bgk_... that `beacon-gate api-key first-owner` or `create` printed."
            )
        self._channel = Channel(url, patience, http)
        self._once = Channel(url, 0, self._channel.http)
        self._headers = {
            "authorization": f"Bearer {api_key}",
            "content-type": "application/json",
            "prefer": "respond-async",
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    def register_agent(
        self, name: str, *, external_id: str | None = None, **fields: Unpack[given.AgentFields]
    ) -> fleet_api.Agent:
        body = {"name": name, "external_id": external_id, **fields}
        return cast(fleet_api.Agent, self._send("POST", "agents", body, once=external_id is None))

    def update_agent(
        self, agent_id: str, *, name: str | None = None, **fields: Unpack[given.AgentFields]
    ) -> fleet_api.Agent:
        body = {**fields} if name is None else {"name": name, **fields}
        return cast(fleet_api.Agent, self._send("PATCH", f"agents/{_part(agent_id)}", body))

    def get_agent(self, agent_id: str) -> fleet_api.Agent:
        return cast(fleet_api.Agent, self._send("GET", f"agents/{_part(agent_id)}"))

    def list_agents(self, **page: Unpack[given.FleetPageFields]) -> fleet_api.Agents:
        return cast(fleet_api.Agents, self._send("GET", "agents", page))

    def archive_agent(self, agent_id: str) -> fleet_api.Agent:
        return cast(fleet_api.Agent, self._send("POST", f"agents/{_part(agent_id)}/archive"))

    def restore_agent(self, agent_id: str) -> fleet_api.Agent:
        return cast(fleet_api.Agent, self._send("POST", f"agents/{_part(agent_id)}/restore"))

    def delete_agent(self, agent_id: str) -> fleet_api.Removed:
        return self._delete(f"agents/{_part(agent_id)}")

    def run_agent(self, agent_id: str, **fields: Unpack[given.RunFields]) -> fleet_api.Run:
        return cast(fleet_api.Run, self._send("POST", "runs", {"agent_id": agent_id, **fields}, once=True))

    def run_all(self, **fields: Unpack[given.RunFields]) -> fleet_api.Batch:
        return cast(fleet_api.Batch, self._send("POST", "runs/all", fields, once=True))

    def get_run(self, run_id: str) -> fleet_api.Run:
        return cast(fleet_api.Run, self._send("GET", f"runs/{_part(run_id)}"))

    def wait_for_run(self, run_id: str, *, timeout: float = 3600) -> fleet_api.Run:
        return _finished(lambda: self.get_run(run_id), run_id, timeout)

    def get_run_report(self, run_id: str) -> JsonObject:
        return self._send("GET", f"runs/{_part(run_id)}/report")

    def cancel_run(self, run_id: str) -> fleet_api.Run:
        return cast(fleet_api.Run, self._send("POST", f"runs/{_part(run_id)}/cancel"))

    def delete_run(self, run_id: str) -> fleet_api.Removed:
        return self._delete(f"runs/{_part(run_id)}")

    def delete_reports(self, before: int) -> fleet_api.Removed:
        """Evaluations and regression runs. Here and elsewhere, `before` is in Unix milliseconds."""
        return self._delete("reports", before=before)

    def list_runs(self, **page: Unpack[given.AgentPageFields]) -> fleet_api.Runs:
        return cast(fleet_api.Runs, self._send("GET", "runs", page))

    def ingest_trace(self, event: given.TraceEvent) -> fleet_api.Ingested:
        return cast(fleet_api.Ingested, self._send("POST", "traces", event))

    def ingest_traces(self, events: Sequence[given.TraceEvent]) -> fleet_api.Ingested:
        """Any number, in batches. A rejection's `index` is into `events`."""
        total: fleet_api.Ingested = {"accepted": 0, "duplicates": 0, "rejected": 0, "rejections": []}
        for start in range(0, len(events), fleet_api.BATCH_EVENTS):
            batch = {"events": list(events[start : start + fleet_api.BATCH_EVENTS])}
            reply = cast(fleet_api.Ingested, self._send("POST", "traces/batch", batch))
            for count in ("accepted", "duplicates", "rejected"):
                total[count] += reply[count]
            total["rejections"] += [{**each, "index": start + each["index"]} for each in reply["rejections"]]
        return total

    def get_trace(self, trace_id: str, *, agent_id: str | None = None) -> fleet_api.Trace:
        return cast(fleet_api.Trace, self._send("GET", f"traces/{_part(trace_id)}", {"agent_id": agent_id}))

    def list_traces(self, **page: Unpack[given.TracePageFields]) -> fleet_api.Traces:
        return cast(fleet_api.Traces, self._send("GET", "traces", page))

    def delete_trace(self, trace_id: str, *, agent_id: str | None = None) -> fleet_api.Removed:
        return self._delete(f"traces/{_part(trace_id)}", agent_id=agent_id)

    def delete_traces(self, before: int, *, agent_id: str | None = None) -> fleet_api.Removed:
        return self._delete("traces", before=before, agent_id=agent_id)

    def get_metrics(self) -> fleet_api.Metrics:
        return cast(fleet_api.Metrics, self._send("GET", "/api/metrics"))

    def create_dataset(self, name: str, version: str, items: Sequence[given.Item]) -> fleet_api.Dataset:
        body = {"name": name, "version": version, "items": list(items)}
        return cast(fleet_api.Dataset, self._send("POST", "datasets", body))

    def list_datasets(self, **page: Unpack[given.PageFields]) -> fleet_api.Datasets:
        return cast(fleet_api.Datasets, self._send("GET", "datasets", page))

    def create_suite(
        self, dataset_id: str, *, agent_id: str | None = None, name: str | None = None
    ) -> fleet_api.Suite:
        body = {"dataset_id": dataset_id, "agent_id": agent_id, "name": name}
        return cast(fleet_api.Suite, self._send("POST", "suites", body))

    def list_suites(self, **page: Unpack[given.PageFields]) -> fleet_api.Suites:
        return cast(fleet_api.Suites, self._send("GET", "suites", page))

    def create_case(self, agent_id: str, item: given.Item) -> fleet_api.Case:
        body = {"agent_id": agent_id, **item}
        body["name"] = body.pop("id", None)
        return cast(fleet_api.Case, self._send("POST", "cases", body))

    def update_case(self, case_id: str, **fields: Unpack[given.CaseFields]) -> fleet_api.Case:
        """The changed case has a new ID."""
        return cast(fleet_api.Case, self._send("PATCH", f"cases/{_part(case_id)}", fields, once=True))

    def promote_trace(self, trace_id: str, **fields: Unpack[given.PromotionFields]) -> fleet_api.Case:
        return cast(fleet_api.Case, self._send("POST", "cases/from-trace", {"trace_id": trace_id, **fields}))

    def get_case(self, case_id: str) -> fleet_api.Case:
        return cast(fleet_api.Case, self._send("GET", f"cases/{_part(case_id)}"))

    def delete_case(self, case_id: str) -> fleet_api.Deleted:
        return cast(fleet_api.Deleted, self._send("DELETE", f"cases/{_part(case_id)}", once=True))

    def list_cases(self, **page: Unpack[given.CasePageFields]) -> fleet_api.Cases:
        return cast(fleet_api.Cases, self._send("GET", "cases", page))

    def replay_case(self, case_id: str, **fields: Unpack[given.ReplayFields]) -> fleet_api.Replay:
        """A replay is a regression run of one case, so `wait_for_gate` gives its result."""
        return cast(fleet_api.Replay, self._send("POST", f"cases/{_part(case_id)}/replay", fields, once=True))

    def run_gate(self, **fields: Unpack[given.GateFields]) -> fleet_api.Gate:
        return cast(fleet_api.Gate, self._send("POST", "gates", fields, once=True))

    def get_gate(self, gate_run_id: str) -> fleet_api.Gate:
        return cast(fleet_api.Gate, self._send("GET", f"gates/{_part(gate_run_id)}"))

    def wait_for_gate(self, gate_run_id: str, *, timeout: float = 3600) -> fleet_api.Gate:
        return _finished(lambda: self.get_gate(gate_run_id), gate_run_id, timeout)

    def get_gate_causes(self, gate_run_id: str) -> fleet_api.Causes:
        return cast(fleet_api.Causes, self._send("GET", f"gates/{_part(gate_run_id)}/causes"))

    def cancel_gate(self, gate_run_id: str) -> fleet_api.Gate:
        return cast(fleet_api.Gate, self._send("POST", f"gates/{_part(gate_run_id)}/cancel"))

    def delete_gate(self, gate_run_id: str) -> fleet_api.Removed:
        return self._delete(f"gates/{_part(gate_run_id)}")

    def list_gates(self, **page: Unpack[given.PageFields]) -> fleet_api.Gates:
        return cast(fleet_api.Gates, self._send("GET", "gates", page))

    def connect_codex(self, *, model: str | None = None) -> fleet_api.Connected:
        return cast(
            fleet_api.Connected, self._send("POST", "subscriptions/codex/start", {"model": model}, once=True)
        )

    def authorize_copilot(self, *, model: str | None = None) -> fleet_api.Authorization:
        return cast(
            fleet_api.Authorization, self._send("POST", "subscriptions/github/start", {"model": model})
        )

    def disconnect(self, connection_id: str) -> fleet_api.Deleted:
        return cast(
            fleet_api.Deleted, self._send("DELETE", f"subscriptions/{_part(connection_id)}", once=True)
        )

    def list_subscriptions(self, **page: Unpack[given.PageFields]) -> fleet_api.Connections:
        return cast(fleet_api.Connections, self._send("GET", "subscriptions", page))

    def create_key(
        self, name: str, role: Literal["owner", "admin", "developer", "viewer"]
    ) -> fleet_api.NewKey:
        return cast(fleet_api.NewKey, self._send("POST", "keys", {"name": name, "role": role}, once=True))

    def revoke_key(self, key_id: str) -> fleet_api.KeySummary:
        return cast(fleet_api.KeySummary, self._send("DELETE", f"keys/{_part(key_id)}"))

    def list_keys(self, **page: Unpack[given.PageFields]) -> fleet_api.Keys:
        return cast(fleet_api.Keys, self._send("GET", "keys", page))

    def list_audit_events(self, **page: Unpack[given.PageFields]) -> fleet_api.AuditEvents:
        return cast(fleet_api.AuditEvents, self._send("GET", "audit", page))

    def delete_audit_events(self, before: int) -> fleet_api.Removed:
        return self._delete("audit", before=before)

    def _delete(self, path: str, **fields: object) -> fleet_api.Removed:
        return cast(fleet_api.Removed, self._send("DELETE", path, fields, once=True, wait=_DELETION_WAIT))

    def _send(
        self,
        method: str,
        path: str,
        fields: Mapping[str, Any] | None = None,
        *,
        once: bool = False,
        wait: float | None = None,
    ) -> JsonObject:
        channel = self._once if once else self._channel
        url = channel.origin + (path if path.startswith("/") else f"/api/v1/{path}")
        named = {
            re.sub("_(.)", lambda found: found[1].upper(), name): each
            for name, each in (fields or {}).items()
        }
        has_body = method in ("POST", "PATCH")
        content = json.dumps(named).encode() if has_body else None
        query = None if has_body else {name: each for name, each in named.items() if each is not None}
        return channel.exchange(
            lambda: channel.http.build_request(
                method,
                url,
                params=query,
                content=content,
                headers=self._headers,
                timeout=wait or channel.http.timeout,
            )
        )


def _part(text: str) -> str:
    if not text.strip("."):
        raise ClientError("An ID is empty.")
    return quote(text, safe="")


def _finished(read: Callable[[], Job], name: str, timeout: float) -> Job:
    deadline, pause = time.monotonic() + timeout, 0.05
    while not (job := read())["finishedAt"]:
        if time.monotonic() >= deadline:
            hint = " Is a worker running?" if job["status"] == "queued" else ""
            raise ClientError(f"{name} is still {job['status']} after {timeout:g} s.{hint}")
        time.sleep(pause := min(1.2 * pause, _LONGEST_PAUSE))
    return job
