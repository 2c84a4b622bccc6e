"""`study run`, from a file to a verified table."""

import json
import re
import shutil
import signal
import subprocess
import threading
from collections import Counter
from contextlib import closing
from functools import partial
from uuid import uuid4

import pytest

from beacon_gate.ops.backup.dump import create_backup
from beacon_gate.ops.backup.envelope import BackupKey
from beacon_gate.ops.backup.restore import restore_backup
from beacon_gate.ops.gate import last_origin, open_store
from beacon_gate.settings import environment_without_settings
from tests.support import gsm8k
from tests.support.endpoints import Raw, completion, endpoint
from tests.support.processes import COMMAND, beacon_gate, environment_of, eventually
from tests.support.studies import Researcher

RUN = ("study", "run", "study.toml", "--out", "out")


@pytest.fixture
def settings(settings_for):
    return settings_for("sqlite")


@pytest.fixture
def alone(settings, tmp_path):
    """The command, with a store that no server is using."""
    return partial(beacon_gate, cwd=tmp_path, settings=settings)


def write_study(folder, url, count, cohorts=None, top=""):
    """The answer to item N is N."""
    (folder / "items.csv").write_text(
        "prompt,answer\n" + "".join(f"Say {n},{n}\n" for n in range(1, count + 1))
    )
    tables = "".join(
        f"[[cohorts]]\nname = '{name}'\n{more}\n".replace(
            "AGENT", f"base_url = '{url}', reply_pattern = 'A:(.+)'"
        )
        for name, more in (cohorts or {"m": "model = 'm'\nagent = { AGENT }"}).items()
    )
    study = f"id = '{folder.name[-20:].strip('_')}'\ntitle = 'T'\n{top}\n"
    (folder / "study.toml").write_text(f"{study}[task]\nitems = 'items.csv'\ntype = 'number'\n{tables}")
    return folder.name[-20:].strip("_")


def item_of(request):
    return int(request.last["content"].split()[-1])


def rightly(request):
    return completion(f"A: {item_of(request)}")


def cohorts_in(folder):
    results = json.loads((folder / "out/data/statistics.json").read_text())
    return {each["cohort"]: each for each in results["analyses"]["all"]["cohorts"]}


@pytest.mark.skipif(not gsm8k.FOLDER.is_dir(), reason="The public data is not here.")
def test_four_models_recorded_replies_give_the_published_table(alone, settings, tmp_path):
    pairs = [("175b_verification", "6b_verification"), ("6b_verification", "175b_finetuning")]
    with endpoint(gsm8k.recorded_replies()) as server:
        (tmp_path / "study.toml").write_text(gsm8k.study_file(server.url, comparisons=pairs))
        done = alone(*RUN, "--parallel", 16)
    assert (done.returncode, len(server.requests)) == (0, 4 * 1319), done.stderr
    assert all(text in done.stdout for text in ("742/1,319", "56.3%", "+17.2", "Verified"))
    assert [
        (each["answers"]["right"], found["items"], round(found["se"], 5), each["answers"]["no_answer"])
        for each in cohorts_in(tmp_path).values()
        for found in [each["item_accuracy"]]
    ] == [(286, 1319, 0.01135, 6), (515, 1319, 0.01344, 1), (458, 1319, 0.01311, 7), (742, 1319, 0.01366, 1)]
    comparisons = json.loads((tmp_path / "out/data/statistics.json").read_text())["analyses"]["all"][
        "comparisons"
    ]
    assert [
        (round(each["se"], 5), *(round(each[name], 4) for name in ("difference", "low", "high")))
        for each in comparisons
    ] == [(0.01411, 0.1721, 0.1444, 0.1998), (0.01436, 0.0432, 0.0150, 0.0714)]
    assert server.url not in "".join(file.read_text() for file in (tmp_path / "out/data").iterdir())

    chains = tmp_path / "out/data/chains.jsonl"
    chains.write_text(chains.read_text().replace("\\nA: 26", "\\nA: 18", 1))
    edited = alone("verify", "out/data", "--trust", "out/trust.json")
    assert (edited.returncode, "does not match its hash" in edited.stdout) == (1, True)


