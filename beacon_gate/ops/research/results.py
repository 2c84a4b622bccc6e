"""What a study found: its statistics, its report and its exports, each from one snapshot."""

from typing import Annotated

from pydantic import Field

from beacon_gate.identity.labels import label_hasher
from beacon_gate.ops.research.operation import STUDY, Desk, Effect, named_study, operation
from beacon_gate.protocol.fields import Fields, NoFields
from beacon_gate.scoring.analysis import analyse
from beacon_gate.scoring.results import Results
from beacon_gate.store.interface import Tx
from beacon_gate.study.observations import read_frame, read_subjects

_ZIP = "application/zip"


class Export(Fields):
    """With `labels`, the archive also has `link.json`: each one's pseudonym or null, in the same order."""

    labels: Annotated[list[str], Field(fail_fast=True)] | None = None


@operation("GET", f"{STUDY}/statistics", Effect.ANALYSE, for_viewers=True)
def read_statistics(tx: Tx, desk: Desk, _: NoFields) -> Results:
    """Read a study's funnel, estimates and comparisons."""
    return _results(tx, desk)


@operation("GET", f"{STUDY}/report", Effect.ANALYSE, for_viewers=True, media_type="text/html; charset=utf-8")
def read_report(tx: Tx, desk: Desk, _: NoFields) -> bytes:
    """Read the statistics as one self-contained page."""
    from beacon_gate.reporting.page import report_page

    return report_page(_results(tx, desk)).encode()


@operation("GET", f"{STUDY}/public-export", Effect.ANALYSE, for_viewers=True, media_type=_ZIP)
def export_aggregates(tx: Tx, desk: Desk, _: NoFields) -> bytes:
    """Export aggregates, with small counts hidden, as a Frictionless data package."""
    from beacon_gate.ops.research.dataset import public_archive

    return public_archive(_results(tx, desk))


@operation("POST", f"{STUDY}/exports", Effect.ANALYSE, media_type=_ZIP)
def export_dataset(tx: Tx, desk: Desk, asked: Export) -> bytes:
    """Export every participant, run and answer, under new pseudonyms, as a Frictionless data package."""
    from beacon_gate.ops.research.dataset import dataset_archive

    study, linked = named_study(tx, desk), None
    if asked.labels is not None:
        linked = list(map(label_hasher(tx, study.id, desk.secrets), asked.labels))
    return dataset_archive(read_frame(tx, study, desk.now), read_subjects(tx, study, desk.now), linked)


def _results(tx: Tx, desk: Desk) -> Results:
    study = named_study(tx, desk)
    subjects = (subject for subject, _ in read_subjects(tx, study, desk.now))
    return analyse(read_frame(tx, study, desk.now), subjects)


OPERATIONS = (read_statistics, read_report, export_aggregates, export_dataset)
