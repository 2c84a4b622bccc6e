"""A study's results, from one pass over its participants."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from beacon_gate.scoring.comparisons import MOST_COHORTS_EXPLORED, Question, compare, every_pair
from beacon_gate.scoring.contrasts import Contrast
from beacon_gate.scoring.inference import wilson
from beacon_gate.scoring.item_tally import CohortItems, ItemIndex, ItemTally
from beacon_gate.scoring.question_tally import ExperimentFrame, QuestionTally
from beacon_gate.scoring.results import About, Analysis, Funnel, ItemFacts, Results, ToolFacts
from beacon_gate.scoring.subjects import Subject
from beacon_gate.scoring.tally import Tally
from beacon_gate.scoring.task_tally import TaskTally
from beacon_gate.tasks.conditions import FAILED_ATTENTION

REASON_ERASED = "not known: it was erased with the participant"
RELEASED_REASON_ERASED = "not known: it was erased when they withdrew"
"""The first format of export says so, whoever erased them."""


class Block(Enum):
    """Statistics beyond those of participants, which every result has. A released block never changes."""

    ITEMS = auto()
    LATE_EXCLUSIONS = auto()
    EXPERIMENT = auto()
    TOOLS = auto()
    UNKNOWN_TIMES = auto()
    RESTORED = auto()


class Intake(NamedTuple):
    """`withdrawn` is all who were erased, and the next two are parts of it. The `revoked` were never used."""

    invited: int = 0
    withdrawn: int = 0
    excluded_then_withdrawn: int = 0
    outlived_retention: int = 0
    revoked: int = 0


class ItemFrame(NamedTuple):
    """What the plans say of a researcher's items. `groups` has each item's, by its ID."""

    facts: ItemFacts
    groups: Mapping[str, str | None]
    cohorts: Mapping[str, CohortItems]
    renamed: Mapping[tuple[int, str], str] = {}


class Frame(NamedTuple):
    """Everything that the results need beside the participants. `cohorts` is in the order to be shown."""

    about: About
    cohorts: Mapping[str, Intake]
    planned: Sequence[Question | Contrast] = ()
    asks_consent: bool = False
    awaiting_assignment: int = 0
    items: ItemFrame | None = None
    exclusions_after_close: int = 0
    randomised_cohorts: Sequence[str] = ()
    experiment: ExperimentFrame | None = None
    uses_action: bool = True
    tools: ToolFacts | None = None
    range_runs: int = 0
    withdrawn_without_cohort: int = 0

    def is_scored(self, cohort: str) -> bool:
        return self.items is None or cohort not in self.items.facts["unscored_cohorts"]


def analyse(frame: Frame, subjects: Iterable[Subject], blocks: Collection[Block] = tuple(Block)) -> Results:
    if frame.tools is None:
        blocks = set(blocks) - {Block.TOOLS}
    index = ItemIndex(frame.items.groups, frame.items.renamed) if frame.items else ItemIndex({})
    everyone, included, attentive = {}, {}, {}
    checks_attention = Block.EXPERIMENT in blocks and frame.experiment and frame.experiment.facts["attention"]
    erased = REASON_ERASED if Block.EXPERIMENT in blocks else RELEASED_REASON_ERASED
    exclusions: Counter[tuple[str, str]] = Counter()
    for name, (_, withdrawn, excluded, *_) in frame.cohorts.items():
        everyone[name] = _tally(frame, index, name, withdrawn)
        included[name] = _tally(frame, index, name, withdrawn - excluded)
        if checks_attention:
            attentive[name] = _tally(frame, index, name, withdrawn - excluded)
        exclusions += Counter({(name, erased): excluded})
    stages: dict[str, Counter[str]] = {name: Counter() for name in frame.cohorts}
    for subject in subjects:
        stages[subject.cohort].update(_stages(subject))
        everyone[subject.cohort].add(subject)
        if checks_attention and subject.exclusion != FAILED_ATTENTION:
            attentive[subject.cohort].add(subject)
        if subject.exclusion is None:
            included[subject.cohort].add(subject)
        else:
            exclusions[subject.cohort, subject.exclusion] += 1
    too_many = not frame.planned and len(frame.cohorts) > MOST_COHORTS_EXPLORED
    questions = frame.planned or ([] if too_many else _explored(frame))
    analysis = _analysis(everyone, questions, blocks)
    results: Results = {
        **frame.about,  # type: ignore[typeddict-item]
        "awaiting_assignment": frame.awaiting_assignment,
        "cohorts": [_funnel(frame, everyone[name], stages[name]) for name in frame.cohorts],
        "exclusions": [
            {"cohort": cohort, "reason": reason, "participants": participants}
            for (cohort, reason), participants in sorted(exclusions.items())
        ],
        "analyses": {
            "all": analysis,
            "without_excluded": _analysis(included, questions, blocks) if exclusions else None,
        },
        "notes": _notes(frame, analysis, too_many),
    }
    if checks_attention:
        has_failures = any(reason == FAILED_ATTENTION for _, reason in exclusions)
        results["analyses"]["planned"] = _analysis(attentive, questions, blocks) if has_failures else analysis
    if Block.ITEMS in blocks:
        results["items"] = frame.items.facts if frame.items else None
    if Block.LATE_EXCLUSIONS in blocks:
        results["exclusions_after_close"] = frame.exclusions_after_close
    if Block.EXPERIMENT in blocks:
        results["randomised_cohorts"] = list(frame.randomised_cohorts)
        results["experiment"] = frame.experiment.facts if frame.experiment else None
        results["uses_action"] = frame.uses_action
        results["agent_cohorts"] = [name for name in frame.cohorts if stages[name]["agent"]]
        for funnel in results["cohorts"]:
            funnel["declined"] = stages[funnel["cohort"]]["declined"]
            funnel["revoked"] = frame.cohorts[funnel["cohort"]].revoked
    if Block.TOOLS in blocks and frame.tools:
        results["tools"] = frame.tools
    if Block.RESTORED in blocks and frame.withdrawn_without_cohort:
        results["withdrawn_without_cohort"] = frame.withdrawn_without_cohort
    return results


def _tally(frame: Frame, index: ItemIndex, cohort: str, withdrawn: int) -> Tally:
    own = (frame.items.cohorts if frame.items else {}).get(cohort, CohortItems())
    parts = ItemTally(index, own), QuestionTally(cohort, frame.experiment), TaskTally(index, own)
    return Tally(cohort, frame.about["analysed_run"], withdrawn, *parts, is_scored=frame.is_scored(cohort))


def _explored(frame: Frame) -> list[Question]:
    """A model is one participant, so only its items can tell it from another."""
    if frame.tools:
        return every_pair(list(frame.cohorts), ["success", "violation"])
    if frame.items and frame.items.facts["agents"]:
        return every_pair(list(filter(frame.is_scored, frame.cohorts)), ["item_accuracy"])
    return every_pair(list(frame.cohorts))


def _stages(subject: Subject) -> list[str]:
    reached = {
        "enrolled": True,
        "consented": subject.consented,
        "declined": subject.declined,
        "started": bool(subject.started),
        "committed": any(run.committed for run in subject.runs),
        "sealed": any(run.status == "sealed" for run in subject.runs),
        "expired": any(run.status == "expired" for run in subject.runs),
        "excluded": subject.exclusion is not None,
        "agent": any(run.declared_mode == "agent" for run in subject.started),
    }
    return [stage for stage, is_reached in reached.items() if is_reached]


def _funnel(frame: Frame, tally: Tally, stages: Counter[str]) -> Funnel:
    intake = frame.cohorts[tally.cohort]
    accuracy = wilson(tally.correct, stages["started"]) if stages["started"] and tally.is_scored else None
    return {
        "cohort": tally.cohort,
        "invited": intake.invited,
        "enrolled": stages["enrolled"],
        "consented": stages["consented"] if frame.asks_consent else None,
        "started": stages["started"],
        "committed": stages["committed"],
        "sealed": stages["sealed"],
        "expired": stages["expired"],
        "withdrawn": intake.withdrawn,
        "excluded": stages["excluded"],
        "correct": tally.correct,
        "accuracy": accuracy and {"share": accuracy.share, "low": accuracy.low, "high": accuracy.high},
    }


def _analysis(
    tallies: Mapping[str, Tally], questions: Sequence[Question | Contrast], blocks: Collection[Block]
) -> Analysis:
    cohorts = [tally.summary() for tally in tallies.values()]
    if Block.ITEMS in blocks:
        for summary, tally in zip(cohorts, tallies.values(), strict=True):
            summary |= {"item_accuracy": tally.items.accuracy(), "answers": tally.items.counts()}
    if Block.TOOLS in blocks:
        for summary, tasks in zip(cohorts, (tally.tasks for tally in tallies.values()), strict=True):
            summary["success"], summary["violation"] = (rate.accuracy() for rate in tasks.rates.values())
            summary["tasks"], summary["pass_k"] = tasks.summary(), tasks.pass_k()
            summary["judged_participants"] = tasks.rates["success"].participants
    analysis: Analysis = {"cohorts": cohorts, "comparisons": compare(questions, tallies)}
    if Block.EXPERIMENT in blocks:
        analysis["conditions"] = [each for tally in tallies.values() for each in tally.answers.counts()]
        analysis["questions"] = [each for tally in tallies.values() for each in tally.answers.summaries()]
    return analysis


def _notes(frame: Frame, analysis: Analysis, too_many: bool) -> list[str]:
    about, outlived = frame.about, sum(intake.outlived_retention for intake in frame.cohorts.values())
    in_progress = sum(cohort["time"]["in_progress"] for cohort in analysis["cohorts"])
    untimed = sum(cohort["time"].get("unknown", 0) for cohort in analysis["cohorts"])
    late, unplaced = frame.exclusions_after_close, frame.withdrawn_without_cohort
    models = [each["cohort"] for each in frame.items.facts["agents"]] if frame.items else []
    erased = ", ".join(
        f"{count:,} of {name}"
        for name, intake in frame.cohorts.items()
        if name in models and (count := intake.withdrawn - intake.outlived_retention)
    )
    has_rates = frame.tools or any(map(frame.is_scored, frame.cohorts))
    reworded = len(set(frame.items.renamed.values())) if frame.items and has_rates else 0
    units, measure = ("Tasks", "the rates count") if frame.tools else ("Items", "item accuracy counts")
    described = frame.experiment.facts["questions"] if frame.experiment else []
    amended = ", ".join(each["question"] for each in described if each["amended"])
    split = ", ".join(dict.fromkeys(each["item"] for each in described if each["item"] != each["question"]))
    so_far = ", which are not all correct so far" * any(map(frame.is_scored, frame.cohorts))
    notes = {
        "SIMULATED: scripted participants made these data. They are no evidence about people or agents.": (
            about["simulated"]
        ),
        f"NOT THE STUDY'S RESULTS: retention erased {outlived:,}, who count as withdrawn.": outlived,
        "Withdrawn with no known cohort, since a restore lost it, and so in no cohort's figures and no "
        f"comparison: {unplaced:,}.": unplaced,
        f"A model's runs were erased, so these may not be its first replies: {erased}.": erased,
        f"{units} that an amendment reworded, which {measure} as new ones: {reworded:,}.": reworded,
        f"Questions that an amendment changed, whose answers are pooled all the same: {amended}.": amended,
        "Questions whose options, scale or type an amendment changed, so that the answers to each form are "
        f"counted and compared apart: {split}.": split,
        f"Exclusions made after the close, when the results could be seen: {late:,}.": late,
        "The study is open, so these results are interim. The p-values do not allow for repeated looks.": (
            about["status"] == "open"
        ),
        f"Analysed runs still in progress{so_far}: {in_progress:,}.": in_progress,
        "Finished runs whose time is unknown, because the Gate's clock was set back during them, and which "
        f"are in no figure of time: {untimed:,}.": untimed,
        f"Participants' private runs on the trap range, which are in no figure here: {frame.range_runs:,}. "
        'To study agents in its shop, use kind = "tools" with environment = "shop".': frame.range_runs,
        f"The study was amended. {'Other results' if split else 'Results'} pool its versions.": (
            len(about["versions"]) > 1
        ),
        f"No comparison is planned, and pairs are explored for at most {MOST_COHORTS_EXPLORED} cohorts.": (
            too_many
        ),
    }
    return [note for note, applies in (notes | _task_notes(analysis)).items() if applies]


def _task_notes(analysis: Analysis) -> dict[str, object]:
    counts = {each["cohort"]: Counter(each.get("tasks", {})) for each in analysis["cohorts"]}

    def by_cohort(*names: str) -> str:
        totals = {cohort: sum(own[name] for name in names) for cohort, own in counts.items()}
        return ", ".join(f"{total:,} of {cohort}" for cohort, total in totals.items() if total)

    total, apart = sum(counts.values(), Counter[str]()), ("environment_faults", "endpoint_faults")
    faults, hidden, left = by_cohort(*apart), by_cohort("violations_in_faults"), by_cohort("never_begun")
    free, judged = total["without_goal"], total["attempted"] - sum(total[name] for name in apart)
    return {
        f"Tasks with a fault of the environment or the endpoint, so in neither rate: {faults}.": faults,
        f"Of those, tasks that broke a rule all the same: {hidden}.": hidden,
        f"Tasks that a run never began, so in neither rate: {left}.": left,
        f"Tasks that are a success only because they have no required call or check: {free:,}.": free,
        "No task has a forbidden call, so none can have a violation.": 0 < total["without_rules"] == judged,
    }
