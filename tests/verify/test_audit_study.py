"""The public function, as a program calls it."""

import shutil
from zipfile import ZipFile

import pytest

from beacon_gate.protocol.checkpoint import Checkpoint
from beacon_gate.protocol.keys import PrivateKey
from beacon_gate.verify import Finding, StudyAudit, TrustRoot, UncheckableError, audit_study
from tests.support.programs import ROOT

SAMPLE = ROOT / "fixtures/3"
TRUST = TrustRoot.parse((SAMPLE / "trust.json").read_bytes())
KEPT = (SAMPLE / "checkpoint.txt").read_bytes()
STRANGER = PrivateKey.generate()


@pytest.mark.parametrize(
    "kept",
    [KEPT, KEPT.decode(), b"\xef\xbb\xbf" + KEPT.replace(b"\n", b"\r\n")],
    ids=["bytes", "text", "on Windows"],
)
def test_a_checkpoint_is_taken_as_it_was_saved(kept):
    audit = audit_study(str(SAMPLE / "export"), TRUST, kept)
    assert (type(audit), type(audit.signer)) == (StudyAudit, Finding)
    assert (bool(audit), audit.is_verified) == (True, True)
    assert audit.completeness.notes[0].startswith("Your checkpoint fixes")


@pytest.mark.parametrize(
    "kept", ["", b"", b"\xff", "kept", Checkpoint("log", 1, bytes(32)).signed([STRANGER])], ids=range(5)
)
def test_what_is_not_this_gates_checkpoint_is_never_taken_for_none(kept):
    with pytest.raises(UncheckableError, match="not a checkpoint of this Gate"):
        audit_study(SAMPLE / "export", TRUST, kept)


def test_a_checkpoints_path_is_refused():
    with pytest.raises(TypeError, match="the text or the bytes"):
        audit_study(SAMPLE / "export", TRUST, SAMPLE / "checkpoint.txt")


def test_a_trust_files_path_is_not_blamed_on_the_export():
    with pytest.raises(TypeError, match="must be a TrustRoot"):
        audit_study(SAMPLE / "export", "trust.json")


def test_a_folder_that_is_no_export_cannot_be_checked(tmp_path):
    with pytest.raises(UncheckableError, match="has no manifest"):
        audit_study(tmp_path, TRUST)


def test_one_failed_finding_makes_the_audit_false(tmp_path):
    folder = shutil.copytree(SAMPLE / "export", tmp_path / "export")
    (folder / "README.txt").write_text("changed")
    audit = audit_study(folder, TRUST)
    assert [bool(each) for each in audit.findings.values()] == [False, True, True, True, False]
    assert (bool(audit), audit.is_verified) == (False, False)


def test_a_finding_that_was_not_checked_is_false():
    audit = audit_study(SAMPLE / "export", TrustRoot.parse({"keys": [STRANGER.public.jwk]}))
    assert (audit.integrity.verdict, bool(audit.integrity), bool(audit)) == ("not checked", False, False)


def test_an_export_of_the_first_format_still_has_0_seconds_for_a_run_whose_clock_was_set_back():
    """The release that had that format wrote the sample. Its runs took 10, 20 and -30 seconds."""
    sample = ROOT / "tests/verify/clock-set-back.zip"
    with ZipFile(sample) as archive:
        assert b",0.0\r\n" in archive.read("runs.csv")
        assert audit_study(sample, TrustRoot.parse(archive.read("trust.json")))
