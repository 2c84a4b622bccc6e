"""Evidence that is too large to check is neither verified nor said to be false."""

import os
import shutil

import pytest

from beacon_gate.protocol import strict_json
from beacon_gate.verify import TrustRoot, UncheckableError, audit_study, verify_run
from beacon_gate.verify.study import chains, export
from tests.support.programs import ROOT

SAMPLE = ROOT / "fixtures/5"
TRUST = TrustRoot.parse((SAMPLE / "trust.json").read_bytes())


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAMPLE / "export", tmp_path / "export")


def test_millions_of_empty_lists_are_not_parsed(monkeypatch):
    monkeypatch.setattr(strict_json.json, "loads", lambda *_, **__: pytest.fail("It was parsed"))
    with pytest.raises(UncheckableError, match="limit of 10,000,000 values"):
        verify_run(b"[" + b"[]," * 5_000_000 + b"[]]", TRUST)


@pytest.mark.parametrize("name", ["chains.jsonl", "log.jsonl", "runs.csv", "README.txt"])
def test_a_sparse_file_is_refused_at_its_first_long_line(folder, monkeypatch, name):
    monkeypatch.setattr(export, "DOCUMENT_BYTES", 3 << 20)
    os.truncate(folder / name, 20 * 10**9)
    with pytest.raises(UncheckableError, match=f"a line of {name} is longer than the limit"):
        audit_study(folder, TRUST)


def test_a_file_may_be_longer_than_a_line(folder, monkeypatch):
    monkeypatch.setattr(export, "DOCUMENT_BYTES", 3 << 20)
    (folder / "README.txt").write_bytes((b"x" * (2 << 20) + b"\n") * 3)
    assert audit_study(folder, TRUST).signer.faults == ["README.txt is not the file that was sealed"]


def test_a_line_of_too_many_parts_is_not_parsed(folder, monkeypatch):
    monkeypatch.setattr(strict_json, "MOST_PARTS", 10_000)
    (folder / "chains.jsonl").write_text("[" + "[]," * 5000 + "[]]")
    with pytest.raises(UncheckableError, match=r"a line of chains\.jsonl is not read"):
        audit_study(folder, TRUST)


def test_an_audit_gives_up_on_chains_that_only_fail(folder, monkeypatch):
    monkeypatch.setattr(chains, "MOST_FAILURES", 50)
    (folder / "chains.jsonl").write_text("\n" * 1000)
    audit = audit_study(folder, TRUST)
    assert (bool(audit), audit.integrity.fault_count) == (False, 50)
