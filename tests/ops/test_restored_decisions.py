"""What was decided after a backup still holds after a restore, and the journal shows none of it."""

import json
import shutil

import pytest

from beacon_gate.cli.operator.restore_text import account_of
from beacon_gate.ledger.journal import read_entries
from beacon_gate.ops.backup.dump import create_backup
from beacon_gate.ops.rotation import rotate_secrets_key
from beacon_gate.ops.witnessing.rounds import witness_now
from beacon_gate.protocol.limits import DAY
from beacon_gate.study.progress import read_progress
from beacon_gate.study.studies import get_study
from tests.support.audits import SOUND, audit, export, verdicts
from tests.support.disasters import at
from tests.support.gates import LiveGate
from tests.support.panels import join, links_of, open_link
from tests.support.processes import beacon_gate
from tests.support.programs import ROOT
from tests.support.studies import ITEMS, ITEMS_TASK, STUDIES, Researcher
from tests.support.wire import ok, outcome
from tests.support.witnesses import real_witnesses

BLOCKS = {"method": "blocks", "block_size": 2}


def invited(study, rows):
    return [each["invitation_token"] for each in ok(study.post("/roster", rows=rows))["invitations"]]


def withdrawn(study):
    return {each["cohort"]: each["withdrawn"] for each in study.statistics()["cohorts"]}


def assert_sound(gate, study, folder):
    assert (verdicts(audit(gate, export(study, folder / study.id))), gate.faults()) == (SOUND, [])


def test_amendments_exclusions_and_the_close_are_kept_in_any_order_of_lines(disaster, database, tmp_path):
    with LiveGate(disaster.settings()) as old:
        study = Researcher(old).study(task=ITEMS_TASK, retention_days=1)
        early, late, leaver, _ = people = [study.enroll("a") for _ in range(4)]
        for each in people:
            study.take(each)
        create_backup(old.settings, disaster.backup)
        rotate_secrets_key(old.settings, old.store, old.clock())
        items = [*ITEMS, {"id": "new", "type": "text", "prompt": "Whereabouts?", "answer": "Lutetia"}]
        ok(study.amend(task={"kind": "items", "items": items}), 201)
        ok(study.amend(retention_days=365), 201)
        rows = [{"actor_id": early.id}, {"actor_id": leaver.id}]
        ok(study.post("/exclusions/table", rows=rows, reason="was seen copying"))
        ok(leaver.delete())
        ok(study.post("/close"))
        ok(study.post("/exclusions", actor_id=late.id, reason="found out later"), 201)
        plan, results = ok(study.get()), study.statistics()

    settings, restored = disaster.restore(old, database, lambda lines: [*reversed(lines), *lines])
    assert restored.replayed == {"amendment": 2, "exclusion": 3, "closure": 1, "erasure": 1}
    assert (restored.unconfirmed, restored.lost_studies) == ([], [])
    for hidden in ("Whereabouts", "Lutetia", "copying", "correction", "cohort", early.id):
        assert hidden not in disaster.journal.read_text()
    with LiveGate(settings) as new:
        study, new.clock.ms = at(new, study), old.clock.ms
        assert (ok(study.get()), study.statistics()) == (plan, results)
        assert_sound(new, study, tmp_path)
        for days, left in ((2, 3), (364, 0)):
            new.clock.advance(days * DAY)
            new.tidy()
            assert new.sql("SELECT COUNT(*) FROM actors") == [(left,)]


def test_a_draft_that_was_replaced_and_opened_is_so_and_a_new_study_is_named_as_lost(disaster):
    with LiveGate(disaster.settings()) as old:
        study = (researcher := Researcher(old)).draft()
        create_backup(old.settings, disaster.backup)
        ok(researcher.send("POST", STUDIES, {**study.design, "title": "Better"}), 201)
        plan = ok(study.post("/open"))
        ok((later := researcher.study()).enroll("a").delete())
    settings, restored = disaster.restore(old)
    assert (restored.lost_studies, restored.unknown_erasures) == ([later.id], 1)
    with LiveGate(settings) as new:
        assert ok(at(new, study).get()).items() >= plan.items()


def test_of_two_amendments_of_one_plan_the_one_that_was_committed_is_kept(disaster, monkeypatch):
    with LiveGate(disaster.settings()) as old:
        study = Researcher(old).study()
        create_backup(old.settings, disaster.backup)
        with monkeypatch.context() as patch:
            patch.setattr("beacon_gate.research.operations.studies.want_witnesses", lambda _: 1 / 0)
            assert study.amend(title="Failed").status_code == 500
        ok(study.amend(title="Committed"), 201)
    with LiveGate(disaster.restore(old)[0]) as new:
        assert ok(at(new, study).get())["title"] == "Committed"


