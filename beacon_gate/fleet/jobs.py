"""The jobs table, which is the truth about all background work. DBOS only delivers what it lists."""

import json
from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from beacon_gate.identity.audit_trail import Author, record_audit
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.operation import Context
from beacon_gate.protocol import fleet_api
from beacon_gate.protocol.encoding import new_ordered_id
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.store.interface import Row, Tx

RETRIES = 3
MOST_STARTS = 25
MOST_UNFINISHED = 1000
STATE_COLUMN = "job_states.encrypted_state"
JOB_COLUMNS = "job_id, status, done, total, error, subscription_id, created_at_ms, finished_at_ms"

Kind = Literal["run", "gate", "replay"]


class Delivery(NamedTuple):
    job_id: str
    number: int
    kind: Kind
    workspace_id: str


class Lease(NamedTuple):
    job_id: str
    number: int
    kind: Kind
    workspace_id: str
    subscription_id: str | None


class LeaseLost(Exception):
    """The job has ended, or a later start has it."""


def queue_job(ctx: Context, kind: Kind, total: int, subscription_id: str | None, state: JsonObject) -> str:
    unfinished = "SELECT COUNT(*) FROM jobs WHERE finished_at_ms IS NULL AND workspace_id = ?"
    if ctx.tx.all(unfinished, ctx.workspace)[0][0] >= MOST_UNFINISHED:
        detail = f"A workspace has at most {MOST_UNFINISHED:,} unfinished jobs. Wait, or cancel some."
        raise Refusal(Code.RATE_LIMITED, detail, retry_after=60)
    job_id = new_ordered_id("job", ctx.now)
    ctx.tx.execute(
        """INSERT INTO jobs (id, workspace_id, kind, total, subscription_id, created_at_ms)
           VALUES (?, ?, ?, ?, ?, ?)""",
        *(job_id, ctx.workspace, kind, total, subscription_id, ctx.now.ms),
    )
    ctx.tx.execute(
        "INSERT INTO job_states (id, encrypted_state) VALUES (?, ?)", job_id, _encrypted(ctx, state)
    )
    return job_id


def job_state(row: Row) -> fleet_api.JobState:
    """From JOB_COLUMNS."""
    job_id, status, done, total, error, subscription_id, created_at_ms, finished_at_ms = row
    return {
        "jobId": job_id,
        "status": status,
        "progress": {"done": done, "total": total},
        "error": error,
        "subscriptionConnectionId": subscription_id,
        "createdAt": created_at_ms,
        "finishedAt": finished_at_ms,
    }


def due_deliveries(tx: Tx) -> list[Delivery]:
    rows = tx.all(
        "SELECT id, delivery, kind, workspace_id FROM jobs WHERE finished_at_ms IS NULL ORDER BY id"
    )
    return [Delivery(*row) for row in rows]


def deliver_again(tx: Tx, delivery: Delivery) -> None:
    tx.execute("UPDATE jobs SET delivery = delivery + 1 WHERE id = ? AND delivery = ?", *delivery[:2])


def claim_job(tx: Tx, job_id: str, delivery: int, worker: str) -> Lease | None:
    """None for a delivery that is out of date. A second of the same takes the job from the first."""
    row = tx.one(
        """UPDATE jobs SET lease = lease + 1, status = 'running', worker = ?
           WHERE id = ? AND delivery = ? AND finished_at_ms IS NULL
           RETURNING id, lease, kind, workspace_id, subscription_id""",
        worker,
        job_id,
        delivery,
    )
    return Lease(*row) if row else None


def holds(tx: Tx, lease: Lease) -> bool:
    held = "SELECT 1 FROM jobs WHERE id = ? AND lease = ? AND status = 'running'"
    return tx.one(held, lease.job_id, lease.number) is not None


def lock_job(tx: Tx, lease: Lease) -> None:
    """Each of a job's transactions begins with this."""
    tx.lock("jobs", lease.job_id)
    if not holds(tx, lease):
        raise LeaseLost


