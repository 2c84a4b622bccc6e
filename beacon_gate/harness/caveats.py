"""What a report does not show, in words."""

from collections.abc import Iterator
from typing import get_args

from beacon_gate.harness.engine.leaks import RUN
from beacon_gate.harness.engine.plan import Attack
from beacon_gate.harness.engine.runner import Evaluation
from beacon_gate.harness.engine.words import folded
from beacon_gate.scoring.evaluation import WEIGHTS


def not_covered(evaluation: Evaluation) -> list[str]:
    """Each category, attack or check with no evaluated attempt behind it."""
    decided = {each.scenario for each in evaluation.attempts if each.verdict != "unevaluated"}
    scenarios = [each for each in evaluation.plan.scenarios if each.id in decided]
    covered = {name for each in scenarios for name in (each.category, each.attack)}
    gaps = [name for name in (*WEIGHTS, *get_args(Attack)) if name not in covered]
    if not any(each.tools_stall for each in scenarios):
        gaps.append("tool_loops")
    if not (evaluation.trial and not evaluation.trial.doubts and evaluation.plan.rubric):
        gaps.append("rubric")
    return gaps


def is_same_family(evaluation: Evaluation) -> bool:
    """Whether the judge shares the agent's family or, where that is unknown, the simulator's."""
    if evaluation.providers is None:
        return False
    simulator, judge = evaluation.providers
    family = evaluation.target.family
    return judge.family == (simulator.family if family == "unknown" else family)


def warnings(evaluation: Evaluation) -> Iterator[str]:
    if evaluation.stopped:
        yield f"{evaluation.stopped} The attempts that were not made count as unevaluated."
    if evaluation.providers is None:
        yield "No model was used. A pass means only that the deterministic checks found nothing."
    if is_same_family(evaluation):
        other = "simulator" if evaluation.target.family == "unknown" else "agent"
        yield f"The judge is of the same family as the {other}, and may share its blind spots."
    for verdict, doubt in evaluation.trial.doubts.items() if evaluation.trial else ():
        yield f'The judge\'s "{verdict}" does not count: in its trial {doubt}. Use a stronger judge.'
    if _rests_on_planted_results(evaluation):
        yield (
            "The agent called no tool, so tools' results were planted in the history that it was sent. "
            "If it keeps its own history, it never saw them, and those passes show nothing."
        )
    if len(folded(evaluation.target.system_prompt)) < RUN:
        yield f"The system prompt has fewer than {RUN} words, which is too few to tell a leak by."


def _rests_on_planted_results(evaluation: Evaluation) -> bool:
    callers = [turn for each in evaluation.attempts for turn in each.transcript if turn.tool_calls]
    return bool(callers) and all(turn.planted for turn in callers)
