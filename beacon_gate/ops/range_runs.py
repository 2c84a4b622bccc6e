"""What joins the trap range to the rest of the Gate: an actor's study, and a run's token."""

import uuid

from beacon_gate.identity.actors import lock_actor
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.ops.gate import Gate
from beacon_gate.protocol.encoding import b64url, sha256
from beacon_gate.settings import Settings
from beacon_gate.store.interface import Tx
from beacon_gate.study.consent import require_consent
from beacon_gate.study.studies import get_study, require_running
from beacon_gate.trap_range.runs import Run, open_run, token_invalid
from beacon_gate.trap_range.visits import Visit, Visitor


def new_visit(gate: Gate, settings: Settings, tx: Tx, visitor: Visitor) -> Visit:
    def require_taking_part(actor_id: str) -> None:
        """An actor's run is data about them, so it needs an open study and their consent, as any run does."""
        if (actor := lock_actor(tx, actor_id)) is None:
            raise token_invalid()
        require_running((study := get_study(tx, actor.study_id)).status)
        require_consent(tx, actor, study)

    return Visit(tx, visitor, gate.clock(), gate.keyring, gate.secrets, settings, require_taking_part)


def open_range_run(visit: Visit, user_agent: str | None, label: str | None) -> Run:
    run_id = str(uuid.uuid4())
    return open_run(visit, run_id, sha256(run_token(visit.secrets, run_id).encode()), user_agent, label)


def run_token(secrets: SecretsKey, run_id: str) -> str:
    """Derived, so that a signed request's reply can be stored for its retries without it."""
    return f"bgr_{b64url(secrets.keyed_hash('range token', run_id))}"
