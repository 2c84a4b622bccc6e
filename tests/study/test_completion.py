"""Completion codes: who gets one, and what the researcher is told of it."""

import json
import re

import pytest

from tests.support.gates import LiveGate
from tests.support.processes import beacon_gate
from tests.support.studies import STUDIES, Researcher, design
from tests.support.wire import ok, outcome

TERMS = "/v1/gate/study"


@pytest.fixture(scope="module")
def gate(settings_for):
    with LiveGate(settings_for("sqlite")) as live:
        yield live


def completion(actor):
    return ok(actor.get(TERMS))["completion"]


def finisher(study):
    (actor := study.enroll("a")).finish()
    return actor, completion(actor)["code"]


def verdicts(study, *codes):
    return [each["verdict"] for each in ok(study.post("/completion-codes/check", codes=codes))["codes"]]


def test_the_code_and_the_return_url_wait_for_the_last_run(gate):
    study = Researcher(gate).study(runs_per_participant=2, return_url="https://panel.example/KEPT?cc={code}")
    actor = study.enroll("a")
    actor.finish()
    actor.start()
    assert (completion(actor), "KEPT" in actor.get(TERMS).text) == (None, False)
    gate.clock.advance(3601)
    actor.adopt(actor.renew())
    given = completion(actor)
    assert re.fullmatch(r"BG(-[0-9A-Z]{4}){4}", given["code"])
    assert given["return_url"] == f"https://panel.example/KEPT?cc={given['code']}"


def test_a_close_gives_a_code_to_those_who_sealed_a_run_and_no_others(gate):
    study = Researcher(gate).study(runs_per_participant=2)
    sealed, started = study.enroll("a"), study.enroll("a")
    sealed.finish()
    started.start()
    ok(study.post("/close"))
    assert (verdicts(study, completion(sealed)["code"]), completion(started)) == (["valid"], None)


def test_a_code_is_known_however_it_is_typed_but_not_once_changed_or_elsewhere(gate):
    study = Researcher(gate).study()
    _, code = finisher(study)
    misread = code.replace("0", "O").replace("1", "l")
    for typed in (code.lower(), f" {code.replace('-', ' ')}\u00a0", misread, f"My code is {code}. Thanks"):
        assert verdicts(study, typed) == ["valid"]
    changed = code[:-1] + ("A" if code[-1] != "A" else "B")
    assert verdicts(study, changed, code[:-1], "NOCODE", " ") == ["unknown"] * 3 + ["missing"]
    assert verdicts(Researcher(gate).study(), code) == ["unknown"]


def test_a_code_goes_with_its_actor(gate):
    study = Researcher(gate).study()
    actor, code = finisher(study)
    ok(study.post("/exclusions", actor_id=actor.id, reason="too quick"))
    assert ok(study.post("/completion-codes/check", codes=[code]))["codes"] == [
        {"verdict": "valid", "actor_id": actor.id, "cohort": "a", "sealed_runs": 1, "excluded": True}
    ]
    ok(actor.delete())
    assert verdicts(study, code) == ["unknown"]


@pytest.mark.parametrize(
    "url",
    ["http://a.example", "javascript:alert(1)", "https://", "https://u:p@a.example", "https://{code}.example"]
    + [f"https://a.example/{path}" for path in ("a b", "{CODE}", "x" * 2000)],
    ids=lambda url: url[:30],
)
def test_a_return_url_is_plain_https(gate, url):
    refused = Researcher(gate).send("POST", STUDIES, design(return_url=url))
    assert (outcome(refused), refused.json()["field"]) == ("invalid_request", "return_url")


def test_a_plan_without_a_return_url_does_not_mention_one(gate):
    assert "return_url" not in Researcher(gate).study().get().text


def test_the_command_checks_an_export_at_the_store_and_by_api_key(gate, tmp_path):
    study, export = Researcher(gate).study(), tmp_path / "export.csv"
    (_, own), (_, shared) = finisher(study), finisher(study)
    export.write_text(
        f"Participant id,Completion code\np1,{own}\np2,{shared}\np3,NOCODE\np4,{shared.lower()}\n"
    )
    local = beacon_gate("codes", export, "--study", study.id, settings=gate.settings)
    assert (local.returncode, "1 valid, 2 repeated, 1 unknown, 0 missing" in local.stderr) == (1, True)
    assert re.search("p4 .* repeated .* the same participant as row 3", local.stdout)
    export.write_text(f"{own}\n{shared}\n")
    remote = {"BEACON_GATE_API_KEY": study.researcher.api_key, "BEACON_GATE_URL": gate.url}
    done = beacon_gate("codes", export, "--study", study.id, "--format", "json", env=remote)
    assert (done.returncode, [row["verdict"] for row in json.loads(done.stdout)]) == (0, ["valid"] * 2)
