"""A report as one HTML page that runs nothing and fetches nothing."""

from beacon_gate.harness import wording
from beacon_gate.harness.report import entries
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.reporting.standalone import standalone_page

_WORST_FIRST = ("fail", "unevaluated", "pass")


def report_page(report: JsonObject) -> str:
    ordered = sorted(entries(report), key=lambda entry: _WORST_FIRST.index(entry.verdict))
    return standalone_page("beacon_gate.harness", report=report, entries=ordered, wording=wording)
