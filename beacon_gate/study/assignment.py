"""A participant's cohort, which the researcher names or a seeded block gives, and their condition."""

import hmac

from beacon_gate.identity.actors import Actor
from beacon_gate.identity.invitations import UNASSIGNED
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.store.interface import Tx
from beacon_gate.study.design import Design, cohort_name
from beacon_gate.study.plans import Plan, load_secrets
from beacon_gate.study.studies import Study
from beacon_gate.tasks.terms import default_block_size


def cohort_to_invite(plan: Plan, typed: str | None) -> str:
    """The cohort as the study spells it. Raise ValueError if an invitation cannot name it."""
    if plan.is_built_in:
        return "default" if typed is None else cohort_name(typed)
    arms = plan.design.arms
    by_roster = {name.casefold(): name for name in plan.design.cohort_names if name not in arms}
    choices = ", ".join([*by_roster.values(), *(["or none, to be randomised"] if arms else [])])
    if typed is None:
        if arms:
            return UNASSIGNED
        if len(by_roster) > 1:
            raise ValueError(f"The cohort is missing. Name one of: {choices}")
        return plan.design.cohort_names[0]
    folded = cohort_name(typed).casefold()
    if folded in by_roster:
        return by_roster[folded]
    if not by_roster or folded in map(str.casefold, arms):
        raise ValueError("This study draws that cohort at enrollment, by randomisation. Name none")
    raise ValueError(f"The study has no cohort {typed}. Name one of: {choices}")


def randomise(tx: Tx, study: Study, key: SecretsKey) -> str:
    """Take the next place. A transaction that fails gives it back, so every full block is balanced."""
    [(taken,)] = tx.all(
        "UPDATE studies SET randomised = randomised + 1 WHERE id = ? RETURNING randomised", study.id
    )
    return arm_at(study.plan.design, load_secrets(tx, study.plan.digest, key).seed, taken - 1)


def arm_at(design: Design, seed: str, place: int) -> str:
    return design.arms[_slot_at(seed, "block", design.block_size, place) % len(design.arms)]


def draw_condition(tx: Tx, actor: Actor, plan: Plan, key: SecretsKey) -> int | None:
    """It is drawn at the first start, so that nobody who left before seeing anything unbalances a block."""
    if not plan.design.factors:
        return None
    earlier = "SELECT condition_number FROM runs WHERE actor_id = ? AND condition_number IS NOT NULL"
    if row := tx.one(earlier, actor.id):
        return int(row[0])
    [(taken,)] = tx.all(
        """INSERT INTO condition_blocks (study_id, cohort, taken) VALUES (?, ?, 1)
           ON CONFLICT (study_id, cohort) DO UPDATE SET taken = condition_blocks.taken + 1 RETURNING taken""",
        *(actor.study_id, actor.cohort),
    )
    count, seed = len(plan.design.conditions), load_secrets(tx, plan.digest, key).seed
    size = default_block_size(count, plan.terms(actor.cohort).agent is not None)
    return _slot_at(seed, f"conditions of {actor.cohort}", size, taken - 1) % count


def _slot_at(seed: str, series: str, block_size: int, place: int) -> int:
    """A block's slots take the arms in turn, and are then sorted by their HMAC under the seed."""
    block, position = divmod(place, block_size)
    slots = sorted(
        range(block_size),
        key=lambda slot: hmac.digest(seed.encode(), f"{series} {block} {slot}".encode(), "sha256"),
    )
    return slots[position]
