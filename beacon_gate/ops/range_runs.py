"""Opening an observed run on the trap range, for anyone or for a study's actor."""

import uuid

from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.protocol.encoding import b64url, sha256
from beacon_gate.study.consent import require_consent
from beacon_gate.study.studies import get_study, require_running
from beacon_gate.trap_range.runs import Run, open_run
from beacon_gate.trap_range.visits import Visit


def open_range_run(visit: Visit, user_agent: str | None, label: str | None) -> Run:
    """An actor's run is data about them, so it needs an open study and their consent, as any run does."""
    if actor := visit.visitor.actor:
        require_running((study := get_study(visit.tx, actor.study_id)).status)
        require_consent(visit.tx, actor, study)
    run_id = str(uuid.uuid4())
    return open_run(visit, run_id, sha256(run_token(visit.secrets, run_id).encode()), user_agent, label)


def run_token(secrets: SecretsKey, run_id: str) -> str:
    """Derived, so that a signed request's reply can be stored for its retries without it."""
    return f"bgr_{b64url(secrets.keyed_hash('range token', run_id))}"
