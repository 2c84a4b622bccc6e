"""What a study found: its statistics, its report and its exports, each from one snapshot."""

from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from beacon_gate.identity.labels import label_hasher
from beacon_gate.ledger.keyring import Keyring
from beacon_gate.ledger.log import pin_snapshot
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.operation import Context, Effect
from beacon_gate.ops.witnessing.rounds import witness_now
from beacon_gate.protocol.fields import Fields
from beacon_gate.research.dataset import dataset_archive, public_archive
from beacon_gate.research.operations import STUDY, conflict, key_to_write_with, named_study, operation
from beacon_gate.research.publication import Publication, obstacle_to_publishing
from beacon_gate.research.verifiable import AuditTrail
from beacon_gate.scoring.results import Results
from beacon_gate.store.interface import Tx
from beacon_gate.study.observations import observe, read_frame, read_results
from beacon_gate.study.studies import Study

_ZIP = "application/zip"


class Export(Fields):
    """With `labels`, the archive also has `link.json`: each one's pseudonym or null, in the same order."""

    labels: Annotated[list[str], Field(fail_fast=True)] | None = None


@operation("GET", f"{STUDY}/statistics", effect=Effect.ANALYSE, role="viewer")
def read_statistics(ctx: Context) -> Results:
    """Read a study's funnel, estimates and comparisons."""
    return _results(ctx)


@operation(
    "GET", f"{STUDY}/report", effect=Effect.ANALYSE, role="viewer", media_type="text/html; charset=utf-8"
)
def read_report(ctx: Context) -> bytes:
    """Read the results as one self-contained page. After the close, all but a viewer get the answers."""
    from beacon_gate.research.report import build_report

    return build_report(ctx, named_study(ctx))


@operation("GET", f"{STUDY}/public-export", effect=Effect.ANALYSE, role="viewer", media_type=_ZIP)
def export_aggregates(ctx: Context) -> bytes:
    """Export aggregates, with small groups hidden, as a Frictionless data package."""
    return public_archive(_results(ctx))


@operation("POST", f"{STUDY}/exports", effect=Effect.ANALYSE, media_type=_ZIP)
def export_dataset(ctx: Context, asked: Export) -> bytes:
    """Export every participant, run and answer, under new pseudonyms, as a Frictionless data package."""
    return _dataset(ctx, named_study(ctx), asked, None)


@operation("POST", f"{STUDY}/verifiable-exports", effect=Effect.ANALYSE, role="admin", media_type=_ZIP)
def export_verifiable(ctx: Context, asked: Export) -> bytes:
    """Export the same with the plans, every chain and the log, which names every workspace's studies."""
    return _with_trail(ctx, asked, AuditTrail, _require_no_secret_keys)


@operation("POST", f"{STUDY}/publications", effect=Effect.ANALYSE, role="admin", media_type=_ZIP)
def export_publication(ctx: Context) -> bytes:
    """Make the file for a paper: a verifiable export of a closed study, with nothing that names anyone."""
    return _with_trail(ctx, Export(), Publication, _require_publishable)


def _with_trail(
    ctx: Context, asked: Export, trail: type[AuditTrail], require: Callable[[Tx, Study], None]
) -> bytes:
    def prepare(other: Tx) -> SecretsKey:
        writing = ctx._replace(tx=other)
        require(other, named_study(writing))
        return key_to_write_with(writing)

    secrets = ctx.store.write_blocking(prepare)
    witness_now(
        ctx.store, Keyring(secrets), lambda: ctx.now
    )  # An exclusion may be newer than the last round.
    pinned = pin_snapshot(ctx.store, ctx.tx)
    study = named_study(ctx)
    return _dataset(ctx, study, asked, trail(ctx.tx, study, secrets, *pinned))


def _require_publishable(tx: Tx, study: Study) -> None:
    if obstacle := obstacle_to_publishing(tx, study):
        raise conflict(obstacle)


def _require_no_secret_keys(_: Tx, study: Study) -> None:
    if study.status == "draft":
        raise conflict("A draft is not in the log, so there is nothing to verify. Open it first.")
    if study.status == "open" and study.plan.kind.has_items:
        raise conflict("A verifiable export would reveal the answer keys of an open study. Close it first.")


def _dataset(ctx: Context, study: Study, asked: Export, trail: AuditTrail | None) -> bytes:
    linked = (
        None if asked.labels is None else list(map(label_hasher(ctx.tx, study.id, ctx.secrets), asked.labels))
    )
    return dataset_archive(
        read_frame(ctx.tx, study, ctx.now),
        observe(ctx.tx, study, ctx.secrets, ctx.now, with_order=True),
        linked,
        trail,
    )


def _results(ctx: Context) -> Results:
    return read_results(ctx.tx, named_study(ctx), ctx.secrets, ctx.now)
