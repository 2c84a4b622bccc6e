"""Holding the fleet's rows to their seals, checksums and sums."""

import json
from collections import Counter
from collections.abc import Iterator

from beacon_gate.fleet import regression_runs, runs
from beacon_gate.fleet.agents import CONFIG_COLUMN
from beacon_gate.fleet.deletion import audit_kept_from
from beacon_gate.fleet.jobs import STATE_COLUMN
from beacon_gate.fleet.registration import Registration
from beacon_gate.fleet.subscriptions import TOKEN_COLUMN
from beacon_gate.fleet.trace_sums import SUMS
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.protocol.canonical import jcs_digest
from beacon_gate.protocol.encoding import sha256
from beacon_gate.protocol.strict_json import as_javascript
from beacon_gate.settings import SettingsError
from beacon_gate.store.interface import Tx
from beacon_gate.verify import TrustRoot, UncheckableError, VerificationError
from beacon_gate.verify.evaluation import verify_evaluation, verify_regression

_UNREADABLE = (AttributeError, LookupError, TypeError, ValueError)
_OF_TRACES = ("MAX(last_at_ms)", "COUNT(*)", *(f"SUM({each})" for each in SUMS))
_OF_EVENTS = (
    "MIN(at_ms)",
    "MAX(at_ms)",
    "COUNT(*)",
    "COUNT(CASE WHEN status = 'error' THEN 1 END)",
    "COUNT(CASE WHEN passed = 0 THEN 1 END)",
    "COUNT(latency_ms)",
    "COALESCE(SUM(latency_ms), 0)",
)
# Each pair of queries must give the same rows, whose first column names what is at fault.
_AGREEMENTS = {
    "agent {}: a trace's sums are not those of its events": (
        f"SELECT agent_id, trace_id, first_at_ms, last_at_ms, {', '.join(SUMS)} FROM traces",
        f"SELECT agent_id, trace_id, {', '.join(_OF_EVENTS)} FROM trace_events GROUP BY 1, 2",
    ),
    "agent {}: its sums are not those of its traces": (
        f"SELECT agent_id, last_at_ms, traces, {', '.join(SUMS)} FROM agent_signals",
        f"SELECT agent_id, {', '.join(_OF_TRACES)} FROM traces GROUP BY 1",
    ),
    "suite {}: it has lost or gained a case": (
        "SELECT id, case_count FROM suites WHERE case_count != 0",
        "SELECT suite_id, COUNT(*) FROM cases WHERE suite_id IS NOT NULL GROUP BY 1",
    ),
    "job {}: it is completed without a report, or has one and is not": (
        "SELECT id FROM jobs WHERE status = 'completed'",
        "SELECT job_id FROM job_reports",
    ),
    "job {}: it is unfinished without its state, or has ended with it": (
        "SELECT id FROM jobs WHERE finished_at_ms IS NULL",
        "SELECT id FROM job_states",
    ),
    "job {}: its progress is not that of its finished parts": (
        "SELECT id, done FROM jobs WHERE finished_at_ms IS NULL AND done != 0",
        "SELECT job_id, COUNT(*) FROM job_parts GROUP BY 1",
    ),
    "job {}: it has no run": (
        "SELECT id, 1 FROM jobs",
        """SELECT job_id, COUNT(*) FROM (
               SELECT job_id FROM eval_runs UNION ALL SELECT job_id FROM gate_runs
           ) AS named GROUP BY 1""",
    ),
}


def fleet_faults(
    tx: Tx, trust: TrustRoot, secrets: SecretsKey | None, checked: Counter[str]
) -> Iterator[str]:
    for fault, (stored, right) in _AGREEMENTS.items():
        differing = (
            row[0]
            for one, other in ((stored, right), (right, stored))
            for row in tx.stream(f"{one} EXCEPT {other}")
        )
        yield from map(fault.format, dict.fromkeys(differing))
    yield from _audit_faults(tx)
    yield from _report_faults(tx, trust, checked)
    yield from _content_faults(tx)
    if secrets:
        yield from _secret_faults(tx, secrets)


def _audit_faults(tx: Tx) -> Iterator[str]:
    kept_from = audit_kept_from(tx)
    for job_id, workspace_id, created_at_ms in tx.stream(
        """SELECT id, workspace_id, created_at_ms FROM jobs WHERE id IN (
               SELECT id FROM jobs EXCEPT SELECT subject FROM audit_events WHERE action LIKE '%.queued'
           )"""
    ):
        if created_at_ms >= kept_from.get(workspace_id, 0):
            yield f"job {job_id}: it has no audit event"


def _report_faults(tx: Tx, trust: TrustRoot, checked: Counter[str]) -> Iterator[str]:
    for job_id, gate_id, summary in tx.stream(
        """SELECT job_reports.job_id, gate_runs.id, COALESCE(eval_runs.summary, gate_runs.summary)
           FROM job_reports
           LEFT JOIN eval_runs ON eval_runs.job_id = job_reports.job_id
           LEFT JOIN gate_runs ON gate_runs.job_id = job_reports.job_id"""
    ):
        checked["reports"] += 1
        try:
            report = json.loads(tx.all("SELECT report FROM job_reports WHERE job_id = ?", job_id)[0][0])
            (verify_regression if gate_id else verify_evaluation)(report, trust)
            shown = json.loads(summary) | ({} if gate_id else {"scoreDelta": None, "previousRunId": None})
            if (
                shown != (regression_runs.headline if gate_id else runs.headline)(report)
                or report.get("gateRunId") != gate_id
            ):
                yield f"job {job_id}: what is shown of it is not what its report says"
        except (UncheckableError, VerificationError) as error:
            yield f"job {job_id}: {error}"
        except _UNREADABLE:
            yield f"job {job_id}: its report is unreadable"


def _content_faults(tx: Tx) -> Iterator[str]:
    for (dataset_id,) in tx.stream("SELECT id FROM datasets"):
        [(checksum, items)] = tx.all("SELECT checksum, items FROM datasets WHERE id = ?", dataset_id)
        if sha256(str(items).encode()).hex() != checksum:
            yield f"dataset {dataset_id}: its items do not match its checksum"
    for case_id, digest, item, *origin in tx.stream(
        "SELECT id, digest, item, workspace_id, agent_id, suite_id, trace_id FROM cases"
    ):
        try:
            is_whole = jcs_digest([*origin, as_javascript(json.loads(item))]) == digest
        except _UNREADABLE:
            is_whole = False
        if not is_whole:
            yield f"case {case_id}: it does not match its digest"


def _secret_faults(tx: Tx, secrets: SecretsKey) -> Iterator[str]:
    for column in (CONFIG_COLUMN, TOKEN_COLUMN, STATE_COLUMN):
        table = column.partition(".")[0]
        for row_id, stored in tx.stream(f"SELECT id, {column} FROM {table} WHERE {column} IS NOT NULL"):
            try:
                opened = secrets.decrypt(stored, column=column)
                if column == CONFIG_COLUMN:
                    [(shown,)] = tx.all("SELECT shown FROM agents WHERE id = ?", row_id)
                    if json.loads(shown) != Registration.model_validate_json(opened).profile:
                        yield f"agent {row_id}: what is shown of it is not its registration"
            except (SettingsError, *_UNREADABLE):
                yield f"{column} of {row_id}: it is unreadable"
