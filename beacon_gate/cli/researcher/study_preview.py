"""`beacon-gate study preview`."""

import signal
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from beacon_gate.cli.output import printable, remark
from beacon_gate.cli.researcher.arguments import ask_at, read_file
from beacon_gate.errors import BeaconGateError
from beacon_gate.protocol.refusals import Refusal

if TYPE_CHECKING:
    from beacon_gate.study.design import Cohort, Design
    from beacon_gate.tasks.conditions import Condition

MOST_LINKS = 16


def preview(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A study.toml, its folder, or the ID of a stored study.")
    ],
    cohort: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this one. By default, each cohort of people.")
    ] = None,
    condition: Annotated[
        list[str] | None, typer.Option(metavar="FACTOR=LEVEL", help="Only the conditions with this level.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="By default, a free one.")] = 0,
) -> None:
    """Take a study in a browser, as a participant, and record nothing.

    Prints a link for each cohort of people in each condition, and serves them on this machine until Ctrl-C.
    """
    from beacon_gate.research.destination import Local
    from beacon_gate.research.preview import Walk, open_walk
    from beacon_gate.server.embedded import serving
    from beacon_gate.settings import Settings
    from beacon_gate.tasks.conditions import in_words

    design = _design(file)
    if design.task.environment:
        raise BeaconGateError(
            "A study with tools is for agents, so a browser cannot take it. `beacon-gate study create FILE` "
            "shows its tasks, and `beacon-gate study run FILE --try 3` what each model is sent."
        )
    conditions = _conditions(design, condition or [])
    walks = [Walk(each, levels) for each in _cohorts(design, cohort) for levels in conditions]
    if walks[MOST_LINKS:]:
        remark(f"These are {MOST_LINKS} of {len(walks):,}. Choose others with --cohort and --condition.")
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory(prefix="beacon-gate-") as folder:
        settings = Settings.model_construct(data_dir=Path(folder, "data"))  # With none of the user's own.
        with serving(settings, port, is_preview=True) as origin:
            throwaway = Local(settings.model_copy(update={"public_url": origin}))
            lines = [f"A preview of {design.id}. Each time you open a link, you are a new participant.", ""]
            for number, walk in enumerate(walks[:MOST_LINKS], 1):
                lines += [", ".join(filter(None, [walk.cohort.name, in_words(walk.condition)]))]
                lines += [f"  {open_walk(throwaway, design, walk, f'preview-{number}')}"]
            print(printable("\n".join([*lines, "", *_closing_lines(design)])), flush=True)
            signal.pause()


def _design(file: Path) -> "Design":
    from beacon_gate.cli.researcher.plan_text import design_shown
    from beacon_gate.research.operations.studies import show_study

    if file.exists() or file.suffix == ".toml" or file.parts[1:]:
        return read_file(file).design
    try:
        study = ask_at(None, show_study, file.name)
    except (BeaconGateError, Refusal) as error:
        reason = error.detail if isinstance(error, Refusal) else error
        raise BeaconGateError(
            f"There is no file {file}, and no study with that ID was read. {reason}"
        ) from None
    if "design" not in study["plan"]:
        raise BeaconGateError("The built-in study has no design to preview. Try: beacon-gate demo --serve")
    design = design_shown(study)
    if design.task.items:
        remark(
            "A stored study keeps its keys secret, so no answer counts as wrong. Preview its file for that."
        )
    return design


def _cohorts(design: "Design", typed: str | None) -> list["Cohort"]:
    if typed is not None:
        return [design.cohorts[_place("--cohort", "cohort", typed, design.cohort_names)]]
    if people := [each for each in design.cohorts if each.agent is None]:
        return people
    raise BeaconGateError(
        "Every cohort is a model. `beacon-gate study run FILE --try 3` shows what each is sent. "
        "To see a model's items as a person would, name it with --cohort."
    )


def _conditions(design: "Design", typed: list[str]) -> list["Condition"]:
    from beacon_gate.tasks.conditions import is_asked

    factors, when = design.factors or [], dict[str, list[str]]()
    for name, has_level, level in (each.partition("=") for each in typed):
        if not has_level:
            raise BeaconGateError("--condition takes a factor and its level, such as frame=gain.")
        factor = factors[_place("--condition", "factor", name, [each.name for each in factors])]
        when.setdefault(factor.name, []).append(
            factor.levels[_place("--condition", "level", level, factor.levels)]
        )
    return [each for each in design.conditions if is_asked({"when": when}, each)]


def _place(option: str, noun: str, typed: str, known: list[str]) -> int:
    from beacon_gate.readers.choice_keys import place_among

    if (at := place_among(known, typed)) is None:
        cure = f"Use one of: {', '.join(known)}" if known else f"The study has no {noun}s"
        raise BeaconGateError(f"{option}: There is no {noun} {typed}. {cure}.")
    return at


def _closing_lines(design: "Design") -> list[str]:
    from beacon_gate.cli.researcher.experiment_text import endings

    lines = [f"  {each}" for each in endings(design)]
    if lines:
        lines = ["The button that returns to the panel leads nowhere here. In the study itself:", *lines, ""]
    return [*lines, "Ctrl-C ends the preview, and deletes what you entered."]
