"""Recompute every chain, seal and counter in the store, from one snapshot and in bounded memory."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from beacon_gate.ledger.chains import Link
from beacon_gate.ledger.keyring import check_keys
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.keys import PublicKey
from beacon_gate.scoring.history import History
from beacon_gate.store.interface import Row, Tx
from beacon_gate.store.shape import shape_faults
from beacon_gate.study.events import as_event
from beacon_gate.study.sealing import as_evidence, unpack_seal
from beacon_gate.study.studies import plan_digest
from beacon_gate.verify import TrustRoot, UncheckableError, VerificationError, verify_receipt, verify_run
from beacon_gate.verify.chain import check_chain, check_workflow

FAULTS_LISTED = 100

_RUN_FACTS = (
    "study_id",
    "cohort",
    "participant",
    "run_number",
    "declared_mode",
    "policy_id",
    "runs.created_at",
    "started_at_ms",
    "deadline_at",
    "counter",
    "actions.id",
    "action",
    "permit_id",
    "permit_expires_at",
    "committed",
    "correct",
)
_RUNS_WITH_EVENTS = f"""
    SELECT runs.id, seal, {", ".join(_RUN_FACTS)}, seq, body, hash
    FROM runs
    JOIN actors ON actors.id = actor_id
    LEFT JOIN actions ON run_id = runs.id
    LEFT JOIN run_events ON chain_id = runs.id
    ORDER BY runs.id, seq
"""


@dataclass
class Findings:
    checked: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)
    fault_count: int = 0

    def add(self, faults: Iterable[str]) -> None:
        for fault in faults:
            self.fault_count += 1
            if len(self.faults) < FAULTS_LISTED:
                self.faults.append(fault)

    def __str__(self) -> str:
        unlisted = self.fault_count - len(self.faults)
        return "\n  ".join(["", *self.faults, *([f"and {unlisted:,} more"] if unlisted else [])])


def check_store(tx: Tx, secrets: SecretsKey | None = None) -> Findings:
    """Given the secrets key, it also checks that the Gate could still sign."""
    findings = Findings()
    findings.add(f"database: {fault}" for fault in shape_faults(tx) or tx.damage())
    if findings.faults:
        return findings
    if tx.all("SELECT COUNT(*) FROM gate") != [(1,)]:
        findings.add(["database: the table gate has lost its one row"])
    keys, key_faults = check_keys(tx, secrets)
    trust, checked = TrustRoot(keys), findings.checked
    findings.add(key_faults)
    findings.add(_plan_faults(tx))
    findings.add(_actor_faults(tx, checked))
    findings.add(_run_faults(tx, trust, checked))
    findings.add(_reply_faults(tx))
    findings.add(_receipt_faults(tx, trust, checked))
    findings.add(_count_faults(tx, checked))
    return findings


def _plan_faults(tx: Tx) -> Iterator[str]:
    for digest, salt, plan in tx.all("SELECT digest, salt, plan FROM plans"):
        try:
            if plan_digest(json.loads(plan), salt) != digest:
                yield f"plan {digest}: it does not match its digest"
        except ValueError:
            yield f"plan {digest}: it is not JSON"


def _actor_faults(tx: Tx, checked: Counter[str]) -> Iterator[str]:
    for actor_id, thumbprint, key, runs, last_number in tx.stream(
        """SELECT id, thumbprint, public_key,
                  (SELECT COUNT(*) FROM runs WHERE actor_id = actors.id),
                  (SELECT COALESCE(MAX(run_number), 0) FROM runs WHERE actor_id = actors.id)
           FROM actors"""
    ):
        checked["actors"] += 1
        if not isinstance(key, bytes) or PublicKey(key).thumbprint != thumbprint:
            yield f"actor {actor_id}: its key does not match its thumbprint"
        if runs != last_number:
            yield f"actor {actor_id}: it has {runs} runs, but its last is number {last_number}"


def _run_faults(tx: Tx, trust: TrustRoot, checked: Counter[str]) -> Iterator[str]:
    plans = {digest for (digest,) in tx.all("SELECT digest FROM plans")}
    for (run_id, seal, *stored), rows in groupby(tx.stream(_RUNS_WITH_EVENTS), key=lambda row: row[:-3]):
        links = [Link(*row[-3:]) for row in rows if row[-3] is not None]
        checked.update(runs=1, events=len(links), seals=seal is not None)
        try:
            history, correct = _verify(run_id, links, seal, trust)
            if history.created["data"]["plan_digest"] not in plans:
                yield f"run {run_id}: its plan is not in the store"
            for name, found, right in zip(_RUN_FACTS, stored, _facts(history, correct), strict=True):
                if found != right:
                    yield f"run {run_id}: {name} is {found!r}, but its events give {right!r}"
        except (VerificationError, UncheckableError) as error:
            yield f"run {run_id}: {error}"
        except (AttributeError, LookupError, TypeError, ValueError):
            yield f"run {run_id}: its seal or an event of its chain is unreadable"


def _verify(run_id: str, links: list[Link], seal: str | None, trust: TrustRoot) -> tuple[History, int | None]:
    events = [as_event(link) for link in links]
    if any(link.seq != event["seq"] for link, event in zip(links, events, strict=True)):
        raise VerificationError("chain", "an event is stored under another number")
    history = check_workflow(check_chain(events, run_id=run_id))
    if seal is not None:
        verified = verify_run(as_evidence(unpack_seal(seal), events), trust)
        return history, int(verified.assessment["task"]["correct"])
    if history.submission is not None:
        raise VerificationError("seal", "answers were submitted, but there is none")
    return history, None


def _facts(history: History, correct: int | None) -> Row:
    """What the events say that each of _RUN_FACTS should be."""
    created, started = history.created, history.started
    action, permit = history.action or {}, history.permit or {}
    return (
        *(created["data"][name] for name in _RUN_FACTS[:6]),
        Instant(created["at_ms"]).seconds,
        started and started["at_ms"],
        started and started["data"]["deadline_at"],
        history.counter,
        action.get("action_id"),
        action.get("action"),
        permit.get("permit_id"),
        permit.get("expires_at"),
        history.counter if action else None,
        correct,
    )


def _reply_faults(tx: Tx) -> Iterator[str]:
    """An actor's last run leaves no gap when it is lost, but for a day its reply still names it."""
    for actor_id, reply in tx.stream("SELECT actor_id, reply FROM idempotency_records WHERE status = 201"):
        try:
            run_id = json.loads(reply).get("run_id")
        except (AttributeError, TypeError, ValueError):
            yield f"actor {actor_id}: a stored reply is unreadable"
        else:
            if run_id and not tx.one("SELECT 1 FROM runs WHERE id = ?", str(run_id)):
                yield f"run {run_id}: it was acknowledged, and is gone"


