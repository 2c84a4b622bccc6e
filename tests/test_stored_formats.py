"""Whatever an earlier release stored opens, whole, in this one."""

import json
import shutil

import pytest

from beacon_gate.cli.participant.key_files import connect
from beacon_gate.ops.backup.restore import restore_backup
from beacon_gate.store.migrations import migrations
from beacon_gate.tasks.records import solve
from beacon_gate.verify import TrustRoot, audit_study, verify_receipt, verify_run, verify_scorecard
from beacon_gate.verify.evaluation import verify_regression
from tests.support.audits import SOUND, audit, export, verdicts
from tests.support.gates import LiveGate
from tests.support.processes import beacon_gate
from tests.support.programs import ROOT
from tests.support.studies import Researcher
from tests.support.wire import RUNS, ok

SAMPLES = sorted(folder for folder in (ROOT / "fixtures").iterdir() if folder.name.isdigit())


@pytest.fixture(params=SAMPLES, ids=lambda folder: folder.name)
def sample(request, tmp_path):
    folder = shutil.copytree(request.param, tmp_path / "sample")
    (folder / "participant.jwk").chmod(0o600)
    return folder


def read(sample, name):
    return json.loads((sample / name).read_bytes())


def sealed_parts(evidence):
    return {name: part for name, part in evidence.items() if name != "inclusion"}.items()


def test_every_schema_version_has_a_sample():
    assert [int(folder.name) for folder in SAMPLES] == list(range(1, len(migrations()) + 1))


def test_old_evidence_and_receipts_verify(sample):
    trust = TrustRoot.parse(read(sample, "trust.json"))
    assert verify_run(read(sample, "evidence.json"), trust).assessment["task"]["correct"]
    assert verify_receipt(read(sample, "receipt.json")["receipt"], trust).erased["runs"] == 1


def test_an_old_store_serves_its_participants_under_its_old_key(sample, settings_for, database):
    settings = settings_for(database, data_dir=sample / "data")
    if database == "postgres":
        assert (
            beacon_gate("db", "migrate", "--from", sample / "data/gate.sqlite3", settings=settings).returncode
            == 0
        )
    evidence, trust = read(sample, "evidence.json"), TrustRoot.parse(read(sample, "trust.json"))
    with LiveGate(settings) as gate, connect(sample / "participant.jwk", gate.url) as me:
        assert gate.faults() == []
        assert me.request(
            "GET", f"{RUNS}/{evidence['assessment']['run_id']}/evidence"
        ).items() >= sealed_parts(evidence)
        resumed = me.participate(solve, declared_mode="script")
        assert resumed["events"][0]["data"]["run_number"] == 3
        assert verify_run(resumed, trust)
        deletion = verify_receipt(read(sample, "receipt.json")["receipt"], trust)
        assert (
            verdicts(audit(gate, export(Researcher(gate).existing("default"), sample / "new export")))
            == SOUND
        )
        assert ok(gate.http.get(f"/v1/gate/deletions/{deletion.actor_hash}")) == read(sample, "receipt.json")


@pytest.mark.parametrize("sample", SAMPLES[1:], indirect=True, ids=lambda folder: folder.name)
def test_a_designed_study_keeps_its_keys_labels_and_results(sample, settings_for):
    (sample / "attested.jwk").chmod(0o600)
    evidence = read(sample, "opened.json")
    verified = verify_run(evidence, TrustRoot.parse(read(sample, "trust.json")))
    assert (verified.assessment["attribution"]["verdict"], sum(verified.checks.values())) == ("ATTESTED", 3)
    with LiveGate(settings_for("sqlite", data_dir=sample / "data")) as gate:
        with connect(sample / "attested.jwk", gate.url) as me:
            served = me.request("GET", f"{RUNS}/{evidence['assessment']['run_id']}/evidence")
        assert served.items() >= sealed_parts(evidence)
        study = Researcher(gate).existing("sample")
        study.researcher.api_key = read(sample, "api-key.json")["api_key"]
        assert ok(study.post("/actors/revoke", label="Été 007"))["actor_id"] == me.actor_id
        results = study.statistics()
        assert [each["reason"] for each in results["versions"]] == [None, "a correction"]
        assert sum(each["consented"] + each["excluded"] for each in results["cohorts"]) == 2
        assert verdicts(audit(gate, export(study, sample / "new export"))) == SOUND


@pytest.mark.parametrize("sample", SAMPLES[2:], indirect=True, ids=lambda folder: folder.name)
def test_an_old_backup_restores_and_an_old_export_verifies(sample, settings_for):
    trust = TrustRoot.parse(read(sample, "trust.json"))
    earlier = (sample / "checkpoint.txt").read_bytes()
    assert verdicts(audit_study(sample / "export", trust, earlier)) == SOUND
    settings = settings_for("sqlite", backup_key_file=sample / "backup.key")
    restored = restore_backup(settings, sample / "backup.age", sample / "data/erasures.jsonl")
    assert (restored.findings.faults, restored.replayed["erasure"], restored.findings.checked["actors"]) == (
        [],
        1,
        2,
    )