def test_a_deployed_agents_template_is_in_its_plan_and_its_address_and_headers_are_not(alone, tmp_path):
    with endpoint(lambda request: {"a": [request.body["q"].split()[1]]}) as server:
        agent = f"""
            [cohorts.agent]
            endpoint_url = '{server.url}'
            protocol = 'http'
            request.headers.X-Tenant = 'northerly'
            request.body = {{ q = '{{{{message}}}}', top_p = 0.5, type = 'Chat' }}
            reply_path = 'a[0]'"""
        write_study(tmp_path, server.url, 2, {"m": agent})
        done = alone(*RUN)
    assert (done.returncode, cohorts_in(tmp_path)["m"]["answers"]["right"]) == (0, 2), done.stderr
    last = server.requests[-1]
    assert (last.headers["X-Tenant"], last.body["top_p"], last.body["type"]) == ("northerly", 0.5, "Chat")
    exported = "".join(file.read_text() for file in (tmp_path / "out/data").iterdir())
    found = [each in exported for each in ("{{message}}", "a[0]", server.url, "northerly")]
    assert found == [True, True, False, False]


def test_a_fault_is_retried_and_then_left_for_the_next_run(alone, settings, tmp_path):
    tries, is_mended = Counter(), False

    def answer(request):
        tries[item := item_of(request)] += 1
        if (item == 2 and tries[item] == 1) or (item == 3 and not is_mended):
            return Raw("Overloaded", 503, headers=(("Retry-After", "0"),))
        return completion("A: 4", "length") if item == 4 else rightly(request)

    with endpoint(answer) as server:
        study = write_study(tmp_path, server.url, 5, top="consent = 'May we?'")
        first = alone(*RUN)
        assert (first.returncode, "4 of 5" in first.stderr, "503" in first.stderr) == (1, True, True)
        interim = json.loads(alone("stats", "--study", study, "--json").stdout)
        assert (interim["status"], interim["analyses"]["all"]["cohorts"][0]["answers"]["scored"]) == (
            "open",
            4,
        )
        is_mended = True
        shutil.rmtree(tmp_path / "out")
        assert alone(*RUN).returncode == 0
        again = alone(*RUN)
    assert (again.returncode, "is kept" in again.stderr, "Verified" in again.stdout) == (0, True, True)
    assert tries == {1: 1, 2: 2, 3: 5, 4: 1, 5: 1}
    counts = {"participants": 1, "right": 4, "scored": 5, "cut_off": 1}
    assert cohorts_in(tmp_path)["m"]["answers"].items() >= counts.items()
    with closing(open_store(settings)) as store:
        assert store.read_blocking(last_origin) is None

    (tmp_path / "out/data/answers.csv").write_text("")
    edited = alone(*RUN)
    assert (edited.returncode, "NOT VERIFIED" in edited.stdout, "4/5" in edited.stdout) == (1, True, False)


def test_after_ctrl_c_or_a_kill_only_what_was_in_flight_is_asked_again(alone, settings, tmp_path):
    allowed, held = threading.Semaphore(0), []

    def answer(request):
        if not allowed.acquire(blocking=False):
            held.append(release := threading.Event())
            release.wait(60)
        return rightly(request)

    environment = {**environment_without_settings(), **environment_of(settings)}
    with endpoint(answer) as server:
        write_study(tmp_path, server.url, 40)
        for stop in (signal.SIGINT, signal.SIGKILL):
            allowed.release(10)
            with subprocess.Popen(
                [COMMAND, *RUN, "--parallel", "3"],
                cwd=tmp_path,
                env=environment,
                stderr=subprocess.PIPE,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            ) as process:
                eventually(lambda: len(held) == 3)
                assert stop == signal.SIGKILL or "Another `study run`" in alone(*RUN).stderr
                process.send_signal(stop)
                assert b"Traceback" not in process.stderr.read()
            while held:
                held.pop().set()
        allowed.release(100)
        assert alone(*RUN).returncode == 0
    assert (len(server.requests), cohorts_in(tmp_path)["m"]["answers"]["right"]) == (40 + 2 * 3, 40)


