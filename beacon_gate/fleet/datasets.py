"""Datasets, whose versions never change, and the suites that turn their items into cases."""

import json
from typing import Annotated

from pydantic import AfterValidator, Field

from beacon_gate.agents.record import Name, Record
from beacon_gate.fleet.agents import hold_agent
from beacon_gate.fleet.api import EXISTED, V1, operation
from beacon_gate.fleet.cases import insert_case
from beacon_gate.fleet.workspace import Page, Table
from beacon_gate.harness.regression.items import MOST_CASES, Item, canonical_items, distinct
from beacon_gate.operation import Context
from beacon_gate.protocol import fleet_api
from beacon_gate.protocol.canonical import jcs_digest
from beacon_gate.protocol.encoding import new_ordered_id, sha256
from beacon_gate.protocol.fields import Text
from beacon_gate.protocol.limits import RESEARCH_BODY_BYTES
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.store.interface import Row

_DATASETS = Table(
    "datasets", "dataset", "SELECT id, name, version, checksum, item_count, created_at_ms FROM datasets"
)
SUITES = Table(
    "suites", "suite", "SELECT id, name, dataset_id, agent_id, case_count, created_at_ms FROM suites"
)


class NewDataset(Record):
    name: Name
    version: Name
    items: Annotated[tuple[Item, ...], Field(min_length=1, max_length=MOST_CASES), AfterValidator(distinct)]


class NewSuite(Record):
    """Without an `agentId`, each regression run of it names one."""

    dataset_id: Text
    agent_id: Text | None = None
    name: Name | None = None


@operation(
    "POST",
    f"{V1}/datasets",
    Code.CONFLICT,
    status=201,
    other_status=EXISTED,
    body_bytes=RESEARCH_BODY_BYTES,
    is_tool=True,
)
def create_dataset(ctx: Context, dataset: NewDataset) -> tuple[fleet_api.Dataset, bool]:
    """Store a version of a dataset, which can then never change."""
    items = canonical_items(dataset.items)
    checksum, key = sha256(items).hex(), (ctx.workspace, dataset.name, dataset.version)
    is_new = ctx.tx.change(
        """INSERT INTO datasets (id, workspace_id, name, version, checksum, item_count, created_at_ms, items)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING""",
        *(new_ordered_id("dst", ctx.now), *key, checksum, len(dataset.items), ctx.now.ms, items.decode()),
    )
    stored = _dataset(
        ctx.tx.all(f"{_DATASETS.select} WHERE workspace_id = ? AND name = ? AND version = ?", *key)[0]
    )
    if stored["checksum"] != checksum:
        detail = "version: It exists with other items, and a version never changes. Give a new one."
        raise Refusal(Code.CONFLICT, detail, field="version")
    if is_new:
        ctx.audit("dataset.created", stored["id"])
    return stored, bool(is_new)


@operation("GET", f"{V1}/datasets", role="viewer", is_tool=True)
def list_datasets(ctx: Context, page: Page) -> fleet_api.Datasets:
    """List the versions of datasets, with their checksums."""
    rows, cursor = _DATASETS.page(ctx, page)
    return {"datasets": list(map(_dataset, rows)), "nextCursor": cursor}


@operation("POST", f"{V1}/suites", Code.NOT_FOUND, status=201, other_status=EXISTED)
def create_suite(ctx: Context, suite: NewSuite) -> tuple[fleet_api.Suite, bool]:
    """Turn a dataset's items into cases."""
    dataset = _dataset(_DATASETS.find(ctx, suite.dataset_id, "datasetId"))
    hold_agent(ctx, suite.agent_id)
    suite_id, name = new_ordered_id("ste", ctx.now), suite.name or f"{dataset['name']} {dataset['version']}"
    digest = jcs_digest([dataset["id"], suite.agent_id, name])
    is_new = ctx.tx.change(
        """INSERT INTO suites
           (id, workspace_id, digest, name, dataset_id, agent_id, case_count, created_at_ms)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING""",
        *(
            suite_id,
            ctx.workspace,
            digest,
            name,
            dataset["id"],
            suite.agent_id,
            dataset["itemCount"],
            ctx.now.ms,
        ),
    )
    if is_new:
        [(items,)] = ctx.tx.all("SELECT items FROM datasets WHERE id = ?", dataset["id"])
        for item in json.loads(items):
            insert_case(ctx, item, suite.agent_id, suite_id=suite_id)
        ctx.audit("suite.created", suite_id)
    return _suite(ctx.tx.all(f"{SUITES.select} WHERE digest = ?", digest)[0]), bool(is_new)


@operation("GET", f"{V1}/suites", role="viewer")
def list_suites(ctx: Context, page: Page) -> fleet_api.Suites:
    """List the suites."""
    rows, cursor = SUITES.page(ctx, page)
    return {"suites": list(map(_suite, rows)), "nextCursor": cursor}


def _dataset(row: Row) -> fleet_api.Dataset:
    dataset_id, name, version, checksum, count, at_ms = row
    return {
        "id": dataset_id,
        "name": name,
        "version": version,
        "checksum": checksum,
        "itemCount": count,
        "createdAt": at_ms,
    }


def _suite(row: Row) -> fleet_api.Suite:
    suite_id, name, dataset_id, agent_id, count, at_ms = row
    return {
        "id": suite_id,
        "name": name,
        "datasetId": dataset_id,
        "agentId": agent_id,
        "caseCount": count,
        "createdAt": at_ms,
    }
