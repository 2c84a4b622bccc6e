import json
import os
import re
import subprocess
from pathlib import Path

from beacon_gate.settings import environment_without_settings
from tests.support.processes import COMMAND, ServerProcess, environment_of
from tests.support.programs import ROOT


def test_the_guide_runs_as_written_and_pandas_agrees_with_the_gate(settings_for, tmp_path, monkeypatch):
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/researchers.md").read_text(), re.DOTALL)
    *shell, (language, analysis) = blocks
    assert ({kind for kind, _ in shell}, language) == ({"sh"}, "python")
    monkeypatch.chdir(tmp_path)
    with ServerProcess(settings_for("sqlite")) as server:
        path = f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"
        env = {**environment_without_settings(), **environment_of(server.settings), "PATH": path}
        script = "".join(text for _, text in shell)
        done = subprocess.run(
            ["sh", "-ec", script], env=env, input="", capture_output=True, text=True, timeout=300
        )
    assert done.returncode == 0, done.stderr
    exec(analysis, found := {})

    analyses = json.loads(Path("data/statistics.json").read_text())["analyses"]
    for cohort in analyses["without_excluded"]["cohorts"]:
        rate = cohort["assigned"]["accuracy"]
        assert list(found["accuracy"].loc[cohort["cohort"]]) == [rate["count"], rate["of"], rate["share"]]
    checks, plain = analyses["all"]["cohorts"]
    assert (checks["pass_k"][-1], plain["time"]["finished"]) == (
        {"k": 2, "participants": 6, "estimate": 1},
        6,
    )
    assert list(found["table"].query("excluded").label) == ["agent-7"]
    assert {"flow.svg", "forest.svg", "questions.svg", "time.svg"} <= {
        file.name for file in Path("figures").iterdir()
    }
