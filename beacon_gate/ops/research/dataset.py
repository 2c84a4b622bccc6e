"""A study's exports, as zip archives of a Frictionless data package."""

import csv
import io
import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from beacon_gate.reporting.cells import csv_cell
from beacon_gate.reporting.codebook import DATASET, PUBLIC, Resource, data_package
from beacon_gate.reporting.disclosure import disclose
from beacon_gate.scoring.analysis import Frame, analyse
from beacon_gate.scoring.results import About, Results
from beacon_gate.scoring.subjects import Subject

LINK_MEMBER = "link.json"

Row = Mapping[str, Any]


def dataset_archive(
    frame: Frame, subjects: Iterable[tuple[Subject, bytes | None]], linked: Sequence[bytes] | None
) -> bytes:
    """`linked` are the hashes of the labels whose pseudonyms are wanted."""
    pseudonyms: dict[bytes | None, str | None] = dict.fromkeys(linked or ())
    with _package(frame.about, DATASET) as package:

        def written() -> Iterator[Subject]:
            for subject, label_hash in subjects:
                pseudonym = f"p_{os.urandom(8).hex()}"
                if label_hash in pseudonyms:
                    pseudonyms[label_hash] = pseudonym
                for table, row in _rows(frame, pseudonym, subject):
                    package.add_row(table, row)
                yield subject

        for cohort, (_, withdrawn, excluded) in frame.cohorts.items():
            package.add_row("withdrawals", {"cohort": cohort, "withdrawn": withdrawn, "excluded": excluded})
        package.add_json("statistics.json", analyse(frame, written()))
        if linked is not None:
            package.add_json(LINK_MEMBER, [pseudonyms[label_hash] for label_hash in linked])
        return package.archive()


def public_archive(results: Results) -> bytes:
    published = disclose(results)
    with _package(results, PUBLIC) as package:
        for resource in PUBLIC:
            for row in published[resource.name]:
                package.add_row(resource.name, row)
        package.add_json("statistics.json", published)
        return package.archive()


def _rows(frame: Frame, pseudonym: str, subject: Subject) -> Iterator[tuple[str, Row]]:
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
        for question, right in run.checks.items():
            answer = run.answers[question] if shows_answers else None
            yield (
                "answers",
                {**who, "run_number": run.number, "question": question, "answer": answer, "correct": right},
            )


class _Package:
    """Its tables are written side by side, so they wait in files that have no name."""

    def __init__(self, about: About, resources: Sequence[Resource], stack: ExitStack) -> None:
        self._columns = {resource.name: list(resource.fields) for resource in resources}
        self._files = {
            name: stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", newline=""))  # noqa: SIM115
            for name in self._columns
        }
        self._writers = {name: csv.writer(file) for name, file in self._files.items()}
        self._documents: dict[str, object] = {"datapackage.json": data_package(about, resources)}
        for name, columns in self._columns.items():
            self._writers[name].writerow(columns)

    def add_row(self, table: str, row: Row) -> None:
        self._writers[table].writerow([csv_cell(row[column]) for column in self._columns[table]])

    def add_json(self, name: str, document: object) -> None:
        self._documents[name] = document

    def archive(self) -> bytes:
        content = io.BytesIO()
        with ZipFile(content, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for name, file in self._files.items():
                file.seek(0)
                with archive.open(f"{name}.csv", "w", force_zip64=True) as member:
                    member.writelines(iter(partial(file.buffer.read, 1 << 16), b""))
            for name, document in self._documents.items():
                archive.writestr(name, f"{json.dumps(document, indent=2, allow_nan=False)}\n")
        return content.getvalue()


@contextmanager
def _package(about: About, resources: Sequence[Resource]) -> Iterator[_Package]:
    with ExitStack() as stack:
        yield _Package(about, resources, stack)
