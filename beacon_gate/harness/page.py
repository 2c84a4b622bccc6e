"""A report as one HTML page that runs nothing and fetches nothing."""

from beacon_gate.harness import wording
from beacon_gate.harness.report import worst_first
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.reporting.standalone import standalone_page


def report_page(report: JsonObject) -> str:
    return standalone_page("beacon_gate.harness", report=report, entries=worst_first(report), wording=wording)
