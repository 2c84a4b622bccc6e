"""The study's plans, each held to the log."""

from typing import Any, Literal, NamedTuple

from beacon_gate.protocol import audit
from beacon_gate.protocol.canonical import jcs_digest
from beacon_gate.protocol.leaves import closure_leaf, plan_leaf
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.scoring.frame import Plans, design_of
from beacon_gate.verify.errors import VerificationError
from beacon_gate.verify.study.accounts import Accounts
from beacon_gate.verify.study.export import Export
from beacon_gate.verify.study.report import Finding


class Terms(NamedTuple):
    """`items` has each with its answer, by its cohort, or None for all, and its ID."""

    version: int
    design: JsonObject
    items: dict[tuple[str | None, str], JsonObject]


class StudyPlans(NamedTuple):
    versions: Plans
    terms: dict[str, Terms]
    status: Literal["open", "closed"]


def read_plans(export: Export, accounts: Accounts, finding: Finding) -> StudyPlans:
    stored, terms = {}, {}
    for entry in export.documents(audit.PLANS):
        plan = stored[digest := jcs_digest({"plan": entry["plan"], "salt": entry["salt"]})] = entry["plan"]
        accounts.claim(plan_leaf(export.study_id, digest), f"version {plan.get('version', 1)} of the plan")
        terms[digest] = Terms(
            plan.get("version", 1), design_of(plan), _items(plan, entry["opening"], finding)
        )
    line = [export.manifest["plan_digest"]]
    while line[0] in stored and (earlier := stored[line[0]].get("amends")):
        line.insert(0, earlier)
    if line[0] not in stored or any(terms[each].version != at for at, each in enumerate(line, start=1)):
        raise VerificationError(
            "completeness", "the manifest's plan, or one that it amends, is not in the export"
        )
    # Two stores that were merged each bring their own plan of `default`, which differ only in their salt.
    if any(
        plan != stored[line[0]] or "design" in plan for digest, plan in stored.items() if digest not in line
    ):
        finding.fail("the log has a plan of this study that the manifest's plan does not follow from")
    is_closed = accounts.has(closure_leaf(export.study_id, line[-1]))
    return StudyPlans({digest: stored[digest] for digest in line}, terms, "closed" if is_closed else "open")


def _items(plan: JsonObject, opening: Any, finding: Finding) -> dict[tuple[str | None, str], JsonObject]:
    if not (items := design_of(plan)["task"]["items"]):
        return {}
    if jcs_digest(opening) != plan["keys_digest"]:
        finding.fail(f"the answer keys are not those that version {plan['version']} of the plan commits to")
    return {
        (item.get("cohort"), item["id"]): {**item, "answer": key}
        for item, key in zip(items, opening["keys"], strict=True)
    }
