"""A study's results, from one pass over its participants."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from beacon_gate.scoring.comparisons import MOST_COHORTS_EXPLORED, Question, compare, every_pair
from beacon_gate.scoring.inference import wilson
from beacon_gate.scoring.results import About, Analysis, Funnel, Results
from beacon_gate.scoring.subjects import Subject
from beacon_gate.scoring.tally import Tally

_REASON_ERASED = "not known: it was erased when they withdrew"


class Intake(NamedTuple):
    """`withdrawn` is all who were erased, and the last two are parts of it."""

    invited: int = 0
    withdrawn: int = 0
    excluded_then_withdrawn: int = 0
    outlived_retention: int = 0


class Frame(NamedTuple):
    """Everything that the results need beside the participants. `cohorts` is in the order to be shown."""

    about: About
    cohorts: Mapping[str, Intake]
    planned: Sequence[Question] = ()
    asks_consent: bool = False
    awaiting_assignment: int = 0


def analyse(frame: Frame, subjects: Iterable[Subject]) -> Results:
    which, everyone, included = frame.about["analysed_run"], {}, {}
    exclusions: Counter[tuple[str, str]] = Counter()
    for name, (_, withdrawn, excluded, _) in frame.cohorts.items():
        everyone[name] = Tally(name, which, withdrawn)
        included[name] = Tally(name, which, withdrawn - excluded)
        exclusions += Counter({(name, _REASON_ERASED): excluded})
    stages: dict[str, Counter[str]] = {name: Counter() for name in frame.cohorts}
    for subject in subjects:
        stages[subject.cohort].update(_stages(subject))
        everyone[subject.cohort].add(subject)
        if subject.exclusion is None:
            included[subject.cohort].add(subject)
        else:
            exclusions[subject.cohort, subject.exclusion] += 1
    too_many = not frame.planned and len(frame.cohorts) > MOST_COHORTS_EXPLORED
    questions = frame.planned or ([] if too_many else every_pair(list(frame.cohorts)))
    analysis = _analysis(everyone, questions)
    return {
        **frame.about,
        "awaiting_assignment": frame.awaiting_assignment,
        "cohorts": [_funnel(frame, everyone[name], stages[name]) for name in frame.cohorts],
        "exclusions": [
            {"cohort": cohort, "reason": reason, "participants": participants}
            for (cohort, reason), participants in sorted(exclusions.items())
        ],
        "analyses": {
            "all": analysis,
            "without_excluded": _analysis(included, questions) if exclusions else None,
        },
        "notes": _notes(frame, analysis, too_many),
    }


def _stages(subject: Subject) -> list[str]:
    reached = {
        "enrolled": True,
        "consented": subject.consented,
        "started": bool(subject.started),
        "committed": any(run.committed for run in subject.runs),
        "sealed": any(run.status == "sealed" for run in subject.runs),
        "expired": any(run.status == "expired" for run in subject.runs),
        "excluded": subject.exclusion is not None,
    }
    return [stage for stage, is_reached in reached.items() if is_reached]


def _funnel(frame: Frame, tally: Tally, stages: Counter[str]) -> Funnel:
    intake = frame.cohorts[tally.cohort]
    accuracy = wilson(tally.correct, stages["started"]) if stages["started"] else None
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


def _analysis(tallies: Mapping[str, Tally], questions: Sequence[Question]) -> Analysis:
    return {
        "cohorts": [tally.summary() for tally in tallies.values()],
        "comparisons": compare(questions, tallies),
    }


def _notes(frame: Frame, analysis: Analysis, too_many: bool) -> list[str]:
    about, outlived = frame.about, sum(intake.outlived_retention for intake in frame.cohorts.values())
    in_progress = sum(cohort["time"]["in_progress"] for cohort in analysis["cohorts"])
    notes = {
        "SIMULATED: scripted participants made these data. They are no evidence about people or agents.": (
            about["simulated"]
        ),
        f"NOT THE STUDY'S RESULTS: retention erased {outlived:,}, who count as withdrawn.": outlived,
        "The study is open, so these results are interim. The p-values do not allow for repeated looks.": (
            about["status"] == "open"
        ),
        f"Analysed runs still in progress, which count as not correct so far: {in_progress:,}.": in_progress,
        "The study was amended. Results pool its versions; each version's accuracy is shown too.": (
            len(about["versions"]) > 1
        ),
        f"No comparison is planned, and pairs are explored for at most {MOST_COHORTS_EXPLORED} cohorts.": (
            too_many
        ),
    }
    return [note for note, applies in notes.items() if applies]
