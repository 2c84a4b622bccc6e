"""The envelope of the harness's report: its format, and what its seal covers."""

from collections.abc import Mapping
from typing import Any

from beacon_gate.protocol.canonical import jcs_digest

EVAL_FORMAT = "beacon-gate-eval/1"
EVAL_SEAL_TYPE = "BEACON-GATE-EVAL-v1"
EVAL_REPORT_BYTES = 256 * 1024 * 1024


def sealed_claim(report: Mapping[str, Any]) -> dict[str, str]:
    """The seal's payload. Its digest is of every member but the seal, so nothing can be added either."""
    return {"digest": jcs_digest({name: value for name, value in report.items() if name != "seal"})}
