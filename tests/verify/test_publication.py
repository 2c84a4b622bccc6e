"""The file for a paper: what it leaves out, what `verify` says of it, and the zips that it refuses."""

import csv
import io
import json
import re
import zipfile
from functools import partial
from random import Random
from types import SimpleNamespace

import pytest

from beacon_gate.protocol.refusals import Refusal
from beacon_gate.study.completion import code_of
from beacon_gate.study.design import PUBLICATION_NOTICE
from beacon_gate.verify import TrustRoot, UncheckableError, audit_study
from beacon_gate.verify.study import folder
from tests.support.audits import audit, export, faults
from tests.support.gates import LiveGate
from tests.support.signers import agree, signer_in
from tests.support.studies import CONSENT, WRITTEN_TASK, Researcher
from tests.support.wire import ok, outcome

MOTTO = {"id": "motto", "type": "text", "prompt": "A motto?", "publish": True, "optional": True}
PLAN = {
    "publish": True,
    "consent": "Take part.",
    "return_url": "https://panel.example/done?cc=C1PANEL&own={code}",
    "task": {**WRITTEN_TASK, "items": [*WRITTEN_TASK["items"], MOTTO]},
    "comparisons": [{"cohorts": ["a", "b"], "outcome": "score"}],
}
LABELS = ["ann@example.org", "5f3a9c0e1b", "Row Three", "fourth", "fifth", "sixth"]


def answers(city):
    return {"price": "1250", "city": city, "why": "I live at 9 Elm Street", "motto": "Onward"}


@pytest.fixture(scope="module")
def gate(settings_for):
    with LiveGate(settings_for("sqlite")) as live:
        yield live
        assert live.faults() == []


@pytest.fixture(scope="module")
def published(gate, tmp_path_factory):
    """One is right, one wrong and excluded, one stops, one has an older client, and two are erased."""
    Researcher(gate).study(title="A secret pilot").enroll("a")
    study = Researcher(gate, "admin").study(**PLAN)
    rows = [{"label": label, "cohort": "ab"[at % 2]} for at, label in enumerate(LABELS)]
    tokens = [each["invitation_token"] for each in ok(study.post("/roster", rows=rows))["invitations"]]
    right, wrong, stopped, leaver, erased = signers = [signer_in(study, token=each) for each in tokens[:5]]
    older, evidence = agree(gate.enroll(token=tokens[5])), {}
    for actor, city in ((right, "pAris"), (wrong, "Kalamazoo"), (leaver, "Paris"), (erased, "Paris")):
        ok(actor.submit(run := actor.start(), answers(city)))
        evidence[actor] = ok(actor.get(f"{run}/evidence"))
    ok(stopped.answer(stopped.start(), {"city": "LUTETIA"}))
    ok(older.post(f"{older.start()}/submit", {"answers": answers("Paris")}))
    code = ok(right.get("/v1/gate/study"))["completion"]
    ok(leaver.withdraw())
    ok(study.post("/close"))
    ok(study.post("/actors/erase", actor_id=erased.id))
    ok(study.post("/exclusions", actor_id=wrong.id, reason="too fast"))
    path = tmp_path_factory.mktemp("paper") / "study.zip"
    path.write_bytes(study.analyse("export_publication"))
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name).decode() for name in archive.namelist()}
    people = {"right": right, "leaver": leaver, "erased": erased, "everyone": [*signers, older]}
    return SimpleNamespace(study=study, path=path, files=files, code=code, evidence=evidence, **people)


