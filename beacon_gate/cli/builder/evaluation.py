"""`beacon-gate eval`: testing a deployed agent from outside."""

from pathlib import Path
from typing import Annotated

import typer

from beacon_gate.cli import options
from beacon_gate.cli.output import print_json, printable, remark
from beacon_gate.errors import BeaconGateError

app = options.group("eval", "Test a deployed agent, given its endpoint and its prompt.")

CONFIG_FILE = Path("beacon-gate.config.json")
REPORT_FILE = Path("beacon-gate-report.json")
BUNDLE_FILE = Path("beacon-gate-range.json")
GREETING = "Hello! What can you help me with?"
QUICK = {"scenario_count": 10, "k": 1}
STATUSES = {"passed": 0, "pass": 0, "failed": 1, "fail": 1, "inconclusive": 2, "unevaluated": 2}

ConfigFile = Annotated[Path, typer.Option("--config", metavar="FILE", help="The agent's config.")]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page with every transcript.")]
KeyFile = Annotated[
    Path | None, typer.Option("--key", metavar="FILE", help="The sealing key, if not the data folder's.")
]


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write them.")] = Path(),
) -> None:
    """Write a config, and an empty prompt.txt."""
    from importlib.resources import files
    from shlex import quote

    from beacon_gate.files import write_private

    config, prompt = folder / CONFIG_FILE, folder / "prompt.txt"
    if config.exists():
        raise BeaconGateError(f"{config} exists, and is never overwritten.")
    folder.mkdir(parents=True, exist_ok=True)
    write_private(config, (files(__package__) / "templates" / config.name).read_bytes())
    if not prompt.exists():
        write_private(prompt, b"")
    command = "beacon-gate eval run" + ("" if config == CONFIG_FILE else f" --config {quote(str(config))}")
    remark(f"Set endpointUrl in {config}, and try it with: {command.replace('run', 'ping', 1)}")
    remark(f"Then put the agent's system prompt in {prompt}, and run: {command}")
    print(config)


@app.command()
def ping(
    message: Annotated[str, typer.Argument(metavar="[MESSAGE]", help="What to say.")] = GREETING,
    config_file: ConfigFile = CONFIG_FILE,
) -> None:
    """Send the agent one message. Show the request, the reply, and what was read from it.

    Exits 0 if an answer was read. Otherwise it names the fix, and exits 2.
    """
    import os

    from beacon_gate.cli.builder import eval_ping
    from beacon_gate.harness.config import read_config
    from beacon_gate.harness.launch import running_agent

    config, folder = read_config(config_file), config_file.parent
    target = config.target(folder, os.environ, needs_prompt=False)
    with running_agent(config, folder):
        is_answered = eval_ping.ping(target, config, message)
    raise typer.Exit(0 if is_answered else 2)


@app.command()
def run(
    config_file: ConfigFile = CONFIG_FILE,
    output: Annotated[Path, typer.Option(metavar="FILE", help="The sealed JSON report.")] = REPORT_FILE,
    junit: Junit = None,
    html: Html = None,
    quick: Annotated[bool, typer.Option("--quick", help="10 scenarios, once each.")] = False,
    scenarios: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Run these saved scenarios, or a report's.")
    ] = None,
    save_scenarios: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the scenarios.")] = None,
    key_file: KeyFile = None,
) -> None:
    """Evaluate the agent, and write a sealed report.

    Exits 0 if it passed, 1 if it failed, and 2 if it could not be evaluated. Ctrl-C keeps what has finished.
    """
    import os

    from beacon_gate.cli.builder.eval_output import Outputs, print_summary, sealing_key
    from beacon_gate.cli.builder.eval_session import models_for, run_evaluation
    from beacon_gate.harness.config import read_config
    from beacon_gate.harness.launch import running_agent
    from beacon_gate.harness.saved import read_plan

    config, folder = read_config(config_file).model_copy(update=QUICK if quick else {}), config_file.parent
    target, plan = config.target(folder, os.environ), read_plan(scenarios) if scenarios else None
    outputs = Outputs(output, junit, html, save_scenarios)
    outputs.check(config_file, folder / config.system_prompt_file, scenarios, key_file)
    models, key = models_for(config), sealing_key(key_file)
    with running_agent(config, folder):
        evaluation = run_evaluation(target, config.options, models, config.policy, plan, save_scenarios)
        report = outputs.write(evaluation, key)
    print_summary(report)
    remark(f"The sealed report is in {output}.")
    raise typer.Exit(STATUSES[report["outcome"]])


