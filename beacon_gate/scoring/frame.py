"""A study's frame, from its plans as they are stored, so that the Gate and a verifier make the same one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal

from beacon_gate.protocol.canonical import jcs_digest
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.scoring.analysis import Frame, Intake, ItemFrame
from beacon_gate.scoring.comparisons import Question
from beacon_gate.scoring.contrasts import Contrast
from beacon_gate.scoring.experiment import contrasts_of, experiment_frame, forms_of
from beacon_gate.scoring.item_tally import CohortItems
from beacon_gate.scoring.results import About, CohortTerms, ItemFacts, ToolFacts, Version
from beacon_gate.tasks import KINDS
from beacon_gate.tasks.conditions import conditions_of
from beacon_gate.tasks.replies import Agent
from beacon_gate.tasks.terms import Terms
from beacon_gate.tasks.tools import max_calls, tools_of

Plans = Mapping[str, JsonObject]
"""By digest, oldest first."""


def design_of(plan: JsonObject) -> JsonObject:
    """With any `tools` that it pins. The plan of `default` has no design, and gives what it amounts to."""
    if "design" in plan:
        return {**plan["design"], **({"tools": plan["tools"]} if "tools" in plan else {})}
    return {
        "id": plan["study_id"],
        "title": "The built-in study",
        "policies": plan["policies"],
        "time_limit_seconds": plan["time_limit"],
        "analysed_run": "first",
        "cohorts": [],
        "assignment": {"method": "roster"},
        "task": {"kind": "records", "items": []},
        "comparisons": [],
    }


def versions_of(plans: Plans, created_at: int) -> list[Version]:
    return [
        {
            "version": plan.get("version", 1),
            "plan_digest": digest,
            "reason": plan.get("reason"),
            "created_at": plan.get("created_at", created_at),
        }
        for digest, plan in plans.items()
    ]


def frame_of(
    plans: Plans,
    status: Literal["draft", "open", "closed"],
    intakes: Mapping[str, Intake],
    *,
    created_at: int,
    now: int,
    exclusions_after_close: int,
) -> Frame:
    """The intake of the cohort with no name is those who await one, and those whose own a restore lost."""
    designs = [design_of(plan) for plan in plans.values()]
    design, planned = designs[-1], _ever_planned(designs)
    about: About = {
        "study_id": design["id"],
        "title": design["title"],
        "status": status,
        "simulated": False,
        "generated_at": now,
        "task": design["task"]["kind"],
        "assignment": design["assignment"]["method"],
        "analysed_run": design["analysed_run"],
        "time_limit_seconds": design["time_limit_seconds"],
        "versions": versions_of(plans, created_at),
        "declared_cohorts": [
            {
                "name": each["name"],
                "product": each.get("product"),
                "model": each.get("model"),
                "version": each.get("version"),
            }
            for each in design["cohorts"]
        ],
    }
    names = [each["name"] for each in design["cohorts"]] + sorted(filter(None, intakes))
    names += [name for question in planned for name in question.cohorts]
    cohorts = {name: intakes.get(name, Intake()) for name in names}
    asks_consent = any(each.keys() & {"consent", "publish"} for each in designs)
    items = item_frame(designs) if KINDS[about["task"]].has_items else None
    tools = _tool_facts(designs) if KINDS[about["task"]].has_tools else None
    unplaced = intakes.get("", Intake())
    return Frame(
        about,
        cohorts,
        planned,
        asks_consent,
        unplaced.invited - unplaced.withdrawn,
        items,
        exclusions_after_close,
        randomised_cohorts=arms_of(design),
        experiment=None if tools else experiment_frame(designs, is_closed=status == "closed"),
        tools=tools,
        withdrawn_without_cohort=unplaced.withdrawn,
        uses_action=any(KINDS[about["task"]].uses_action(each["policies"]) for each in designs),
    )


def arms_of(design: JsonObject) -> list[str]:
    """The cohorts that are filled by randomisation."""
    assignment, names = design["assignment"], [each["name"] for each in design["cohorts"]]
    return (assignment.get("cohorts") or names) if assignment["method"] == "blocks" else []


def item_frame(designs: Sequence[JsonObject]) -> ItemFrame:
    """An item has the group, and a cohort the terms, that the latest version to have it gave it."""
    groups: dict[str, str | None] = {}
    scored: dict[str, set[str]] = defaultdict(set)
    agents: dict[str, Agent] = {}
    latest: dict[str, Terms] = {}
    of_people: set[str] = set()
    renamed = _reworded(designs)
    for version, design in enumerate(designs, start=1):
        keyed: dict[str | None, set[str]] = defaultdict(set)
        for item in design["task"]["items"]:
            groups[known_as := renamed.get((version, item["id"]), item["id"])] = item.get("group")
            if "scored" not in item:
                keyed[item.get("cohort")].add(known_as)
        for name in (each["name"] for each in design["cohorts"]):
            scored[name].update(keyed[None], keyed[name])
            latest[name] = Terms(design, name)
            if (agent := latest[name].agent) is not None:
                agents[name] = agent
            else:
                of_people.add(name)
    names = dict.fromkeys(each["name"] for design in reversed(designs) for each in design["cohorts"])
    cohorts = {name: CohortItems(len(scored[name]), name in agents) for name in names}
    facts: ItemFacts = {
        "total": len(groups),
        "scored": len(set().union(*scored.values())),
        "groups": len(set(groups.values()) - {None}),
        "unscored_cohorts": [name for name, each in cohorts.items() if not each.scored],
        "agents": [
            {"cohort": name, "agent": agent, "throughout": name not in of_people}
            for name, agent in agents.items()
        ],
        "terms": [_cohort_terms(latest[name]) for name in names],
    }
    return ItemFrame(facts, groups, cohorts, renamed)


def _tool_facts(designs: Sequence[JsonObject]) -> ToolFacts:
    latest = designs[-1]
    return {
        "environment": latest["task"]["environment"],
        "digest": jcs_digest(latest["tools"]),
        "tools": [each["name"] for each in latest["tools"]],
        "guarded": [each["name"] for each in tools_of(latest) if each["guarded"]],
        "max_calls": max_calls(latest),
        "policies": sorted({policy for design in designs for policy in design["policies"]}),
    }


def _reworded(designs: Sequence[JsonObject]) -> dict[tuple[int, str], str]:
    """Another name, by version and ID, for each item that asks what its ID did not ask at first.

    IDs are often places in a file, so one row less would otherwise pair every item with its neighbour.
    """
    renamed: dict[tuple[int, str], str] = {}
    names: dict[str, dict[object, str]] = defaultdict(dict)
    for version, design in enumerate(designs if designs[1:] else (), start=1):
        wordings: dict[str, list[object]] = defaultdict(list)
        for item in design["task"]["items"]:
            wordings[item["id"]].append((item["type"], item["prompt"], *item["options"]))
        for item_id, own in wordings.items():
            earlier = names[item_id]
            new = f"{item_id} as of version {version}" if earlier else item_id
            name = next((earlier[wording] for wording in own if wording in earlier), new)
            earlier.update(dict.fromkeys(own, name))
            if name != item_id:
                renamed[version, item_id] = name
    return renamed


def _cohort_terms(terms: Terms) -> CohortTerms:
    conditions = range(len(conditions_of(terms.design)))
    terms = max(
        (Terms(terms.design, terms.cohort, each) for each in conditions), key=lambda each: len(each.pool)
    )
    return {
        "cohort": terms.cohort,
        "items": len(terms.pool),
        "per_run": terms.per_run,
        "draw": terms.draw,
        "time_limit_seconds": terms.time_limit,
    }


def _ever_planned(designs: Sequence[JsonObject]) -> list[Question | Contrast]:
    """An amendment can add a comparison, but cannot take back one whose result may have been seen."""
    questions: dict[object, Question | Contrast] = {}
    planned = [each for design in designs for each in design["comparisons"]]
    forms = forms_of(designs, {each["question"] for each in planned if "question" in each})
    for version, design in enumerate(designs, start=1):
        for each in design["comparisons"]:
            if "question" in each:
                for contrast in contrasts_of(design, each, version, forms[each["question"]]):
                    gist = (contrast.question, frozenset(contrast.values), frozenset(contrast.groups))
                    questions.setdefault(gist, contrast)
                continue
            first, second = each["cohorts"]
            question = Question((first, second), each["outcome"], version)
            questions.setdefault((frozenset(question.cohorts), question.outcome), question)
    return list(questions.values())