def test_whoever_enrolled_and_withdrew_is_counted_and_not_invited_again(disaster, database, tmp_path):
    rows = [{"label": label, "cohort": "a"} for label in ("leaver", "stayer", "cheat")]
    with LiveGate(disaster.settings()) as old:
        study = Researcher(old).study()
        tokens, link = invited(study, rows), open_link(study, 5, "b")
        create_backup(old.settings, disaster.backup)
        leaver, _, cheat = (old.enroll(token=token) for token in tokens)
        place = ok(study.post("/exclusions", actor_id=cheat.id, reason="copied"), 201)["invitation_id"]
        rows.append({"label": "imported later", "cohort": "b"})
        for each in (leaver, join(old, link, "from a panel"), old.enroll(token=invited(study, rows)[0])):
            ok(each.delete())

    settings, restored = disaster.restore(old, database)
    assert (restored.latecomers, restored.excluded_since) == ({study.id: 3}, [(study.id, place)])
    with LiveGate(settings) as new:
        again = ok((study := at(new, study)).post("/roster", rows=rows, reissue=True))
        assert ([each["label"] for each in again["invitations"]], again["left_out"]) == (["stayer"], [1, 4])
        for person in ok(study.post("/people/search", state="erased"))["people"]:
            assert (
                outcome(study.post("/invitations/reissue", invitation_id=person["invitation_id"]))
                == "conflict"
            )
        assert (withdrawn(study), links_of(study)[0]["enrolled"]) == ({"a": 1, "b": 2}, 1)
        assert_sound(new, study, tmp_path)


def test_exclusions_of_people_whom_the_backup_lacks_are_counted(disaster):
    with LiveGate(disaster.settings()) as old:
        link = open_link(study := Researcher(old).study(), 5, "b")
        create_backup(old.settings, disaster.backup)
        for each in (study.enroll("a"), join(old, link, "from a panel")):
            ok(study.post("/exclusions", actor_id=each.id, reason="copied"), 201)
    told = "\n".join(account_of(disaster.restore(old)[1], had_journal=True))
    assert "EXCLUSIONS LOST, of people whom this backup does not have: 2." in told


def test_each_erasure_stays_on_its_side_of_the_close(disaster, tmp_path):
    def erasures(gate, name):
        report = audit(gate, export(at(gate, study), tmp_path / name))
        assert verdicts(report) == SOUND
        return [line.partition(" with ")[0] for line in report.summary if line.startswith("Erased from")]

    with LiveGate(disaster.settings()) as old:
        study = Researcher(old).study(retention_days=1)
        early = [study.enroll("a") for _ in range(2)]
        create_backup(old.settings, disaster.backup)
        late = [study.enroll("b") for _ in range(2)]
        for each in (early[0], late[0]):
            ok(each.delete())
        ok(study.post("/close"))
        old.clock.advance(2 * DAY)
        old.tidy()
        before = erasures(old, "old")
    with LiveGate(disaster.restore(old, order=reversed)[0]) as new:
        assert erasures(new, "new") == before
    assert ["AFTER the close" in line for line in before] == [True, False, True, False]


@pytest.mark.parametrize("was_closed", [False, True], ids=["open", "closed"])
def test_a_study_that_was_witnessed_after_the_backup_can_be_witnessed_again(disaster, tmp_path, was_closed):
    def witness(gate):
        gate.catch_up()
        witness_now(gate.store, gate.node.gate.keyring, gate.clock)

    def verify(gate, name):
        (trust := tmp_path / "trust.json").write_text(json.dumps(gate.trust()))
        export(at(gate, study), tmp_path / name)
        return beacon_gate("verify", tmp_path / name, "--trust", trust, "--policy", witnesses.policy)

    with real_witnesses(["alder"]) as witnesses:
        policy = {"witness_policy": witnesses.policy}
        witnesses.register(settings := disaster.settings().model_copy(update=policy))
        with LiveGate(settings) as old:
            study = Researcher(old).draft(task=ITEMS_TASK)
            create_backup(old.settings, disaster.backup)
            ok(study.post("/open"))
            witness(old)
            ok(study.enroll("a").delete())
            if was_closed:
                ok(study.post("/close"))
        settings, restored = disaster.restore(old)
        assert restored.held == {study.id: "closed" if was_closed else "open"}
        assert restored.latecomers_without_cohort == {study.id: 1}
        witnesses.register(settings := settings.model_copy(update=policy))
        with LiveGate(settings) as new:
            witness(new)
            if not was_closed:
                (again := at(new, study)).take(again.enroll("a"))
                ok(again.post("/close"))
                witness(new)
            done = verify(new, "export")
            assert (done.returncode, "was REPLACED" in done.stdout) == (0, True), done.stdout


