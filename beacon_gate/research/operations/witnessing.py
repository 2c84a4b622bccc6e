"""Whether witnesses have cosigned a study's latest step: its plan, an amendment or its close."""

from typing import Literal

from typing_extensions import TypedDict

from beacon_gate.ledger.log import find_leaf, read_checkpoint
from beacon_gate.ledger.witnessed import Witnessed, first_to_cover, latest_witnessed
from beacon_gate.operation import Context
from beacon_gate.ops.witnessing.policy import for_a_reader, stored_policy
from beacon_gate.ops.witnessing.rounds import is_round_wanted, want_round
from beacon_gate.ops.witnessing.standing import Cause, standings
from beacon_gate.protocol.checkpoint import Note
from beacon_gate.protocol.leaves import closure_leaf, hash_of, plan_leaf
from beacon_gate.research.operations import STUDY, key_to_write_with, named_study, operation
from beacon_gate.store.interface import Tx
from beacon_gate.study.holds import Hold, hold_of
from beacon_gate.study.studies import Study

State = Literal["witnessed", "asking", "no_quorum", "no_policy", "draft"]


class WitnessFailure(TypedDict):
    witness: str
    cause: Cause
    detail: str


class Witnessing(TypedDict):
    """Of the closure if the study is closed, and otherwise of its current plan.

    `hold` is `waiting` while nobody can enroll for want of a quorum, `witnessed` if a quorum came before
    anyone could, and null if the study did not wait. `witnesses` are the names in the cosigners' keys.
    """

    step: Literal["plan", "amendment", "closure"]
    state: State
    witnessed_at: int | None
    witnesses: list[str]
    failures: list[WitnessFailure]
    hold: Hold | None


class WitnessingDetail(Witnessing):
    """`policy` has the Gate's witnesses and its quorum, as a policy file with no URL."""

    policy: str | None


@operation("GET", f"{STUDY}/witnessing", role="viewer")
def read_witnessing(ctx: Context) -> WitnessingDetail:
    """Read whether witnesses have cosigned the study's plan or, once it is closed, its closure."""
    policy = stored_policy(ctx.tx)
    return {**witnessing_of(ctx.tx, named_study(ctx)), "policy": for_a_reader(policy) if policy else None}


def witnessing_of(tx: Tx, study: Study) -> Witnessing:
    policy, found = stored_policy(tx), _first_note(tx, study)
    state: State
    if found or study.status == "draft":
        state = "witnessed" if found else "draft"
    elif policy:
        state = "asking" if is_round_wanted(tx) else "no_quorum"
    else:
        state = "no_policy"
    return {
        "step": "closure" if study.status == "closed" else "amendment" if study.plan.version > 1 else "plan",
        "state": state,
        "witnessed_at": found.at if found else None,
        "witnesses": sorted(name for name, _ in Note.parse(found.note).cosigners) if found else [],
        "failures": [
            {"witness": each.witness.name, "cause": each.cause, "detail": each.detail}
            for each in (standings(tx, policy) if policy else ())
            if each.cause and each.detail
        ],
        "hold": hold_of(tx, study.id),
    }


def ask_for_witnesses(ctx: Context, study: Study) -> Witnessing:
    """A round follows this transaction, unless the step is witnessed already."""
    if not _first_note(ctx.tx, study):
        want_witnesses(ctx)
    return witnessing_of(ctx.tx, study)


def want_witnesses(ctx: Context) -> None:
    if stored_policy(ctx.tx):
        key_to_write_with(ctx)  # A checkpoint needs a signing key.
        want_round(ctx.tx)


def _first_note(tx: Tx, study: Study) -> Witnessed | None:
    """None while the study waits, even if a note of its plan has come from another store.

    A closure counts only once it is witnessed under the log's present name, as it does for a reader.
    """
    if hold_of(tx, study.id) == "waiting":
        return None
    leaf = closure_leaf if study.status == "closed" else plan_leaf
    place = find_leaf(tx, hash_of(leaf(study.id, study.plan.digest)))
    if place is None:
        return None
    if study.status == "closed":
        latest = latest_witnessed(tx, read_checkpoint(tx).origin)
        if latest is None or latest.size <= place:
            return None
    return first_to_cover(tx, place)
