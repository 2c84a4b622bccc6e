import json
import re
from functools import partial

from tests.support.gates import LiveGate
from tests.support.processes import beacon_gate, shell
from tests.support.programs import ROOT
from tests.support.wire import ok, outcome


def test_the_drill_runs_as_written_and_brings_back_nobody_who_withdrew(settings_for, tmp_path):
    drill = (
        (ROOT / "docs/reference/backups.md")
        .read_text()
        .partition("## The restore drill")[2]
        .partition("\n## ")[0]
    )
    back_up, restore = re.findall(r"```sh\n(.*?)```", drill, re.DOTALL)
    run = partial(beacon_gate, cwd=tmp_path)

    def watch(gate, *options):
        gate.catch_up()
        return run("log", "watch", gate.url, "--trust", "trust.json", "--state", "kept", *options)

    with LiveGate(settings_for("sqlite", public_url="https://gate.example")) as old:
        stays, leaves = old.enroll(), old.enroll()
        sealed, _ = stays.finish(), leaves.finish()
        (tmp_path / "trust.json").write_text(json.dumps(old.trust()))
        watch(old)
        assert "Sound, as of" in shell(back_up, old.settings, tmp_path)
        ok(leaves.delete())
        assert "--without-journal" in run("backup", "restore", "backups/monday.age").stderr
        assert "journal: erasure 1." in shell(
            f"export BEACON_GATE_BACKUP_KEY_FILE=backup.key\n{restore}", old.settings, tmp_path
        )

    with LiveGate(old.settings.model_copy(update={"data_dir": tmp_path / "drill"})) as new:
        stays.site = leaves.site = new
        stays.adopt(stays.renew())
        assert (outcome(stays.get(f"{sealed}/evidence")), outcome(leaves.renew())) == (
            200,
            "key_not_enrolled",
        )
        replaced = watch(new)
        assert (
            replaced.returncode,
            re.match(r"REPLACED: .* has all the 9 leaves", replaced.stdout) is not None,
        ) == (1, True)
        assert watch(new, "--accept-replacement").returncode == 0
        assert "for auditors" in run("export", "--out", "audit", "--verifiable", settings=new.settings).stderr
    verified = run("verify", "audit", "--trust", "trust.json", "--checkpoint", "kept")
    assert (verified.returncode, "Erased from test, by withdrawal: participants 1" in verified.stdout) == (
        0,
        True,
    )
    (tmp_path / "audit/runs.csv").write_text("")
    failed = run("verify", "audit", "--trust", "trust.json", "--json")
    assert (failed.returncode, json.loads(failed.stdout)["recomputation"]["verdict"]) == (1, "failed")