def test_it_verifies_and_says_who_signed_and_who_left(gate, published):
    report = audit(gate, published.path)
    assert report.is_verified
    assert [re.sub("p_[0-9a-f]{16}", "NAME", each) for each in report.summary] == [
        "Not witnessed.",
        "So this does NOT show that the plan came before the data, or that no run was dropped. All that "
        "follows would also hold of a log that the operator had written again.",
        "The log has 6 runs. This file has 4, and the other 2 went with erased participants.",
        "Runs with answers: 4. Of those, countersigned by the key with which their participant enrolled: 0. "
        "A signature does not show who held the key.",
        "Runs that such a key countersigned but for words that are left out, whose signatures could not be "
        "checked: 2.",
        "Runs that are not countersigned, so that their answers are the Gate's word: 2.",
        "People's own words are left out, in 7 answers. What such an answer said, and whether it was right, "
        "is the Gate's word.",
        "Erased from a AFTER the close: 1 participant with 1 sealed run, erased by the operator.",
        "Erased from b while the study was open: 1 participant with 1 sealed run, who withdrew, as their own "
        "secret proves.",
        "Excluded from b AFTER the close: NAME. The reason: too fast",
        "The tables and the statistics come out again from the runs.",
    ]
    assert report.statistics["analyses"] == published.study.statistics()["analyses"]


def test_it_names_nobody_and_gives_no_code(published):
    everything = "".join(published.files.values())
    ids = [each.id for each in published.everyone]
    typed = ["Elm Street", "Kalamazoo", "LUTETIA", "pAris"]
    for secret in (*LABELS, *ids, *typed, "C1PANEL", published.code["code"], "A secret pilot", "inv_"):
        assert secret not in everything
    assert "C1PANEL" in published.code["return_url"]
    seal = published.evidence[published.right]["seal"]
    assert seal in everything
    assert code_of(seal, "", SimpleNamespace(is_publishable=False)) != published.code["code"]
    [checked] = ok(published.study.post("/completion-codes/check", codes=[published.code["code"]]))["codes"]
    assert checked["actor_id"] == published.right.id
    assert published.evidence[published.right]["countersignatures"]["city"]["signature"] not in everything


def test_a_withheld_answer_keeps_its_mark_and_a_published_one_its_text(published):
    rows = list(csv.DictReader(io.StringIO(published.files["answers.csv"])))
    cities = sorted((row["answer"], row["correct"]) for row in rows if row["question"] == "city")
    assert cities == [("", "false"), *[("", "true")] * 3]
    assert {row["answer"] for row in rows if row["question"] == "motto"} == {"Onward"}


def test_the_export_for_auditors_has_the_words_and_their_signatures(gate, published, tmp_path):
    report = audit(gate, export(published.study, tmp_path / "export"))
    assert report.is_verified
    assert any("participant enrolled: 3" in each for each in report.summary)
    assert "Elm Street" in (tmp_path / "export" / "answers.csv").read_text()


def test_a_participant_finds_their_own_run(gate, published):
    def with_evidence_of(actor):
        return audit_study(published.path, TrustRoot.parse(gate.trust()), evidence=published.evidence[actor])

    assert with_evidence_of(published.right).summary[0].startswith("Your run is in this file, unchanged")
    withdrew, erased = map(with_evidence_of, (published.leaver, published.erased))
    assert withdrew.is_verified
    assert withdrew.summary[0].startswith("Your run is not in this file, because you withdrew")
    assert "The log has you as erased, by operator" in faults(erased)
    assert erased.summary[0].startswith("Your run is NOT in this file. The log has you as erased")
    assert erased.summary[1:] == withdrew.summary[1:] == audit(gate, published.path).summary


def test_nobody_begins_before_agreeing_to_be_published(gate):
    study = Researcher(gate).study(publish=True)
    actor = study.enroll("a")
    assert ok(actor.get(CONSENT))["text"] == PUBLICATION_NOTICE
    assert outcome(actor.post("/v1/gate/runs", {"declared_mode": "human", "policy_id": "study_all"})) == (
        "consent_required"
    )
    assert outcome(study.amend(publish=False)) == "conflict"
    assert outcome(Researcher(gate).study().amend(publish=True)) == "conflict"


def test_only_a_closed_study_whose_people_were_told_is_published(gate):
    agents = {"task": WRITTEN_TASK, "cohorts": [{"name": "a", "agent": {}}]}
    once_with_people = Researcher(gate).study(**agents | {"cohorts": [{"name": "a"}]})
    ok(once_with_people.amend(**agents))
    untold, own = Researcher(gate).study(), Researcher(gate).study(**agents)
    with pytest.raises(Refusal, match="Close it first"):
        own.analyse("export_publication")
    for study in (untold, once_with_people, own):
        ok(study.post("/close"))
    for study in (untold, once_with_people):
        with pytest.raises(Refusal, match="were not told"):
            study.analyse("export_publication")
    assert own.analyse("export_publication").startswith(b"PK")


