"""Exporting a study for an auditor, and auditing it."""

from beacon_gate.cli.unpacking import unpack
from beacon_gate.verify import TrustRoot
from beacon_gate.verify.study import audit_study

SOUND = dict.fromkeys(("signer", "integrity", "completeness", "recomputation"), "verified")


def export(study, folder):
    unpack(study.analyse("export_verifiable"), folder, None, sqlite=False)
    return folder


def audit(gate, folder, earlier=None):
    return audit_study(folder, TrustRoot.parse(gate.trust()), earlier)


def verdicts(report):
    return {name: finding.verdict for name, finding in vars(report).items()}
