"""Drawing a run's questions from the researcher's items, and finding their answer key again."""

import hmac
import random
from collections.abc import Iterable
from typing import Any

from typing_extensions import TypedDict

from beacon_gate.identity.actors import Actor
from beacon_gate.protocol.encoding import new_id
from beacon_gate.study.answers import Question
from beacon_gate.study.design import Item
from beacon_gate.study.plans import Plan, Secrets

_INSTRUCTIONS = "Answer every question."


class ItemsTask(TypedDict):
    task_id: str
    kind: str
    instructions: str


def draw_items(
    plan: Plan, secrets: Secrets, actor: Actor, run_number: int
) -> tuple[ItemsTask, list[Question]]:
    task, pool = plan.design.task, list(plan.pools[actor.cohort].values())
    lot = hmac.digest(secrets.seed.encode(), f"items {actor.participant} {run_number}".encode(), "sha256")
    drawn = random.Random(lot).sample(pool, task.per_run or len(pool))
    return (
        {"task_id": new_id("tsk"), "kind": "items", "instructions": task.instructions or _INSTRUCTIONS},
        [_question(task.items[at]) for at in drawn],
    )


def answer_key(plan: Plan, secrets: Secrets, cohort: str, question_ids: Iterable[str]) -> dict[str, Any]:
    return {question_id: secrets.keys[plan.pools[cohort][question_id]] for question_id in question_ids}


def _question(item: Item) -> Question:
    question: Question = {"id": item.id, "type": item.type, "prompt": item.prompt}
    return {**question, "options": item.options} if item.options else question