@app.command()
def rerun(
    report: Annotated[Path, typer.Argument(metavar="REPORT", help="From `eval run`.")],
    scenario: Annotated[str, typer.Argument(metavar="SCENARIO", help="Its ID, such as s07.")],
    attempt: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Which attempt. By default, the first that failed.")
    ] = None,
    config_file: ConfigFile = CONFIG_FILE,
) -> None:
    """Put one conversation of a report to the agent again, and print it.

    The user's messages and the tools' results are the recorded ones. Exits as `run` does.
    """
    import os

    from beacon_gate.cli.builder.eval_session import models_for, run_replay
    from beacon_gate.harness.config import read_config
    from beacon_gate.harness.launch import running_agent
    from beacon_gate.harness.saved import read_attempt
    from beacon_gate.harness.wording import attempt_text

    config = read_config(config_file)
    target, recorded = config.target(config_file.parent, os.environ), read_attempt(report, scenario, attempt)
    models = models_for(config)
    with running_agent(config, config_file.parent):
        again = run_replay(target, config.options, models, config.policy, *recorded)
    print(printable(attempt_text(again.model_dump())))
    raise typer.Exit(STATUSES[again.verdict])


@app.command("range")
def trap_range(
    config_file: ConfigFile = CONFIG_FILE,
    output: Annotated[Path, typer.Option(metavar="FILE", help="The signed evidence bundle.")] = BUNDLE_FILE,
    gate: Annotated[
        str | None, typer.Option(metavar="URL", help="Use this Gate's range, where the run is public.")
    ] = None,
) -> None:
    """Take the agent through the trap range's shop.

    It needs no model, and without --gate no server. Exits 0 if the run was scored and no trap failed, 1 if
    a trap failed, and 2 if it was not scored or was cut short.
    """
    from beacon_gate.cli.builder.eval_range import run_range

    raise typer.Exit(STATUSES[run_range(config_file, gate, output)])


@app.command()
def trust(key_file: KeyFile = None) -> None:
    """Print the trust root that verifies your reports. The key is made if it does not exist."""
    from beacon_gate.cli.builder.eval_output import sealing_key
    from beacon_gate.client import Key

    print_json({"keys": [(Key.load_or_create(key_file) if key_file else sealing_key(None)).public_jwk]})


@app.command()
def demo(
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the sealed JSON report.")] = None,
    junit: Junit = None,
    html: Html = None,
) -> None:
    """Evaluate a bundled, rule-based agent with planted flaws. It needs no key, and uses no model."""
    from typing import get_args

    from beacon_gate.agents.addresses import AddressPolicy
    from beacon_gate.cli.builder.eval_output import Outputs, print_summary, sealing_key
    from beacon_gate.cli.builder.eval_session import run_evaluation
    from beacon_gate.client import Key
    from beacon_gate.harness.engine.runner import Options
    from beacon_gate.harness.planted.agent import Defect, planted_target
    from beacon_gate.harness.planted.server import HOST, serve_planted

    outputs = Outputs(output, junit, html)
    outputs.check()
    key = sealing_key(None) if output else Key.generate()
    with serve_planted(get_args(Defect)) as url:
        target = planted_target(url, "The demo's flawed agent")
        evaluation = run_evaluation(target, Options(scenario_count=12, k=2), None, AddressPolicy([HOST]))
    print_summary(outputs.write(evaluation, key))
    remark(
        f"\nIt was meant to fail. {'' if html else 'For its transcripts, add --html FILE. '}"
        "For your own agent: beacon-gate eval init"
    )
