"""Backups, and a restore after which nothing deleted or spent comes back."""

import gzip
import hashlib
import io
import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from beacon_gate.errors import BeaconGateError
from beacon_gate.ops.backup.dump import create_backup
from beacon_gate.ops.backup.envelope import BackupKey
from beacon_gate.ops.backup.pruning import plan_pruning
from beacon_gate.ops.backup.restore import restore_backup
from beacon_gate.ops.rotation import retire_old_keys, rotate_signing_key
from beacon_gate.protocol.instant import Instant
from beacon_gate.verify import TrustRoot, verify_run
from tests.support.audits import SOUND, audit, export, verdicts
from tests.support.gates import LiveGate
from tests.support.logs import checkpoint_of, leaves_of, note_of
from tests.support.panels import challenge as challenge_of
from tests.support.panels import join, links_of, open_link
from tests.support.processes import eventually
from tests.support.programs import program
from tests.support.studies import ITEMS_TASK, STUDIES, Researcher
from tests.support.tools import Task, added, odd_server, tools_task
from tests.support.wire import NEW_RUN, RUNS, WireActor, ok, outcome

ORIGIN = "https://gate.example"


@pytest.fixture
def new_settings(settings_for, tmp_path):
    BackupKey.generate(tmp_path / "backup.key")

    def make(database="sqlite", **changes):
        return settings_for(
            database, **{"public_url": ORIGIN, "backup_key_file": tmp_path / "backup.key", **changes}
        )

    return make


@pytest.mark.parametrize(("source", "target"), [("sqlite", "postgres"), ("postgres", "sqlite")])
def test_nothing_deleted_revoked_or_spent_after_a_backup_comes_back(new_settings, tmp_path, source, target):
    with LiveGate(new_settings(source)) as old:
        study, closing = Researcher(old).study(runs_per_participant=3), Researcher(old).study(task=ITEMS_TASK)
        stays, leaves, revoked, lost = actors = [study.enroll("a") for _ in range(4)]
        roster = [
            {"label": label, "cohort": "b"} for label in ("late", "late leaver", "struck off", "late cheat")
        ]
        late, late_leaver, _, late_cheat = (
            each["invitation_token"] for each in ok(study.post("/roster", rows=roster))["invitations"]
        )
        kept_link, revoked_link = open_link(study, 1), open_link(study, 2)
        join(old, kept_link, "early").finish()
        from_panel = join(old, revoked_link, "panel leaver")
        sealed, action = stays.finish(), stays.prepare(stays.start())
        permit, challenge = stays.permit(action), ok(stays.challenge())
        leaves.finish()
        earlier, kept, logged = checkpoint_of(old), note_of(old), leaves_of(old)
        create_backup(old.settings, tmp_path / "backup")

        ok(stays.post(f"{action}/commit", permit))
        ok(leaves.delete())
        ok(from_panel.delete())
        ok(study.post("/invitations/revoke", invitation_id=revoked_link["invitation_id"]))
        old.enroll(token=late)
        ok(old.enroll(token=late_leaver).delete())
        ok(study.post("/invitations/revoke", label="struck off"))
        ok(study.post("/actors/revoke", actor_id=revoked.id))
        old.enroll(
            token=ok(study.post("/actors/rebind", actor_id=lost.id))["invitations"][0]["invitation_token"]
        )
        ok(study.post("/actors/revoke", actor_id=old.enroll(token=late_cheat).id))
        ok(closing.post("/close"))
        inner = old.node.gate
        old.store.write_blocking(lambda tx: rotate_signing_key(tx, inner.secrets, inner.journal, old.clock()))
        old.store.write_blocking(lambda tx: retire_old_keys(tx, None, inner.journal, old.clock()))
        under_the_lost_key = ok(stays.get(f"{stays.finish()}/evidence"))

    settings = (
        new_settings(target, secrets_key=old.settings.secrets_key)
        if source == "postgres"
        else new_settings(target)
    )
    restored = restore_backup(settings, tmp_path / "backup", old.settings.data_dir / "erasures.jsonl")
    assert (restored.findings.faults, restored.invitations, len(restored.api_keys)) == ([], {study.id: 1}, 2)
    assert {actor_id for _, actor_id in restored.revoked_actors} == {revoked.id, lost.id}
    assert restored.has_new_signing_key
    assert restored.open_links == [(study.id, kept_link["invitation_id"])]
    with LiveGate(settings) as new:
        study.researcher.site = new
        for actor in actors:
            actor.site = new
        assert outcome(stays.get(RUNS)) == "session_invalid"
        assert outcome(stays.prove(challenge)) == "challenge_invalid"
        assert outcome(WireActor(new).challenge(late)) == "invitation_invalid"
        assert outcome(study.researcher.send("GET", STUDIES)) == "api_key_invalid"
        assert {outcome(leaves.renew()), outcome(lost.renew())} == {"key_not_enrolled"}
        assert ok(new.http.get(f"/v1/gate/deletions/{hashlib.sha256(leaves.id.encode()).hexdigest()}"))
        for actor in (stays, revoked):
            actor.adopt(actor.renew())
        assert outcome(revoked.post(RUNS, NEW_RUN)) == "session_invalid"
        assert outcome(stays.post(f"{action}/commit", permit)) == "permit_invalid"
        assert ok(stays.post(f"{action}/commit", stays.permit(action)))["counter"] == 1

        trust, study.researcher = TrustRoot.parse(new.trust()), Researcher(new)
        assert verify_run(ok(stays.get(f"{sealed}/evidence")), trust).logged
        assert verify_run(under_the_lost_key, trust)
        under_the_restores_key = ok(stays.get(f"{stays.finish()}/evidence"))
        assert ok(study.researcher.existing(closing.id).get())["status"] == "closed"
        assert outcome(study.post("/invitations/reissue", label="late leaver")) == "not_found"
        reissued = ok(study.post("/roster", rows=roster, reissue=True))["invitations"]
        assert [each["label"] for each in reissued] == ["late"]
        assert outcome(challenge_of(WireActor(new), kept_link)) == "invitation_invalid"
        ok(study.post("/invitations/reissue", invitation_id=kept_link["invitation_id"]))
        links = {each["invitation_id"]: (each["state"], each["taken"]) for each in links_of(study)}
        assert links == {
            kept_link["invitation_id"]: ("full", 1),
            revoked_link["invitation_id"]: ("revoked", 0),
        }
        assert checkpoint_of(new).origin == restored.log_origin != earlier.origin
        assert leaves_of(new)[: len(logged)] == logged
        assert (verdicts(audit(new, export(study, tmp_path / "export"), kept)), new.faults()) == (
            SOUND,
            [],
        )
    journals = [
        (each.data_dir / "erasures.jsonl").read_text().splitlines() for each in (old.settings, settings)
    ]
    assert set(journals[0]) < set(journals[1])

    again = new_settings(secrets_key=old.settings.secrets_key)
    restore_backup(again, tmp_path / "backup", settings.data_dir / "erasures.jsonl")
    with LiveGate(again) as newest:
        assert verify_run(under_the_restores_key, TrustRoot.parse(newest.trust()))


