"""Commands that say what a study found."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from beacon_gate.cli.options import AsJson, Format, Study
from beacon_gate.cli.output import printable, remark, working
from beacon_gate.cli.researcher.arguments import Url, ask_at, destination_at
from beacon_gate.errors import BeaconGateError
from beacon_gate.files import writing_to

if TYPE_CHECKING:
    from beacon_gate.scoring.results import Results

app = typer.Typer()


@app.command()
def stats(
    study: Study = "default", output_format: Format = "table", url: Url = None, as_json: AsJson = False
) -> None:
    """Show a study's funnel, estimates and comparisons."""
    from beacon_gate.reporting.formats import render

    results, output_format = _results(study, url), "json" if as_json else output_format
    if output_format == "table" and not (results["cohorts"] or results["awaiting_assignment"]):
        print(f"Nobody has been invited to the study {study}. Run `beacon-gate invite`.")
    else:
        print(render(results, output_format), end="")


@app.command()
def report(
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    study: Study = "default",
    figures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each chart there as SVG.")
    ] = None,
    url: Url = None,
) -> None:
    """Write a study's results as one self-contained page."""
    from beacon_gate.files import require_folder_of, write_private
    from beacon_gate.research.operations.results import read_report

    require_folder_of(out)
    with working("Analysing"):
        written = {out: ask_at(url, read_report, study)}
    if figures:
        from beacon_gate.reporting import charts

        drawn = charts.figures(_results(study, url))
        figures.mkdir(parents=True, exist_ok=True)
        written |= {figures / name: svg.encode() for name, svg in drawn.items()}
    for path, content in written.items():
        write_private(path, content, replace=True)
        print(printable(str(path)))


@app.command()
def export(
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="A new or empty folder.")] = None,
    study: Study = "default",
    publish: Annotated[
        Path | None, typer.Option(metavar="FILE.zip", help="In place of --out: the file for a paper.")
    ] = None,
    public: Annotated[
        bool, typer.Option("--public", help="Aggregates only, with small groups hidden.")
    ] = False,
    verifiable: Annotated[
        bool, typer.Option("--verifiable", help="Add the chains and the log, for an auditor.")
    ] = False,
    sqlite: Annotated[bool, typer.Option("--sqlite", help="Put the tables in one SQLite file too.")] = False,
    link: Annotated[
        Path | None, typer.Option(metavar="ROSTER", help="Write each label's pseudonym to a private file.")
    ] = None,
    link_out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="That file. By default DIR.link.csv.")
    ] = None,
    unwitnessed: Annotated[
        bool, typer.Option("--unwitnessed", help="With --publish: exit 0 even if too few witnesses cosign.")
    ] = False,
    url: Url = None,
) -> None:
    """Export a study as tidy CSV files with a codebook, or as the file for a paper.

    Pseudonyms are new each time. The file for a paper is verified as a reader would. Exits 1 if that fails,
    or if the file lacks the quorum of the Gate's witnesses.
    """
    from beacon_gate.readers.roster import read_roster
    from beacon_gate.research.operations.results import export_aggregates, export_dataset, export_verifiable
    from beacon_gate.research.unpacking import Link, check_destinations, unpack
    from beacon_gate.research.witnessed_steps import ready_witnesses

    if publish:
        if out or public or verifiable or sqlite or link or link_out:
            raise BeaconGateError(
                "--publish makes one whole file, and goes only with --study, --url and --unwitnessed."
            )
        _publish(study, publish, url, unwitnessed)
        return
    if unwitnessed:
        raise BeaconGateError("--unwitnessed goes with --publish FILE.zip.")
    if out is None:
        raise BeaconGateError("Say where the export goes: --out DIR, or --publish FILE.zip for a paper.")
    if public and verifiable:
        raise BeaconGateError("A verifiable export links to runs, so it cannot be --public.")
    if public and link:
        raise BeaconGateError("--public has no pseudonyms, so there is nothing for --link to link.")
    if link_out and not link:
        raise BeaconGateError("--link-out goes with --link ROSTER.")
    labels = [cells.get("label", "") for _, cells in read_roster(link).records] if link else None
    wanted = Link(link_out or Path(f"{out.resolve()}.link.csv"), labels) if labels else None
    check_destinations(out, wanted)
    with working("Exporting"):
        if verifiable:
            ready_witnesses(destination_at(url))
        operation = export_aggregates if public else export_verifiable if verifiable else export_dataset
        archive = ask_at(url, operation, study, labels=labels)
        with writing_to(out):
            linked = unpack(archive, out, wanted, sqlite=sqlite)
    print(printable("\n".join(str(path) for path in sorted(out.iterdir()))))
    if verifiable:
        remark("This export is for auditors. It links pseudonyms to runs, so do not publish it.")
    if wanted:
        remark(f"Keep {wanted.path} private. Of its {len(wanted.labels):,} labels, {linked:,} are enrolled.")


def _publish(study: str, path: Path, url: str | None, unwitnessed: bool) -> None:
    from beacon_gate.cli.auditor.published import check_published
    from beacon_gate.files import require_folder_of, write_private
    from beacon_gate.research.operations.results import export_publication
    from beacon_gate.research.operations.witnessing import read_witnessing
    from beacon_gate.research.witnessed_steps import failure_lines, ready_witnesses

    require_folder_of(path)
    if path.exists():
        raise BeaconGateError(f"{path} exists, and an export is never overwritten. Choose another name.")
    with working("Exporting"):
        ready_witnesses(destination := destination_at(url))
        write_private(path, destination.ask(export_publication, study))
    print(printable(str(path)))
    witnessing = destination.ask(read_witnessing, study)
    if not check_published(path, witnessing["policy"]):
        for line in failure_lines(witnessing):
            remark(line)
        if not unwitnessed:
            remark("Export it anew once that is mended. To do without the witnesses, give --unwitnessed.")
            raise typer.Exit(1)
    remark("It has the plan word for word, with the answer keys. Read it before you publish it.")


def _results(study: str, url: str | None) -> "Results":
    from beacon_gate.research.operations.results import read_statistics

    with working("Analysing"):
        results: Results = ask_at(url, read_statistics, study)
    return results
