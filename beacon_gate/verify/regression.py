"""Verify the sealed result of a regression gate."""

from beacon_gate.protocol.regression_report import REGRESSION_FORMAT, REGRESSION_SEAL_TYPE
from beacon_gate.scoring.regression import compare
from beacon_gate.verify.documents import Document, is_same_json, read_document
from beacon_gate.verify.errors import UncheckableError, VerificationError
from beacon_gate.verify.evaluation import VerifiedEvaluation, check_sealed_whole
from beacon_gate.verify.trust import TrustRoot


def verify_gate(document: Document, trust: TrustRoot) -> VerifiedEvaluation:
    """Raise VerificationError unless a trusted key sealed these verdicts, and they give this outcome."""
    report = read_document(document, "result")
    if report.get("format") != REGRESSION_FORMAT:
        raise UncheckableError(f'the result does not have "format": "{REGRESSION_FORMAT}"')
    signer = check_sealed_whole(report, trust, REGRESSION_SEAL_TYPE)
    try:
        cases = report["cases"]
        again = compare(cases, {each["caseId"]: each["baselineVerdict"] for each in cases})
    except (LookupError, TypeError):
        raise VerificationError("score", "its cases are not a gate's results") from None
    if wrong := [name for name, right in again.items() if not is_same_json(report.get(name), right)]:
        raise VerificationError("score", f"the verdicts give another result for {', '.join(wrong)}")
    return VerifiedEvaluation(report, signer)