def _receipt_faults(tx: Tx, trust: TrustRoot, checked: Counter[str]) -> Iterator[str]:
    for hashed, receipt in tx.stream("SELECT actor_hash, receipt FROM deletions"):
        checked["receipts"] += 1
        try:
            if verify_receipt(receipt, trust).actor_hash != hashed:
                yield f"deletion {hashed}: its receipt is another actor's"
        except VerificationError as error:
            yield f"deletion {hashed}: {error}"


def _count_faults(tx: Tx, checked: Counter[str]) -> Iterator[str]:
    def by_cohort(sql: str) -> Counter[tuple[str, str]]:
        return Counter({(study_id, cohort): count for study_id, cohort, count in tx.all(sql)})

    spent = by_cohort("SELECT study_id, cohort, COUNT(*) FROM invitations WHERE spent = 1 GROUP BY 1, 2")
    actors = by_cohort("SELECT study_id, cohort, COUNT(*) FROM actors GROUP BY 1, 2")
    withdrawn = by_cohort("SELECT study_id, cohort, total FROM withdrawals")
    for cohort in sorted({*spent, *actors, *withdrawn}):
        if spent[cohort] != actors[cohort] + withdrawn[cohort]:
            yield (
                f"cohort {cohort[1]!r} of {cohort[0]}: {spent[cohort]} invitations were spent, but it has "
                f"{actors[cohort]} actors and {withdrawn[cohort]} withdrawals"
            )
    if withdrawn.total() != checked["receipts"]:
        yield f"withdrawals: {withdrawn.total()} are counted, but {checked['receipts']} have receipts"