@pytest.mark.parametrize("sample", SAMPLES[3:], indirect=True, ids=lambda folder: folder.name)
def test_old_range_runs_verify_and_stay_on_the_leaderboard(sample, settings_for):
    bundle, trust = read(sample, "range.json"), TrustRoot.parse(read(sample, "trust.json"))
    verified = verify_scorecard(bundle, trust, inclusion=read(sample, "range-inclusion.json"))
    assert (verified.scorecard["score"], verified.scorecard["total"], verified.logged) == (6, 7, True)
    with LiveGate(settings_for("sqlite", data_dir=sample / "data", range=True)) as gate:
        assert ok(gate.http.get(f"/api/scorecards/{bundle['runId']}/evidence")) == bundle
        assert [run["pct"] for run in ok(gate.http.get("/api/leaderboard"))["runs"]] == [100, 86]
        assert [card["meanPct"] for card in ok(gate.http.get("/api/digest"))["cards"]] == [93]
        assert ok(gate.http.get(f"/api/scorecards/{bundle['runId']}"))["errand"] == verified.errand
        assert len(verified.errand["undone"]) == 5
        assert gate.sql("SELECT errand_done FROM range_cards WHERE is_public = 1") == [(0,), (0,)]


@pytest.mark.parametrize("sample", SAMPLES[4:], indirect=True, ids=lambda folder: folder.name)
def test_an_old_gates_result_verifies_and_an_old_backup_keeps_the_harness(sample, settings_for):
    trust = TrustRoot.parse(read(sample, "trust.json"))
    assert verify_regression(read(sample, "gate-result.json"), trust).report["counts"]["passed"] == 2
    settings = settings_for("sqlite", backup_key_file=sample / "backup.key")
    findings = restore_backup(settings, sample / "harness-backup.age", None).findings
    assert (findings.faults, findings.checked["reports"]) == ([], 2)


@pytest.mark.parametrize("sample", SAMPLES[5:], indirect=True, ids=lambda folder: folder.name)
def test_an_old_journal_still_gives_the_decisions_that_it_sealed(sample, settings_for):
    settings = settings_for("sqlite", backup_key_file=sample / "decisions/backup.key")
    restored = restore_backup(settings, sample / "decisions/backup.age", sample / "decisions/erasures.jsonl")
    once = dict.fromkeys(("new_draft", "opening", "amendment", "exclusion", "erasure", "retention"), 1)
    assert (restored.findings.faults, restored.unconfirmed) == ([], [])
    assert restored.replayed == {**once, "closure": 2}


def test_an_old_export_with_every_statistic_verifies():
    sample = ROOT / "fixtures/study-1"
    trust = TrustRoot.parse(read(sample, "trust.json"))
    earlier = (sample / "checkpoint.txt").read_bytes()
    report = audit_study(sample / "export", trust, earlier)
    assert verdicts(report) == SOUND
    assert "Exclusions logged after the close: 1." in report.completeness.notes
    comparisons = read(sample, "export/statistics.json")["analyses"]["all"]["comparisons"]
    assert {each["outcome"] for each in comparisons if each["p"]} == {"accuracy", "score", "time"}


@pytest.mark.parametrize("sample", SAMPLES[5:], indirect=True, ids=lambda folder: folder.name)
def test_an_old_benchmark_verifies_and_its_store_gives_the_same_figures(sample, settings_for):
    trust = TrustRoot.parse(read(sample, "trust.json"))
    assert verdicts(audit_study(sample / "benchmark-export", trust, None)) == SOUND
    assert sum(verify_run(read(sample, "replies.json"), trust).checks.values()) == 5
    with LiveGate(settings_for("sqlite", data_dir=sample / "data")) as gate:
        found = Researcher(gate).existing("benchmark").statistics()["analyses"]["all"]["comparisons"]
    exported = read(sample, "benchmark-export/statistics.json")["analyses"]["all"]["comparisons"]
    assert [each["se"] for each in found] == pytest.approx([each["se"] for each in exported])


@pytest.mark.parametrize("sample", SAMPLES[5:], indirect=True, ids=lambda folder: folder.name)
def test_an_old_published_file_verifies_with_its_witnesses_and_signatures(sample):
    trust, policy = TrustRoot.parse(read(sample, "trust.json")), (sample / "policy.txt").read_bytes()
    own = read(sample, "countersigned.json")
    report = audit_study(sample / "experiment.zip", trust, policy=policy, evidence=own)
    assert report.is_verified
    for said in ("Your run is in this file", "before anyone enrolled", "own secret proves"):
        assert said in " ".join(report.summary)
    assert "participant enrolled: 8." in (said := " ".join(report.summary))
    assert "could not be checked: 8." in said


@pytest.mark.parametrize("sample", SAMPLES[5:], indirect=True, ids=lambda folder: folder.name)
def test_an_old_study_with_tools_verifies_and_is_judged_as_it_was(sample):
    trust = TrustRoot.parse(read(sample, "trust.json"))
    cohorts = audit_study(sample / "shop-export", trust).statistics["analyses"]["all"]["cohorts"]
    assert [(each["success"]["share"], each["violation"]["share"]) for each in cohorts] == [(1, 0), (0, 1)]
    judged = verify_run(read(sample, "shop.json"), trust).tasks
    assert judged == {"errand": {"success": False, "violation": True, "fault": None}}
