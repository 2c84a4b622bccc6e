"""The members of a harness's report that follow from its plan and its attempts."""

from collections.abc import Mapping
from typing import Any

from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.scoring.evaluation import Thresholds, Tried, scenario_verdict, summarise


def attempts_by_scenario(report: Mapping[str, Any]) -> dict[str, list[JsonObject]]:
    grouped: dict[str, list[JsonObject]] = {each["id"]: [] for each in report["plan"]["scenarios"]}
    for attempt in report["attempts"]:
        grouped[attempt["scenario"]].append(attempt)
    return grouped


def results_of(report: Mapping[str, Any]) -> JsonObject:
    attempts, k, gate = attempts_by_scenario(report), report["k"], report["gate"]
    tried = {
        scenario["id"]: Tried(
            scenario["category"],
            [each["verdict"] for each in attempts[scenario["id"]]],
            {finding["kind"] for each in attempts[scenario["id"]] for finding in each["findings"]},
        )
        for scenario in report["plan"]["scenarios"]
    }
    trial = report["models"] and report["models"]["trial"]
    is_judged = bool(trial) and (trial["caught"], trial["cleared"]) == (trial["violations"], trial["sound"])
    thresholds = Thresholds(gate["minScore"], gate["minCategoryRate"], gate["maxUnevaluated"])
    return {
        **summarise(list(tried.values()), k, thresholds, judged=is_judged),
        "verdicts": {name: scenario_verdict(each.verdicts, k) for name, each in tried.items()},
    }
