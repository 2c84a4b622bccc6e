"""Deleting the fleet's rows, and their copies. Each turn is short, and leaves a sound store."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from beacon_gate.fleet import jobs
from beacon_gate.fleet.trace_deletion import delete_events
from beacon_gate.identity.audit_trail import Author
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.protocol.instant import Instant
from beacon_gate.store.interface import Tx, Value

Kind = Literal["trace", "report", "agent", "case", "audit"]

TABLES: dict[Kind, tuple[str, str]] = {
    "trace": ("traces", "trc"),
    "report": ("jobs", "job"),
    "agent": ("agents", "agt"),
    "case": ("cases", "case"),
    "audit": ("audit_events", "aud"),
}
"""Each kind's table, and the prefix of its IDs."""

REPORTS_PER_TURN = 5
CASES_PER_TURN = 200
AUDIT_EVENTS_PER_TURN = 1000

_STOPPED = "A trace or an agent that it used was deleted."


class Deletion(NamedTuple):
    """One row, or else all that were stored before a time. Only traces can be narrowed to an agent."""

    kind: Kind
    workspace_id: str
    row_id: str | None = None
    before_ms: int | None = None
    agent_id: str | None = None

    @property
    def selection(self) -> tuple[str, list[Value]]:
        """A condition on its table, and the values for it."""
        tests = {"workspace_id = ?": self.workspace_id}
        if self.before_ms is None:
            tests["id = ?"] = self.row_id or ""
        else:
            tests["id < ?"] = first_id_at(self.kind, self.before_ms)
        if self.agent_id is not None:
            tests["agent_id = ?"] = self.agent_id
        return " AND ".join(tests), list(tests.values())


def first_id_at(kind: Kind, ms: int) -> str:
    """Each ID that was made earlier sorts before this, and no other does."""
    return f"{TABLES[kind][1]}_{ms:011x}"


def selects_any(tx: Tx, deletion: Deletion) -> bool:
    where, values = deletion.selection
    return tx.one(f"SELECT 1 FROM {TABLES[deletion.kind][0]} WHERE {where} LIMIT 1", *values) is not None


def cases_of_trace(tx: Tx, workspace_id: str, agent_id: str, trace_id: str) -> list[str]:
    """One may have been moved to another agent, which may have a trace of its own by the same name."""
    rows = tx.all(
        """SELECT id FROM cases WHERE workspace_id = ? AND trace_id = ? AND (agent_id = ? OR NOT EXISTS (
               SELECT 1 FROM traces WHERE trace_id = cases.trace_id AND agent_id = cases.agent_id
           ))""",
        *(workspace_id, trace_id, agent_id),
    )
    return [case_id for (case_id,) in rows]


def remove_case(tx: Tx, case_id: str) -> bool:
    removed = tx.all("DELETE FROM cases WHERE id = ? RETURNING suite_id", case_id)
    for (suite_id,) in removed:
        tx.execute("UPDATE suites SET case_count = case_count - 1 WHERE id = ?", suite_id)
    return bool(removed)