@pytest.fixture
def backup(new_settings, tmp_path):
    with LiveGate(new_settings()) as gate:
        actor = gate.enroll()
        actor.finish()
        gate.sql("UPDATE idempotency_records SET reply = randomblob(30000)")  # Several of age's chunks.
        create_backup(gate.settings, tmp_path / "backup")
    journal = gate.settings.data_dir / "erasures.jsonl"
    return SimpleNamespace(path=tmp_path / "backup", settings=gate.settings, journal=journal, actor=actor)


def test_a_backup_is_an_age_file_that_age_itself_opens(backup):
    assert backup.actor.id.encode() not in backup.path.read_bytes()
    assert backup.path.stat().st_mode & 0o777 == 0o600
    command = [program("age"), "--decrypt", "--identity", backup.settings.backup_key_file, backup.path]
    plain = gzip.decompress(subprocess.check_output(command))
    assert json.loads(plain.splitlines()[0])["format"] == "beacon-gate-backup/1"
    assert (backup.actor.id.encode() in plain, b"AGE-SECRET-KEY" in plain) == (True, False)


def test_a_restore_that_cannot_be_done_changes_nothing_and_says_why(backup, new_settings, tmp_path):
    whole = backup.path.read_bytes()
    BackupKey.generate(tmp_path / "other.key")
    (tmp_path / "other.jsonl").write_text('{"at": 1, "id": "another", "kind": "beginning"}\n')
    flipped = whole[:70_000] + bytes([whole[70_000] ^ 1]) + whole[70_001:]
    for content, changes, journal, named in [
        *((whole[:length], {}, backup.journal, "cut off") for length in (30, 400, 70_000, len(whole) - 1)),
        (flipped, {}, backup.journal, "damaged"),
        (whole + b"more", {}, backup.journal, "damaged"),
        (b"", {}, backup.journal, "not an age file"),
        (whole, {"backup_key_file": tmp_path / "other.key"}, backup.journal, "not made with the key"),
        (whole, {"backup_key_file": backup.journal}, backup.journal, "not a key"),
        (whole, {"backup_key_file": None}, backup.journal, "Set BEACON_GATE_BACKUP_KEY_FILE"),
        (whole, {}, tmp_path / "other.jsonl", "another Gate's"),
    ]:
        backup.path.write_bytes(content)
        target = new_settings(**changes)
        with pytest.raises(BeaconGateError, match=named):
            restore_backup(target, backup.path, journal)
        assert not target.data_dir.exists()

    before = {file.name: file.read_bytes() for file in backup.settings.data_dir.iterdir()}
    with pytest.raises(BeaconGateError, match="not empty"):
        restore_backup(backup.settings, backup.path, backup.journal)
    assert {file.name: file.read_bytes() for file in backup.settings.data_dir.iterdir()} == before