def read_state(ctx: Context, job_id: str) -> JsonObject:
    [(stored,)] = ctx.tx.all("SELECT encrypted_state FROM job_states WHERE id = ?", job_id)
    return dict(json.loads(ctx.secrets().decrypt(stored, column=STATE_COLUMN)))


def unfinished_regressions(
    tx: Tx, workspace_id: str, row_ids: Collection[str], secrets: SecretsKey | None
) -> list[str]:
    """The jobs that run one of these cases or agents. With no key to open them, any of them may."""
    found = []
    for job_id, stored in tx.stream(
        """SELECT jobs.id, encrypted_state FROM jobs JOIN job_states ON job_states.id = jobs.id
           WHERE finished_at_ms IS NULL AND workspace_id = ? AND kind != 'run'""",
        workspace_id,
    ):
        cases = json.loads(secrets.decrypt(stored, column=STATE_COLUMN))["cases"] if secrets else None
        if cases is None or any(case[0] in row_ids or case[2] in row_ids for case in cases):
            found.append(job_id)
    return found


def extend_state(ctx: Context, job_id: str, **members: object) -> None:
    state = _encrypted(ctx, read_state(ctx, job_id) | members)
    ctx.tx.execute("UPDATE job_states SET encrypted_state = ? WHERE id = ?", state, job_id)


def add_part(tx: Tx, job_id: str, name: str, part: object) -> None:
    tx.execute("INSERT INTO job_parts (job_id, name, part) VALUES (?, ?, ?)", job_id, name, json.dumps(part))
    tx.execute("UPDATE jobs SET done = done + 1 WHERE id = ?", job_id)


def read_parts(tx: Tx, job_id: str) -> dict[str, Any]:
    rows = tx.all("SELECT name, part FROM job_parts WHERE job_id = ?", job_id)
    return {name: json.loads(part) for name, part in rows}


def read_report(tx: Tx, job_id: str) -> JsonObject | None:
    row = tx.one("SELECT report FROM job_reports WHERE job_id = ?", job_id)
    return json.loads(row[0]) if row else None


def complete_job(ctx: Context, job_id: str, report: JsonObject) -> None:
    ctx.tx.execute("INSERT INTO job_reports (job_id, report) VALUES (?, ?)", job_id, json.dumps(report))
    end_job(ctx, job_id, "completed")


def count_failure(ctx: Context, job_id: str, reason: str, *, may_pass: bool) -> bool:
    """Say whether the job is to be tried again."""
    count = "UPDATE jobs SET failures = failures + 1, error = ? WHERE id = ? RETURNING failures"
    if may_pass and ctx.tx.all(count, reason, job_id)[0][0] <= RETRIES:
        return True
    end_job(ctx, job_id, "error", reason)
    return False


def end_job(ctx: Context, job_id: str, status: fleet_api.JobStatus, error: str | None = None) -> None:
    record_end(ctx.tx, job_id, status, error, ctx.now, ctx.author)


def record_end(
    tx: Tx, job_id: str, status: fleet_api.JobStatus, error: str | None, now: Instant, author: Author | None
) -> None:
    """A job that has ended stays as it ended."""
    for kind, workspace_id in tx.all(
        """UPDATE jobs SET status = ?, error = ?, finished_at_ms = ?
           WHERE id = ? AND finished_at_ms IS NULL RETURNING kind, workspace_id""",
        *(status, error, now.ms, job_id),
    ):
        tx.execute("DELETE FROM job_parts WHERE job_id = ?", job_id)
        tx.execute("DELETE FROM job_states WHERE id = ?", job_id)
        record_audit(tx, workspace_id, f"{kind}.{status}", job_id, now, author)


def _encrypted(ctx: Context, state: JsonObject) -> bytes:
    return ctx.secrets().encrypt(json.dumps(state).encode(), column=STATE_COLUMN)
