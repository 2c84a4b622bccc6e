"""The rows of an export's tables. The Gate writes them, and a verifier makes them again."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from beacon_gate.scoring.analysis import Frame
from beacon_gate.scoring.subjects import Subject

Row = Mapping[str, Any]


def withdrawal_rows(frame: Frame) -> Iterator[Row]:
    for cohort, intake in frame.cohorts.items():
        yield {"cohort": cohort, "withdrawn": intake.withdrawn, "excluded": intake.excluded_then_withdrawn}


def subject_rows(frame: Frame, pseudonym: str, subject: Subject) -> Iterator[tuple[str, Row]]:
    """Each with the name of its table."""
    about = frame.about
    analysed = subject.analysed(about["analysed_run"])
    # Beside `correct`, an answer would give away the key of a study that is still open.
    shows_answers = about["task"] == "records" or about["status"] == "closed"
    who = {"participant": pseudonym, "cohort": subject.cohort}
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
            "correct": bool(analysed and analysed.correct),
            "score": analysed.score if analysed else 0.0,
            "seconds": analysed and analysed.seconds,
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
                "correct": run.correct if is_sealed else None,
                "score": run.score if is_sealed else None,
                "seconds": run.seconds,
            },
        )
        for question, right in sorted(run.checks.items()):
            answer = run.answers[question] if shows_answers else None
            yield (
                "answers",
                {**who, "run_number": run.number, "question": question, "answer": answer, "correct": right},
            )
