"""`beacon-gate study`: from a study's file to its close, all at once or a step at a time."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from beacon_gate.cli import options
from beacon_gate.cli.options import AsJson
from beacon_gate.cli.output import confirm_at_terminal, print_json, print_table, printable, remark
from beacon_gate.cli.researcher import study_simulate
from beacon_gate.cli.researcher.arguments import File, Url, ask_at, destination_at, read_file
from beacon_gate.cli.researcher.exclusions import exclude
from beacon_gate.cli.researcher.study_preview import preview
from beacon_gate.errors import BeaconGateError

if TYPE_CHECKING:
    from beacon_gate.operation import Operation

app = options.group("study", "Design a study, run it, and take it from a draft to its close.")
app.add_typer(study_simulate.app)

StudyId = Annotated[str, typer.Argument(metavar="ID", help="The study.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why. Results show it, so name nobody.")]
Unwitnessed = Annotated[bool, typer.Option("--unwitnessed", help="Go on even if too few witnesses cosign.")]
Workspace = Annotated[str | None, typer.Option(metavar="ID", help="A workspace of the local store.")]


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Made if need be.")],
    benchmark: Annotated[
        bool,
        typer.Option("--benchmark", help="A benchmark of models, in place of a study of people and agents."),
    ] = False,
    experiment: Annotated[
        bool, typer.Option("--experiment", help="The framing experiment, on people and a model.")
    ] = False,
    tools: Annotated[bool, typer.Option("--tools", help="Two agents that do tasks with tools.")] = False,
) -> None:
    """Write a sample study.toml and its items, to start from."""
    kinds = {"benchmark": benchmark, "experiment": experiment, "tools": tools}
    template, *others = [name for name, is_chosen in kinds.items() if is_chosen] or ["study"]
    if others:
        raise BeaconGateError(f"Give --{template} or --{others[0]}, and not both.")
    print(write_template(folder, template))


app.command()(preview)


@app.command()
def run(
    file: File,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the results, and the agents' keys.")
    ] = None,
    parallel: Annotated[
        int, typer.Option(min=1, max=256, metavar="N", help="Requests to an agent at once.")
    ] = 8,
    trial: Annotated[
        int | None,
        typer.Option("--try", min=1, max=100, metavar="N", help="Show N items' replies, and record nothing."),
    ] = None,
    unwitnessed: Unwitnessed = False,
    url: Url = None,
) -> None:
    """Take a study from its file to its verified results.

    Creates and opens it, and takes each cohort that has an agent through it. If all have one, it then closes
    the study, writes its report and export, verifies that, and prints the table. Run it again to go on from
    where it stopped. Exits 1 if an agent has not finished, its tools keep failing, too few witnesses cosign,
    or the export does not verify.
    """
    if trial:
        from beacon_gate.cli.researcher.trial import try_items, try_tasks

        if (study := read_file(file)).design.task.environment:
            raise typer.Exit(0 if try_tasks(study, trial, parallel, destination_at(url)) else 1)
        raise typer.Exit(0 if try_items(study, trial, parallel) else 1)
    if out is None:
        raise BeaconGateError("Give --out DIR for the results, or --try 3 to see a few replies first.")

    from beacon_gate.cli.researcher.study_run_output import run_study, where_results_are

    outcome = run_study(read_file(file), out, parallel, destination_at(url), unwitnessed=unwitnessed)
    if outcome == "failed":
        raise typer.Exit(1)
    if outcome == "verified":
        print(printable(where_results_are(out)))


@app.command()
def create(file: File, workspace: Workspace = None, url: Url = None, as_json: AsJson = False) -> None:
    """Create a draft, or replace one, and print its ID."""
    from beacon_gate.cli.researcher.plan_text import preview_items, preview_tasks
    from beacon_gate.research.operations.studies import create_study, show_study

    destination, design = destination_at(url, workspace), read_file(file).design
    if not design.task.environment and (as_read := preview_items(design)):
        remark(as_read)
    study = destination.ask(create_study, **design.model_dump(exclude_none=True))
    if design.task.environment:
        remark(preview_tasks(design, destination.ask(show_study, design.id)))
    if study["status"] == "draft":
        remark(f"It is a draft until you run: beacon-gate study open {study['study_id']}")
    print_json(study) if as_json else print(study["study_id"])


@app.command("open")
def open_(
    study_id: StudyId, unwitnessed: Unwitnessed = False, url: Url = None, as_json: AsJson = False
) -> None:
    """Freeze a draft, and let participants in.

    On a Gate with witnesses, nobody can enroll until they have cosigned the plan. Exits 1 if too few have.
    """
    from beacon_gate.research.operations.studies import open_study

    _require_quorum(_take_step(url, open_study, study_id, unwitnessed, as_json), unwitnessed)


@app.command()
def amend(
    file: File, reason: Reason, unwitnessed: Unwitnessed = False, url: Url = None, as_json: AsJson = False
) -> None:
    """Give an open study its next version.

    Runs that exist keep theirs. Exits 1 if too few of the Gate's witnesses cosign it, but it still holds.
    """
    from beacon_gate.research.operations.studies import amend_study

    design = read_file(file).design
    given = design.model_dump(exclude_none=True)
    amended = _take_step(url, amend_study, design.id, unwitnessed, as_json, design=given, reason=reason)
    remark("Runs that exist keep their version, and are still scored by its answer key.")
    _require_quorum(amended, unwitnessed)


@app.command()
def close(
    study_id: StudyId,
    yes: options.Yes = False,
    unwitnessed: Unwitnessed = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """End a study for good, and release its answer keys.

    Exits 1 if too few of the Gate's witnesses cosign the closure, but the study is still closed.
    """
    from beacon_gate.research.operations.studies import close_study

    confirm_at_terminal(f"Close {study_id} for good? Unfinished runs end with it.", yes)
    closed = _take_step(url, close_study, study_id, unwitnessed, as_json)
    if (days := closed["retention_days"]) is not None:
        remark(
            f"Every participant is erased {days:,} days after the close. Export what you need before then."
        )
    _require_quorum(closed, unwitnessed)


@app.command("list")
def list_(workspace: Workspace = None, url: Url = None, as_json: AsJson = False) -> None:
    """List the studies."""
    from beacon_gate.research.operations.studies import list_studies

    studies = destination_at(url, workspace).ask(list_studies)["studies"]
    columns = ("study_id", "status", "version", "workspace", "title")
    print_json(studies) if as_json else print_table(
        columns, ([each[name] for name in columns] for each in studies)
    )


@app.command()
def show(study_id: StudyId, url: Url = None, as_json: AsJson = False) -> None:
    """Show a study's plan and its versions.

    With --json, the whole plan, from which anyone can work out its digest. Seed and keys are never shown.
    """
    from beacon_gate.cli.researcher.plan_text import describe_study
    from beacon_gate.research.operations.studies import show_study

    study = ask_at(url, show_study, study_id)
    print_json(study) if as_json else print(printable(describe_study(study)))


app.command()(exclude)


def _take_step(
    url: str | None, step: "Operation", study_id: str, unwitnessed: bool, as_json: bool, /, **fields: Any
) -> dict[str, Any]:
    from beacon_gate.research.witnessed_steps import await_witnesses, witnessing_lines

    destination = destination_at(url)
    study = await_witnesses(destination, destination.ask(step, study_id, **fields), unwitnessed=unwitnessed)
    status = "frozen" if study.get("witnessing", {}).get("hold") == "waiting" else study["status"]
    line = f"{study_id} is {status}, at version {study['version']}. Its digest is {study['plan_digest']}"
    print_json(study) if as_json else print(printable(line))
    for said in witnessing_lines(study):
        remark(said)
    return study


def _require_quorum(study: dict[str, Any], unwitnessed: bool) -> None:
    from beacon_gate.research.witnessed_steps import lacks_quorum

    if lacks_quorum(study) and not unwitnessed:
        again = f"beacon-gate study {'close' if study['status'] == 'closed' else 'open'} {study['study_id']}"
        remark(f"A Gate that is serving goes on asking them. To ask again now: {again}")
        if study["witnessing"]["hold"] == "waiting":
            remark(f"To let people in without them: {again} --unwitnessed")
        raise typer.Exit(1)


def write_template(folder: Path, template: str) -> Path:
    """Files beside the study's own are kept if they exist."""
    import json
    import re
    import secrets
    import shutil
    import sys
    from importlib.resources import files
    from string import Template

    from beacon_gate.files import write_private

    if (study := folder / "study.toml").exists():
        raise BeaconGateError(f"{study} exists, and is never overwritten. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    name = "-".join(re.findall(r"[a-z0-9]+", folder.resolve().name.lower()))[:64]
    values = {
        "id": "my-study" if name in ("", "default") else name,
        "seed": secrets.token_hex(16),
        "python": json.dumps("python3" if shutil.which("python3") else sys.executable),
    }
    sources = (files(__package__) / "templates" / template).iterdir()
    for source in sorted(sources, key=lambda each: each.name == study.name):  # It marks the folder as done.
        if source.name == study.name:
            write_private(study, Template(source.read_text()).substitute(values).encode())
        elif source.is_file() and not (folder / source.name).exists():
            write_private(folder / source.name, source.read_bytes())
    return study
