"""A study's next plan as a note in the journal, which only a store that has the plan before it can read."""

import json
from typing import NamedTuple

from beacon_gate.ledger.journal import Journal
from beacon_gate.ledger.sealed_notes import NoteKey
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.protocol.instant import Instant
from beacon_gate.store.interface import Tx
from beacon_gate.study.plans import SECRETS_COLUMN, load_secrets
from beacon_gate.study.studies import Study, adopt_plan


class NotedPlan(NamedTuple):
    """A row of `plans`, with its secrets in the clear."""

    digest: str
    salt: str
    plan: str
    return_urls: str | None
    secrets: str

    @property
    def is_made_by_opening(self) -> bool:
        return "draft" in json.loads(self.plan)


def supersede_plan(
    tx: Tx, study: Study, digest: str, key: SecretsKey, journal: Journal, now: Instant
) -> None:
    """Give the study a plan that has just been saved. Call this last, as for any line of the journal."""
    [(salt, plan, urls, encrypted)] = tx.all(
        "SELECT salt, plan, return_urls, encrypted_secrets FROM plans WHERE digest = ?", digest
    )
    secrets = key.decrypt(encrypted, column=SECRETS_COLUMN).decode()
    note = _note_key(tx, study, key).seal([digest, salt, plan, urls, secrets])
    adopt_plan(tx, study, digest)
    line = {"study_id": study.id, "follows": study.plan.digest, "note": note}
    if study.status == "draft":
        journal.record(tx, "new_draft", now, **line)
    else:
        journal.record_logged(tx, "amendment", now, **line)


def noted_plan(tx: Tx, study: Study, note: str, key: SecretsKey) -> NotedPlan:
    """Raise TypeError unless the note was written while the study had this plan."""
    return NotedPlan(*_note_key(tx, study, key).open(note))


def adopt_noted_plan(tx: Tx, study: Study, noted: NotedPlan, key: SecretsKey) -> None:
    tx.execute(
        "INSERT INTO plans (digest, salt, plan, return_urls, encrypted_secrets) VALUES (?, ?, ?, ?, ?)",
        *noted[:4],
        key.encrypt(noted.secrets.encode(), column=SECRETS_COLUMN),
    )
    adopt_plan(tx, study, noted.digest)


def _note_key(tx: Tx, study: Study, key: SecretsKey) -> NoteKey:
    """The seed's salt is never disclosed."""
    return NoteKey("plan", load_secrets(tx, study.plan.digest, key).seed_salt)