def test_a_reason_that_names_someone_is_refused(published):
    actor, code = published.right, published.code["code"]
    for reason in ("same as 5F3A9C0E1B.", "row three's twin", "(ann@example.org)", actor.id, f"code {code}"):
        refused = published.study.post("/exclusions", actor_id=actor.id, reason=reason)
        assert "It will be published" in refused.json()["detail"]


def test_so_is_an_amendments(gate):
    study = Researcher(gate).study(publish=True)
    ok(study.post("/roster", rows=[{"label": LABELS[0], "cohort": "a"}]))
    amend = partial(study.post, "/amendments", design={**study.design, "title": "Mended"})
    assert "It will be published" in amend(reason=f"typo reported by {LABELS[0]}").json()["detail"]
    assert ok(amend(reason="typo reported by a participant"))["version"] == 2


def rezipped(path, files, **options):
    with zipfile.ZipFile(path, "w", **{"compression": zipfile.ZIP_DEFLATED, **options}) as archive:
        for name, content in files:
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("home", ["export/", "a/b/", "export\\"])
def test_an_export_that_someone_zipped_verifies(gate, published, tmp_path, home):
    files = [(home + name, content) for name, content in published.files.items()]
    others = [("export/", ""), ("__MACOSX/export/._manifest.json", "x"), (home + ".DS_Store", "x")]
    report = audit(gate, rezipped(tmp_path / "again.zip", [*others, ("report.html", "A fake"), *files]))
    assert report.is_verified
    assert report.signer.notes[-1] == "Not sealed, and not checked: .DS_Store, the zip's /report.html."
    assert report.summary[-1].endswith("were not checked: .DS_Store and the zip's /report.html.")


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("more", "options", "cause"),
    [
        ([("report.html", "another")], {}, "two entries of the same name"),
        ([("old/manifest.json", "{}")], {}, "holds 2 exports"),
        ([(f"{at}", "") for at in range(1000)], {}, "limit of 1,000 entries"),
        ([(f"{at:0>200}", "") for at in range(5000)], {}, "limit of 1,000 entries"),
        ([("zeros", "0" * 30_000_000)], {}, "unpacks to more than"),
        ([], {"compression": zipfile.ZIP_BZIP2}, "unusual compression"),
    ],
    ids=["twice", "two", "many", "a long list", "bomb", "bzip2"],
)
def test_a_zip_past_a_limit_is_refused_with_the_cause(
    gate, published, tmp_path, monkeypatch, more, options, cause
):
    monkeypatch.setattr(folder, "SMALL_BYTES", 1000)
    with pytest.raises(UncheckableError, match=cause):
        audit(gate, rezipped(tmp_path / "odd.zip", [*published.files.items(), *more], **options))


def test_a_large_file_in_a_zip_is_not_taken_for_a_long_list(tmp_path):
    large = Random(0).randbytes(2_000_000)
    path = rezipped(tmp_path / "large.zip", [("manifest.json", "{}"), ("large", large)])
    with folder.open_folder(path) as opened, opened.open("large") as file:
        assert file.read() == large


def test_a_zip_that_is_cut_or_damaged_is_refused(gate, published, tmp_path):
    whole = published.path.read_bytes()
    for content in (whole[:-100], whole[:200] + bytes(50) + whole[250:]):
        (tmp_path / "broken.zip").write_bytes(content)
        with pytest.raises(UncheckableError, match="not a whole zip"):
            audit(gate, tmp_path / "broken.zip")


def test_a_changed_file_fails(gate, published, tmp_path):
    files = published.files | {"statistics.json": json.dumps({})}
    assert "statistics.json is not the file" in faults(
        audit(gate, rezipped(tmp_path / "z.zip", files.items()))
    )