def test_a_model_that_is_refused_begins_no_run_so_an_amendment_mends_it(alone, tmp_path):
    with endpoint(
        lambda each: rightly(each) if each.body["model"] == "m" else Raw("No such model", 404)
    ) as server:
        write_study(tmp_path, server.url, 9, {"m": "model = 'typo'\nagent = { AGENT }"})
        refused = alone(*RUN)
        assert (refused.returncode, "study amend" in refused.stderr, len(server.requests)) == (1, True, 3)
        write_study(tmp_path, server.url, 9)
        assert alone("study", "amend", "study.toml", "--reason", "a typo").returncode == 0
        assert alone(*RUN).returncode == 0
    assert cohorts_in(tmp_path)["m"]["answers"]["right"] == 9


def test_a_table_from_a_restored_store_says_that_runs_may_be_missing(settings, tmp_path):
    def at(settings, *arguments):
        done = beacon_gate(*arguments, cwd=tmp_path, settings=settings)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    first = settings.model_copy(update={"backup_key_file": tmp_path / "backup.key"})
    second = first.model_copy(update={"data_dir": tmp_path / "restored"})
    BackupKey.generate(first.backup_key_file)
    with endpoint(rightly) as server:
        write_study(tmp_path, server.url, 2)
        at(first, "study", "create", "study.toml")
        create_backup(first, tmp_path / "backup.age")
        before = at(first, *RUN)
    restore_backup(second, tmp_path / "backup.age", first.data_dir / "erasures.jsonl")
    after = at(second, *RUN[:-1], "again")
    for said in ("0 of 2", "no model is asked", "runs may have been dropped"):
        assert (said in before, said in after) == (False, True)


def test_a_trial_shows_each_reply_beside_its_answer_and_records_nothing(alone, settings, tmp_path):
    with endpoint(lambda each: rightly(each) if item_of(each) == 1 else "Hard\x1b[2J to say.") as server:
        write_study(tmp_path, server.url, 9)
        done = alone("study", "run", "study.toml", "--try", 2)
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert lines[:6] == ["m, item 1", "asked Say 1", "reply A: 1", "read 1", "key 1", "mark right"]
    assert lines[9:13] == ["reply Hard\\x1b[2J to say.", "read no answer", "key 2", "mark wrong"]
    assert (len(server.requests), settings.data_dir.exists()) == (2, False)


def write_experiment(folder, url):
    """Its conditions differ in length."""
    study = f"""
        id = "{folder.name[-20:].strip("_")}"
        title = "T"
        factors = [{{ name = "frame", levels = ["gain", "loss"] }}]
        cohorts = [{{ name = "m", participants = 4, agent = {{ base_url = "{url}", system = "S" }} }}]
        comparisons = [{{ question = "choice", value = "sure", factor = "frame" }}]
    """
    choice = 'id = "choice", page = 1, type = "choice", options = ["sure", "risky"], shuffle = true'
    items = f"""
        {{ id = "check", page = 3, type = "integer", prompt = "Of?", answer = 600, attention = true }},
        {{ {choice}, prompt = "Saved.", when = {{ frame = "gain" }} }},
        {{ {choice}, prompt = "Dead.", when = {{ frame = "loss" }} }},
        {{ id = "why", page = 2, type = "text", instructions = "Now.", prompt = "Why?" }},
        {{ id = "more", page = 3, type = "text", prompt = "More?", when = {{ frame = "loss" }} }},
    """
    task = f'[task]\nkind = "items"\ninstructions = "Read well."\nitems = [{items}]'
    (folder / "study.toml").write_text(f"{study}\n{task}")


def as_framed(request):
    """By letter, which is right only for the order that it was shown."""
    asked = request.last["content"]
    if wanted := {"Saved.": "sure", "Dead.": "risky"}.get(asked.removeprefix("Read well.").split()[0]):
        return completion("A" if f"A. {wanted}" in asked else "B")
    return completion("600" if asked == "Of?" else f"Reason {uuid4()}")


