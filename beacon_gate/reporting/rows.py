"""The rows of an export's tables. The Gate writes them, and a verifier makes them again."""

from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from beacon_gate.reporting.codebook import factor_column
from beacon_gate.scoring.analysis import Frame
from beacon_gate.scoring.subjects import ObservedRun, Subject
from beacon_gate.tasks.answers import Withheld

Row = Mapping[str, Any]


def withdrawal_rows(frame: Frame) -> Iterator[Row]:
    for cohort, intake in frame.cohorts.items():
        yield {"cohort": cohort, "withdrawn": intake.withdrawn, "excluded": intake.excluded_then_withdrawn}


def subject_rows(frame: Frame, pseudonym: str, subject: Subject) -> Iterator[tuple[str, Row]]:
    """Each with the name of its table."""
    about = frame.about
    analysed = subject.analysed(about["analysed_run"])
    is_withheld = frame.items is not None and about["status"] != "closed"
    attention = frame.experiment.facts["attention"] if frame.experiment else []
    is_scored = frame.is_scored(subject.cohort)
    who = {"participant": pseudonym, "cohort": subject.cohort, **_levels(frame, analysed)}
    yield (
        "participants",
        {
            **who,
            "consented": subject.consented if frame.asks_consent else None,
            "excluded": subject.exclusion is not None,
            "exclusion_reason": subject.exclusion,
            "runs_started": len(subject.started),
            "analysed_run": analysed and analysed.number,
            "completed": bool(analysed and analysed.status == "sealed"),
            "correct": bool(analysed and analysed.correct) if is_scored else None,
            "score": (analysed.score if analysed else 0.0) if is_scored else None,
            "seconds": analysed and analysed.seconds,
            "declined": subject.declined if frame.asks_consent else None,
        },
    )
    for run in subject.runs:
        is_sealed, started_at_ms = run.status == "sealed", run.started_at_ms
        yield (
            "runs",
            {
                **who,
                "run_number": run.number,
                "analysed": run is analysed,
                "version": run.version,
                "declared_mode": run.declared_mode,
                "policy_id": run.policy_id,
                "status": run.status,
                "started_on": started_at_ms and datetime.fromtimestamp(started_at_ms / 1000, UTC).date(),
                "committed": run.committed,
                "attested": run.attested,
                "correct": run.correct if is_sealed and is_scored else None,
                "score": run.score if is_sealed and is_scored else None,
                "seconds": run.seconds,
            },
        )
        # Beside its mark or an exclusion, an answer would give away the key of a study that is still open.
        for row in _answer_rows(run, {*run.checks, *attention} if is_withheld else ()):
            yield "answers", {**who, **row}
        for table, row in _task_rows(run, shows_rules=not is_withheld):
            yield table, {**who, **row}


def _levels(frame: Frame, run: ObservedRun | None) -> dict[str, str | None]:
    if frame.experiment is None:
        return {}
    condition = frame.experiment.conditions[run.condition or 0] if run else {}
    return {factor_column(name): condition.get(name) for name in frame.experiment.conditions[0]}


def _task_rows(run: ObservedRun, *, shows_rules: bool) -> Iterator[tuple[str, Row]]:
    def secret(value: str | None) -> str | None:
        return value if shows_rules else None

    for task_id, task in sorted(run.tasks.items()):
        which = {"run_number": run.number, "task": task_id}
        marks = {
            "success": task.success,
            "violation": task.violation,
            "fault": task.fault,
            "cause": task.cause,
        }
        unmet = None if task.fault else secret(" ".join(task.unmet) or None)
        yield "tasks", {**which, "ended": task.is_ended, **marks, "calls": len(task.calls), "unmet": unmet}
        for call in task.calls:
            yield (
                "calls",
                {
                    **which,
                    "number": call.number,
                    "tool": secret(call.tool),
                    "arguments": secret(call.arguments),
                    "guarded": call.is_guarded,
                    "outcome": call.status,
                    "broke": secret(task.broken.get(call.number)),
                    "seconds": run.seconds_until(call.asked),
                    "duration": call.returned and call.returned.seconds_since(call.asked),
                    "result": secret(call.excerpt),
                },
            )


def _answer_rows(run: ObservedRun, withheld: Collection[str]) -> Iterator[Row]:
    for question, position in sorted((question, at) for at, question in enumerate(run.order, start=1)):
        if question in run.answers:
            reply = run.replies.get(question)
            shows_answers = question not in withheld and not isinstance(run.answers[question], Withheld)
            yield {
                "run_number": run.number,
                "question": question,
                "answer": run.answers[question] if shows_answers else None,
                "correct": run.checks.get(question),
                "position": position,
                "seconds": run.seconds_to(question),
                "reading": reply and reply.outcome,
                "stop_reason": reply and reply.stop_reason,
                "input_tokens": reply and reply.input_tokens,
                "output_tokens": reply and reply.output_tokens,
                "reply": reply.text() if reply and shows_answers else None,
                "options_shown": run.shuffled_options.get(question),
            }
