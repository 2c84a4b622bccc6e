"""What `study run` prints: its progress, and then the verified table or how to go on."""

import ctypes
import platform
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Literal, cast

from beacon_gate.cli.auditor.audit_text import audit_text
from beacon_gate.cli.auditor.published import policy_option
from beacon_gate.cli.auditor.verify import read_trust
from beacon_gate.cli.output import counting, printable, remark, verifying, working
from beacon_gate.cli.researcher.plan_text import preview_items, preview_tasks
from beacon_gate.cli.researcher.tool_text import tally_lines
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.readers.study_file import StudyFile
from beacon_gate.reporting.formats import headline
from beacon_gate.reporting.wording import counted
from beacon_gate.research.agent_runs import Standing
from beacon_gate.research.destination import Destination, Remote
from beacon_gate.research.operations.results import read_statistics
from beacon_gate.research.study_run import DATA, PUBLISHED, REPORT, TRUST, StudyRun
from beacon_gate.scoring.results import Results
from beacon_gate.settings import Settings
from beacon_gate.study.design import Design
from beacon_gate.verify.study import audit_export
from beacon_gate.verify.study.summary import REPLACED

Outcome = Literal["verified", "open", "failed"]

_REASONS_SHOWN = 3
_M_ARENA_MAX = -8


def run_study(
    file: StudyFile, out: Path, parallel: int, destination: Destination, *, unwitnessed: bool = False
) -> Outcome:
    _share_one_heap()
    design = file.design
    ending = StudyRun(
        design, file.accesses, file.folder, out, parallel, destination, _Terminal(), unwitnessed
    ).run(_serve)
    if ending == "no_quorum":
        remark("Run this again once the witnesses answer, or with --unwitnessed to go on without them.")
        return "failed"
    if ending == "environment_failed":
        remark(_environment_failed(design, is_remote=isinstance(destination, Remote)))
        return "failed"
    if ending == "endpoint_failed":
        remark(
            "A model's endpoint failed in every task that called a tool, so the study is still open. Once it "
            "is mended, give the study a new id. "
            f"To take the results as they are, first run: beacon-gate study close {design.id}"
        )
        return "failed"
    if ending == "agents_unfinished":
        remark(
            "The study is still open, and no fault counts as a wrong answer. "
            "Run this again to ask what is left. "
            f"To do without it, first run: beacon-gate study close {design.id}"
        )
        return "failed"
    if ending == "open_for_people":
        print(headline(destination.ask(read_statistics, design.id)) if design.agents else "", end="")
        print(printable(_how_to_go_on(design, is_remote=isinstance(destination, Remote))))
        return "open"
    if ending == "exported_before":
        remark(f"{out / DATA} was exported earlier, and is kept. To export anew, give another --out.")
    if len(design.agents) < len(design.cohorts):
        remark(f"{out / DATA} is for auditors. It links people's pseudonyms to runs, so do not publish it.")
    return "verified" if _print_if_verified(out) else "failed"


def _share_one_heap() -> None:
    """glibc gives each thread a heap, so what the server's threads free is of no use to the next step."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _serve(settings: Settings) -> AbstractContextManager[str]:
    from beacon_gate.server.embedded import serving

    return serving(settings)


class _Terminal:
    remark = staticmethod(remark)

    def drafted(self, design: Design, shown: JsonObject | None) -> None:
        if shown:
            remark(preview_tasks(design, shown))
        elif design.task.items:
            remark(preview_items(design))

    @contextmanager
    def asking(self, cohorts: Sequence[str]) -> Iterator[Callable[[str, Standing], None]]:
        def show_standing(name: str, standing: Standing) -> None:
            done, total = standing.answered, max(standing.total, standing.answered)
            show(printable(f"{name}: {done:,} of {total:,}"), done, total)

        with counting(printable(f"Asking {', '.join(cohorts)}")) as show:
            yield show_standing

    def asked(self, cohort: str, standing: Standing) -> None:
        remark("\n".join(_standing_lines(cohort, standing)))

    def writing(self) -> AbstractContextManager[None]:
        return working("Writing the results")


def _standing_lines(name: str, standing: Standing) -> Iterator[str]:
    state = "has not finished" if standing.unfinished else "has finished"
    done, asked = ("task", "task") if standing.tally else ("answer", "question")
    yield f"{name} {state}: {standing.answered:,} of {counted(standing.total, done)}."
    if standing.tally:
        yield from (f"  {line}" for line in tally_lines(standing.tally))
    if standing.expired:
        yield f"  The time limit ended {counted(standing.expired, 'run')}, which is not made up for."
    for reason, count in standing.faults.most_common(_REASONS_SHOWN):
        yield f"  {reason} ({counted(count, asked)})"
    if standing.was_refused_outright:
        yield "  No run was begun. If the model or its settings must change, use `beacon-gate study amend`."
    elif standing.is_given_up:
        yield "  So many failed in a row that no more were asked."


def _environment_failed(design: Design, *, is_remote: bool) -> str:
    details = "The Gate's log has the details, for its operator" if is_remote else "Any details are above"
    return (
        f"The environment {design.task.environment} failed in task after task, so this stopped and the study "
        f"is still open. {details}. Once it is mended, run this again for any tasks that are left, or give "
        "the study a new id to have them all. "
        f"To take the results as they are, first run: beacon-gate study close {design.id}"
    )


def _how_to_go_on(design: Design, *, is_remote: bool) -> str:
    people = [each.name for each in design.cohorts if each.agent is None]
    choices = dict.fromkeys(
        "" if name in design.arms else f" --cohort {shlex.quote(name)}" for name in people
    )
    return "\n".join(
        [
            f"\nThe study {design.id} stays open for {', '.join(people)}. To invite them:",
            *([] if is_remote else ["  beacon-gate serve    (in another terminal, and leave it running)"]),
            *(f"  beacon-gate invite --study {design.id}{each} --count 10 --links" for each in choices),
            "For one link that a panel's people share, give --open --places N in place of --count.",
            f"Once they finish, run `beacon-gate study close {design.id}`, and then this command again.",
        ]
    )


def _print_if_verified(out: Path) -> bool:
    """The table is of the very figures that were checked."""
    for export in filter(Path.exists, (out / PUBLISHED, out / DATA)):
        if not (report := audit_export(export, read_trust(out / TRUST), watcher=verifying)):
            print(audit_text(report))
            return False
    print(headline(cast(Results, report.statistics)))
    for warning in (each for each in report.summary if each.startswith(REPLACED)):
        print(printable(warning), end="\n\n")
    return True


def where_results_are(out: Path) -> str:
    data, trust = (shlex.quote(str(out / name)) for name in (DATA, TRUST))
    paper = f"The file for a paper is {out / PUBLISHED}.\n" if (out / PUBLISHED).exists() else ""
    return (
        f"The report is {out / REPORT}. It shows the key and every answer.\n{paper}"
        f"Verified. To check it again: beacon-gate verify {data} --trust {trust}{policy_option(out / DATA)}"
    )
