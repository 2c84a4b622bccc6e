"""Which cohort a participant joins: the one that the researcher names, or one drawn from a seeded block."""

import hmac

from beacon_gate.identity.invitations import UNASSIGNED
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.store.interface import Tx
from beacon_gate.study.design import Design, cohort_name
from beacon_gate.study.plans import Plan, load_secrets
from beacon_gate.study.studies import Study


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
    """A block's slots take the cohorts in turn, and are then sorted by their HMAC under the seed."""
    block, position = divmod(place, design.block_size)
    slots = sorted(
        range(design.block_size),
        key=lambda slot: hmac.digest(seed.encode(), f"block {block} {slot}".encode(), "sha256"),
    )
    return design.arms[slots[position] % len(design.arms)]
