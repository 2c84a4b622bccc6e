"""Excluding everyone in a table. Every row is checked before any is written."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from beacon_gate.errors import listed
from beacon_gate.identity.actors import Actor, lock_actor
from beacon_gate.operation import Context
from beacon_gate.protocol.fields import Fields, validated
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.research.operations import STUDY, named_study, operation
from beacon_gate.research.operations.people import NewExclusion, Person, actor_to_exclude
from beacon_gate.research.steps import Steps, batches, in_steps
from beacon_gate.study.exclusions import exclude_for_good

MOST_ROWS = 10_000


class ExclusionRow(Person):
    """`row` is what a refusal calls it, by default its position."""

    reason: str | None = None
    row: int | None = None


class ExclusionTable(Fields):
    """`reason` is for each row that has none of its own."""

    rows: Annotated[list[ExclusionRow], Field(min_length=1, max_length=MOST_ROWS, fail_fast=True)]
    reason: str | None = None


class Exclusions(TypedDict):
    """Those who were `excluded_before` keep their first reason."""

    excluded: int
    excluded_before: int


@in_steps
@operation("POST", f"{STUDY}/exclusions/table")
def exclude_table(steps: Steps, table: ExclusionTable) -> Exclusions:
    """Set aside every participant in a table, for good. If one row is wrong, nobody is."""
    reasons = steps.read(lambda ctx: _reasons_in(ctx, table))
    counts = [steps.write(partial(_exclude, batch)) for batch in batches(list(reasons.items()))]
    new, present = map(sum, zip(*counts, strict=True))
    return {"excluded": new, "excluded_before": present - new}


def _exclude(batch: Sequence[tuple[Actor, str]], ctx: Context) -> tuple[int, int]:
    """How many are newly excluded, and of how many: some may have withdrawn since the rows were checked."""
    reasons = {actor: reason for actor, reason in batch if lock_actor(ctx.tx, actor.id)}
    return exclude_for_good(ctx.tx, named_study(ctx), reasons, ctx.journal, ctx.now), len(reasons)


def _reasons_in(ctx: Context, table: ExclusionTable) -> dict[Actor, str]:
    named_study(ctx)
    reasons: dict[Actor, str] = {}
    faults = []
    for position, row in enumerate(table.rows, start=1):
        try:
            asked = _exclusion_in(row, table.reason)
            if reasons.setdefault(actor_to_exclude(ctx, asked), asked.reason) != asked.reason:
                raise Refusal(
                    Code.CONFLICT, "An earlier row gives this participant another reason. Keep one."
                )
        except Refusal as refusal:
            faults.append(f"row {row.row or position}: {refusal.detail}")
    if faults:
        raise Refusal(Code.INVALID_REQUEST, listed("Nobody was excluded.", faults), field="rows")
    return reasons


def _exclusion_in(row: ExclusionRow, common_reason: str | None) -> NewExclusion:
    if not (row.label or row.invitation_id or row.actor_id):
        raise Refusal(Code.INVALID_REQUEST, "It names nobody.")
    if not (reason := row.reason or common_reason):
        raise Refusal(Code.INVALID_REQUEST, "It has no reason. Give one in the table, or --reason for all.")
    return validated(NewExclusion, {**row.model_dump(exclude={"row"}), "reason": reason})