def test_a_later_journal_in_the_targets_own_folder_is_carried_out_too(backup, tmp_path):
    stale = shutil.copy(backup.journal, tmp_path)
    with LiveGate(backup.settings) as backup.actor.site:
        ok(backup.actor.delete())
    (backup.settings.data_dir / "gate.sqlite3").unlink()
    assert restore_backup(backup.settings, backup.path, Path(stale)).findings.checked["actors"] == 0


def test_a_backup_without_its_secrets_key_needs_that_key(new_settings, tmp_path):
    with LiveGate(new_settings("postgres")) as gate:
        create_backup(gate.settings, tmp_path / "backup")
    for target, named in [
        (new_settings(), "has no secrets key"),
        (new_settings("postgres"), "does not open"),
    ]:
        with pytest.raises(BeaconGateError, match=named):
            restore_backup(target, tmp_path / "backup", None)
        assert not target.data_dir.exists()


@pytest.mark.parametrize("size", [10, 1_000_000])
def test_a_full_disk_is_never_taken_for_a_finished_backup(new_settings, size):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match="No space"), BackupKey(new_settings()).encrypting(Full()) as plain:
        plain.write(hashlib.shake_128().digest(size))


def test_pruning_goes_by_the_date_inside_and_spares_the_newest_whole_backup(backup, tmp_path, monkeypatch):
    (folder := tmp_path / "backups").mkdir()
    for name, seconds in {"c": 100, "a": 200, "b": 300, "cut": 400}.items():
        monkeypatch.setattr("beacon_gate.ops.backup.dump.system_clock", lambda at=seconds: Instant(1000 * at))
        create_backup(backup.settings, folder / name)
    (folder / "cut").write_bytes((folder / "cut").read_bytes()[:-5])
    (folder / "notes.txt").write_text("Not a backup.")

    def expired(**terms):
        plan = plan_pruning(folder, BackupKey(backup.settings), **terms)
        assert [path.name for path in plan.unknown] == ["notes.txt"]
        return [path.name for path in plan.expired]

    assert expired(made_before=150, keep=1) == ["c"]
    assert expired(made_before=999, keep=1) == ["a", "c", "cut"]
    assert expired(made_before=999, keep=0) == ["a", "b", "c", "cut"]


def test_a_restore_makes_no_tool_call_again(new_settings, tmp_path):
    with LiveGate(new_settings()) as old:
        study = Researcher(old).study(task=tools_task(added(old, odd_server(tmp_path / "tally"))))
        begun, permitted = (Task(actor, actor.start()) for actor in map(study.enroll, "ab"))
        begun.call("echo")
        ok(permitted.ask("count", '{"name": "once"}'))
        permit_id = ok(permitted.permit())["permit_id"]
        create_backup(old.settings, tmp_path / "backup.age")
        ok(permitted.commit(permit_id))
    restore_backup(settings := new_settings(), tmp_path / "backup.age", None)
    with LiveGate(settings) as new:
        for task in (begun, permitted):
            task.actor.site = new
            task.actor.adopt(task.actor.renew())
        assert outcome(permitted.commit(permit_id)) in ("permit_invalid", "environment_fault")
        eventually(lambda: begun.state()["fault"] == permitted.state()["fault"] == "gate_stopped")
        assert ((tmp_path / "tally").read_text(), new.faults()) == ("once\n", [])
