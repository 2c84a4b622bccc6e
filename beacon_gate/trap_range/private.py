"""An actor's own runs: exporting them, and retiring their leaves before an erasure."""

from contextlib import suppress

from typing_extensions import TypedDict

from beacon_gate.protocol.range_evidence import Step
from beacon_gate.store.interface import Tx
from beacon_gate.trap_range.cards import UNREADABLE, Bundle, find_card, read_bundle, retire_leaf
from beacon_gate.trap_range.runs import Run, runs_of
from beacon_gate.trap_range.steps import read_steps


class UnsealedRun(TypedDict):
    runId: str
    actorKey: str | None
    userAgent: str | None
    label: str | None
    replay: list[Step]


def export_range_runs(tx: Tx, actor_id: str) -> list[Bundle | UnsealedRun]:
    return [_exported(tx, run) for run in runs_of(tx, actor_id)]


def retire_range_leaves(tx: Tx, actor_id: str) -> None:
    for run in runs_of(tx, actor_id):
        if card := find_card(tx, run.id):
            retire_leaf(tx, card)


def _exported(tx: Tx, run: Run) -> Bundle | UnsealedRun:
    """If its card is unreadable, the actor still gets what can be read of its steps."""
    if card := find_card(tx, run.id):
        with suppress(*UNREADABLE):
            return read_bundle(tx, card)
    return {
        "runId": run.id,
        "actorKey": run.actor_key,
        "userAgent": run.user_agent,
        "label": run.label,
        "replay": read_steps(tx, run.id)[0],
    }