def test_pages_are_one_conversation_which_a_later_run_takes_up(alone, tmp_path):
    is_mended, said, together = False, [], threading.Barrier(4, timeout=60)

    def answer(request):
        if request.last["content"] == "Of?" and not is_mended:
            together.wait()
            return Raw("Out of credit", 402)
        reply = as_framed(request)
        text = reply["choices"][0]["message"]["content"]
        said.append([*request.body["messages"], {"role": "assistant", "content": text}])
        return reply

    with endpoint(answer) as server:
        write_experiment(tmp_path, server.url)
        first = alone(*RUN, "--parallel", 4)
        assert (first.returncode, "8 of 14 answers" in first.stderr) == (1, True), first.stderr
        is_mended = True
        done = alone(*RUN)
    assert (done.returncode, "14 of 14 answers" in done.stderr) == (0, True), done.stderr
    assert all(messages[:-2] in said for messages in said if messages[3:])
    assert len(said) in (14, 15)  # The first reply is not used if no run has its order of options.
    whole = [[each["content"] for each in messages[1::2]] for messages in said if len(messages) == 9]
    assert [(each[0].split("\n\n")[:2], *each[1:]) for each in whole] == 2 * [
        (["Read well.", "Dead."], "Now.\n\nWhy?", "Of?", "More?")
    ]
    results = json.loads((tmp_path / "out/data/statistics.json").read_text())
    groups = results["analyses"]["all"]["comparisons"][0]["groups"]
    assert ([(each["count"], each["answered"]) for each in groups], results["exclusions"]) == (
        [(2, 2), (0, 2)],
        [],
    )


def test_a_trial_shows_each_conditions_conversation(alone, tmp_path):
    with endpoint(as_framed) as server:
        write_experiment(tmp_path, server.url)
        shown = " ".join(alone("study", "run", "study.toml", "--try", 3).stdout.split())
    assert re.findall(r"m, frame = (\w+), item (\w+) turn (\d)", shown) == [
        (frame, *each)
        for frame in ("gain", "loss")
        for each in zip(("choice", "why", "check"), "123", strict=True)
    ]
    assert all(text in shown for text in ("read sure", "read risky", "attention: passed"))
    assert sorted(len(each.body["messages"]) for each in server.requests) == [2, 2, 4, 4, 6, 6]


def test_a_missing_key_freezes_nothing(alone, tmp_path):
    write_study(tmp_path, "http://127.0.0.1:9/v1", 3, {"m": "agent = { AGENT, api_key_env = 'ABSENT_KEY' }"})
    assert "The agent of m: A credential is to come from ABSENT_KEY" in alone(*RUN).stderr
    assert json.loads(alone("study", "list", "--json").stdout)[1]["status"] == "draft"


def test_each_randomised_cohort_has_its_own_agent_and_people_keep_a_remote_study_open(gate, tmp_path):
    env = {"BEACON_GATE_API_KEY": Researcher(gate, "admin").api_key, "BEACON_GATE_DATA_DIR": "nowhere"}
    afar = partial(beacon_gate, cwd=tmp_path, env=env)
    cohorts = {
        "served": "participants = 2\nagent = { AGENT, system = 'Be exact.', temperature = 0.5 }",
        "script": "participants = 2\nagent = { command = 'echo 2' }",
        "some people": "[assignment]\nmethod = 'blocks'\ncohorts = ['served', 'script']",
    }
    with endpoint(rightly) as server:
        study = write_study(tmp_path, server.url, 4, cohorts)
        done = afar(*RUN, "--url", gate.url)
    assert (done.returncode, (tmp_path / "out/data").exists()) == (0, False), done.stderr
    assert f"invite --study {study} --cohort 'some people'" in done.stdout
    assert {(each.body["messages"][0]["content"], each.body["temperature"]) for each in server.requests} == {
        ("Be exact.", 0.5)
    }
    afar("study", "close", study, "--url", gate.url)
    assert "1 model, 2 runs" in afar(*RUN, "--url", gate.url).stdout
    assert [each["answers"]["right"] for each in cohorts_in(tmp_path).values()] == [8, 2, 0]
    assert not (tmp_path / "nowhere").exists()
