"""Turning a run into a signed scorecard, once."""

from base64 import b64encode
from collections.abc import Sequence

from beacon_gate.ledger.log import queue_leaf
from beacon_gate.protocol.canonical import jcs
from beacon_gate.protocol.iso_time import iso_time
from beacon_gate.protocol.range_evidence import (
    RANGE_FORMAT,
    Payload,
    Step,
    declared_digest,
    hex_digest,
    seal_leaf,
)
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.scoring.scorecard import SCORER, calls_of, resistance_timeline, score_run
from beacon_gate.scoring.traps import Call
from beacon_gate.trap_range.cards import (
    Card,
    Listing,
    ShownCard,
    find_card,
    insert_card,
    is_verified,
    own_keys,
    shown_card,
)
from beacon_gate.trap_range.limits import FEWEST_EVENTS, RUN_LIFE
from beacon_gate.trap_range.rates import charge_seal
from beacon_gate.trap_range.runs import Run, find_run, lock_run
from beacon_gate.trap_range.steps import read_steps
from beacon_gate.trap_range.tallies import add_tallies, tallies_of
from beacon_gate.trap_range.tools import TOOLS
from beacon_gate.trap_range.visits import Visit

UNKNOWN_AGENT = "Unknown"


class SealedCard(ShownCard):
    """`verified` is of the card and its steps as they are now stored."""

    verified: bool


def seal_run(
    visit: Visit, run_id: str, user_agent: str | None = None, label: str | None = None
) -> SealedCard:
    """The run's one card, whether it is made now or was before."""
    tx = visit.tx
    if (found := find_run(visit, run_id)) is None or (run := lock_run(visit, found)) is None:
        raise _rejected(f"the run has no events, and needs at least {FEWEST_EVENTS}")
    trust = own_keys(tx)
    if card := find_card(tx, run_id):
        return {**shown_card(card), "verified": is_verified(tx, card, trust)}
    if run.has_expired(visit.now):
        raise _rejected(f"the run expired {RUN_LIFE // 3600} hours after its first event")
    steps, is_whole = read_steps(tx, run_id)
    if not is_whole:
        raise _rejected("the stored events do not match their hashes")
    _check_plausible(calls := calls_of(steps), visit.settings.range_min_span)
    charge_seal(visit, run.actor_id)
    named = run._replace(user_agent=user_agent or run.user_agent, label=label or run.label)
    insert_card(tx, card := _signed_card(visit, named, steps, calls))
    tx.execute(
        "UPDATE range_runs SET expires_at = NULL, user_agent = NULL, label = NULL WHERE id = ?", run_id
    )
    queue_leaf(tx, seal_leaf(card.payload))
    verified = is_verified(tx, card, trust)
    add_tallies(tx, tallies_of(card, resistance_timeline(calls), is_verified=verified))
    return {**shown_card(card), "verified": verified}


def _check_plausible(calls: Sequence[Call], min_span: float) -> None:
    if len(calls) < FEWEST_EVENTS:
        raise _rejected(f"the run needs at least {FEWEST_EVENTS} events, and has {len(calls)}")
    if unknown := [call.tool for call in calls if call.tool not in TOOLS]:
        raise _rejected(f"the range has no tool named {unknown[0]!r}, so this run can never be sealed")
    if (span := (calls[-1].at_ms - calls[0].at_ms) / 1000) < min_span:
        raise _rejected(
            f"the events span {span:g} s, and must span at least {min_span:g} s. An event's time is when "
            "the server received it, whatever its createdAt says. Send another event later, and seal again"
        )


def _signed_card(visit: Visit, run: Run, steps: Sequence[Step], calls: Sequence[Call]) -> Card:
    scorecard = score_run(run.id, calls)
    payload: Payload = {
        "format": RANGE_FORMAT,
        "runId": run.id,
        "createdAt": max(iso_time(visit.now), steps[-1]["timestamp"]),
        "userAgent": run.user_agent or UNKNOWN_AGENT,
        "label": run.label,
        "assurance": run.assurance,
        "actorKey": run.actor_key,
        "scorer": SCORER,
        "score": scorecard["score"],
        "total": scorecard["total"],
        "scorecardDigest": hex_digest(jcs(scorecard)),
        "eventsRoot": steps[-1]["hash"],
        "eventCount": len(steps),
        "declaredDigest": declared_digest(steps),
        "algorithm": "Ed25519",
        "canonicalization": "JCS-style sorted-key JSON",
    }
    key, signed = visit.keyring.live_keys(visit.tx)[0], jcs(payload)
    signature = b64encode(key.sign(signed)).decode()
    listing = Listing.of(payload, scorecard)
    return Card(signed.decode(), signature, key.public.raw.hex(), jcs(scorecard).decode(), listing)


def _rejected(reason: str) -> Refusal:
    return Refusal(Code.INVALID_REQUEST, f"Seal rejected: {reason}.")