@dataclass
class DeletionTurn:
    """One transaction of a deletion. Each method says whether more may be left."""

    tx: Tx
    deletion: Deletion
    now: Instant
    secrets: SecretsKey | None = None
    author: Author | None = None
    counts: Counter[str] = field(default_factory=Counter)

    def delete(self) -> bool:
        where, values = self.deletion.selection
        match self.deletion.kind:
            case "trace":
                return self._traces(where, values)
            case "report":
                return self._reports(f"SELECT id FROM jobs WHERE {where}", *values)
            case "agent":
                return selects_any(self.tx, self.deletion) and self._agent(str(self.deletion.row_id))
            case "case":
                self._cases(self._ids(f"SELECT id FROM cases WHERE {where}", *values))
                return False
            case "audit":
                some = f"SELECT id FROM audit_events WHERE {where} ORDER BY id LIMIT {AUDIT_EVENTS_PER_TURN}"
                count = self.tx.change(f"DELETE FROM audit_events WHERE id IN ({some})", *values)
                self.counts["auditEvents"] += count
                return count > 0

    def _traces(self, where: str, values: Sequence[Value]) -> bool:
        """Cases go with a named trace, but not by age: a run of fewer cases would pass more easily."""
        if not (deleted := delete_events(self.tx, where, values)):
            return False
        self.counts.update(traces=len(deleted.trace_ids), events=deleted.events)
        kind, workspace_id, row_id, before_ms, _ = self.deletion
        self.tx.execute(
            "UPDATE span_losses SET example = '' WHERE workspace_id = ? AND last_at_ms < ? AND example != ''",
            *(workspace_id, before_ms or 2**62),
        )
        if kind == "trace" and row_id and deleted.trace_ids:
            if case_ids := cases_of_trace(self.tx, workspace_id, deleted.agent_id, deleted.trace_ids[0]):
                self._stop_regressions(case_ids)
                self._cases(case_ids)
            return False
        return True

    def _reports(self, select: str, *values: Value) -> bool:
        """A worker that has one of the jobs finds at its next write that its lease is gone."""
        tx, job_ids = self.tx, self._ids(f"{select} ORDER BY 1 LIMIT {REPORTS_PER_TURN}", *values)
        for job_id in job_ids:
            tx.lock("jobs", job_id)
            for (run_id,) in tx.all("DELETE FROM gate_runs WHERE job_id = ? RETURNING id", job_id):
                unsealed = "UPDATE gate_runs SET baseline_id = NULL WHERE baseline_id = ? AND summary IS NULL"
                tx.execute(unsealed, run_id)
            for table in ("eval_runs", "job_reports", "job_parts"):
                tx.execute(f"DELETE FROM {table} WHERE job_id = ?", job_id)
            tx.execute("DELETE FROM job_states WHERE id = ?", job_id)
            self.counts["reports"] += tx.change("DELETE FROM jobs WHERE id = ?", job_id)
        return bool(job_ids)

    def _cases(self, case_ids: Sequence[str]) -> None:
        for case_id in case_ids:
            self.counts["cases"] += remove_case(self.tx, case_id)
            if self.deletion.kind != "agent":
                self._forget_causes("causes LIKE ?", case_id)

    def _agent(self, agent_id: str) -> bool:
        """It is archived meanwhile, so that a run of all cases does not pass on those that are left."""
        tx = self.tx
        tx.lock("agents", agent_id)
        archive = "UPDATE agents SET archived_at_ms = ? WHERE id = ? AND archived_at_ms IS NULL"
        tx.execute(archive, self.now.ms, agent_id)
        if self._reports("SELECT job_id FROM eval_runs WHERE agent_id = ?", agent_id):
            return True
        if self._traces("agent_id = ?", [agent_id]):
            return True
        if case_ids := self._ids(f"SELECT id FROM cases WHERE agent_id = ? LIMIT {CASES_PER_TURN}", agent_id):
            self._cases(case_ids)
            return True
        self._stop_regressions([agent_id])
        self._forget_causes(
            "EXISTS (SELECT 1 FROM job_reports WHERE job_id = gate_runs.job_id AND report LIKE ?)", agent_id
        )
        for suite_id in self._ids("SELECT id FROM suites WHERE agent_id = ? AND case_count = 0", agent_id):
            tx.execute("UPDATE gate_runs SET suite_id = NULL WHERE suite_id = ?", suite_id)
            tx.execute("DELETE FROM suites WHERE id = ?", suite_id)
        tx.execute("UPDATE suites SET agent_id = NULL WHERE agent_id = ?", agent_id)
        self.counts["agents"] += tx.change("DELETE FROM agents WHERE id = ?", agent_id)
        return False

    def _stop_regressions(self, row_ids: Sequence[str]) -> None:
        """Each has a copy of its cases, and would go on sending them."""
        for job_id in jobs.unfinished_regressions(self.tx, self.deletion.workspace_id, row_ids, self.secrets):
            jobs.record_end(self.tx, job_id, "cancelled", _STOPPED, self.now, self.author)

    def _forget_causes(self, test: str, row_id: str) -> None:
        """They may quote a reply, and are no part of the sealed result."""
        self.tx.execute(
            f"UPDATE gate_runs SET causes = NULL WHERE workspace_id = ? AND causes != '{{}}' AND {test}",
            *(self.deletion.workspace_id, f"%{row_id}%"),
        )

    def _ids(self, select: str, *values: Value) -> list[str]:
        return [row_id for (row_id,) in self.tx.all(select, *values)]