@pytest.mark.parametrize("tells_cohort", [True, False], ids=["journal", "released journal"])
def test_a_drawn_cohort_is_kept_or_said_to_be_unknown_and_its_blocks_verify(disaster, tmp_path, tells_cohort):
    def as_released(lines):
        entries = map(json.loads, lines)
        return [json.dumps({name: each[name] for name in each.keys() - {"place"}}) + "\n" for each in entries]

    with LiveGate(disaster.settings()) as old:
        study = Researcher(old).study(assignment=BLOCKS)
        tokens = invited(study, [{"label": f"person {n}"} for n in range(6)])
        create_backup(old.settings, disaster.backup)
        people = [old.enroll(token=token) for token in tokens]
        arms = [ok(each.get(f"/v1/gate/actors/{each.id}"))["cohort"] for each in people]
        for each in (each for each, arm in zip(people, arms, strict=True) if arm == arms[0]):
            ok(each.delete())
    settings, restored = disaster.restore(old, order=list if tells_cohort else as_released)
    placed, unplaced = (3, 0) if tells_cohort else (0, 3)
    assert (restored.latecomers, restored.latecomers_without_cohort[study.id]) == ({study.id: 3}, unplaced)
    with LiveGate(settings) as new:
        for _ in range(3):
            (study := at(new, study)).enroll()
        results = study.statistics()
        assert withdrawn(study) == {arms[0]: placed, arms[1]: 0}
        assert (results["awaiting_assignment"], results.get("withdrawn_without_cohort", 0)) == (3, unplaced)
        assert any("no known cohort" in note for note in results["notes"]) != tells_cohort
        progress = new.store.read_blocking(lambda tx: read_progress(tx, get_study(tx, study.id), new.clock()))
        assert progress.funnels[arms[0]]["withdrawn"] == placed
        report = audit(new, export(study, tmp_path / "export"))
        assert (verdicts(report), new.faults()) == (SOUND, [])
        assert ("a restore put back 3" in " ".join(report.summary)) == tells_cohort


@pytest.mark.parametrize("by", ["restore", "start"])
def test_a_close_in_a_released_journal_erases_nobody_until_the_operator_says(settings_for, tmp_path, by):
    sample = shutil.copytree(ROOT / "fixtures/journal-1", tmp_path / "sample")
    settings, journal = settings_for("sqlite"), sample / "erasures.jsonl"

    def run(*arguments, settings=settings):
        env = {"BEACON_GATE_BACKUP_KEY_FILE": str(sample / "backup.key")}
        return beacon_gate("backup", *arguments, settings=settings, env=env)

    def actors_after(days):
        with LiveGate(settings) as gate:
            gate.clock.ms = 1000 * (closed_at + days * DAY)
            gate.tidy()
            assert (withdrawn(Researcher(gate).existing("kept")), gate.faults()) == ({"people": 1}, [])
            return gate.sql("SELECT COUNT(*) FROM actors")[0][0]

    [closed_at] = [entry["at"] for entry in read_entries(journal) if entry["kind"] == "closure"]
    if by == "restore":
        assert (
            "CONFIRM THE RETENTION of kept"
            in run("restore", sample / "backup.age", "--journal", journal).stdout
        )
    else:
        told = run("restore", sample / "backup.age", "--without-journal").stdout
        assert "CHECK THE RETENTION of kept before it is closed. It has retention_days = 1." in told
        shutil.copy(journal, settings.data_dir)
    assert actors_after(2) == 1
    assert "NOT CONFIRMED" in run("retention").stdout
    assert "give --yes" in run("retention", "--study", "kept", "--days", 0).stderr
    assert run("retention", "--study", "kept", "--days", 36_500).returncode == 0
    assert actors_after(2) == 1
    later = settings.data_dir / "erasures.jsonl"
    assert (
        "CONFIRM"
        not in run(
            "restore", sample / "backup.age", "--journal", later, settings=settings_for("sqlite")
        ).stdout
    )
    assert json.loads(later.read_text().splitlines()[-1])["erase_at"] == closed_at + 36_500 * DAY


def test_the_operator_cannot_move_a_date_that_the_plan_gave(new_gate):
    study = Researcher(gate := new_gate()).study(retention_days=30)
    ok(study.post("/close"))
    done = beacon_gate("backup", "retention", "--study", study.id, "--days", 900, settings=gate.settings)
    assert (done.returncode, "so that stands" in done.stderr) == (2, True)
