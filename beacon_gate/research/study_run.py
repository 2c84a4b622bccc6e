"""Taking a study from its design to its exported results. Run again, it goes on from where it stopped."""

import asyncio
import fcntl
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, Protocol

from beacon_gate.agents.access import Access
from beacon_gate.agents.faults import Fault
from beacon_gate.agents.respondent import check_access, check_turn, open_respondent
from beacon_gate.client.channel import Channel
from beacon_gate.errors import BeaconGateError
from beacon_gate.files import make_private_folder, write_private, writing_to
from beacon_gate.operation import Operation
from beacon_gate.protocol import study_export
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.protocol.tool_calls import SHOP
from beacon_gate.research.agent_places import AgentKeys, Place, invite_agents
from beacon_gate.research.agent_runs import AgentRuns, Standing
from beacon_gate.research.agent_tasks import EnvironmentWatch
from beacon_gate.research.destination import Destination, Local, Remote
from beacon_gate.research.operations.results import export_publication, export_verifiable, read_report
from beacon_gate.research.operations.studies import close_study, create_study, open_study, show_study
from beacon_gate.research.turns import Planned
from beacon_gate.research.unpacking import check_destinations, unpack
from beacon_gate.research.witnessed_steps import await_witnesses, lacks_quorum, witnessing_lines
from beacon_gate.settings import Settings
from beacon_gate.study.design import Design
from beacon_gate.tasks.terms import is_publishable

REPORT, TRUST, DATA, KEYS, PUBLISHED = "report.html", "trust.json", "data", "keys", "study.zip"

Ending = Literal[
    "no_quorum",
    "agents_unfinished",
    "environment_failed",
    "endpoint_failed",
    "open_for_people",
    "exported",
    "exported_before",
]

_PATIENCE = 90
_SESSIONS_ENDED = (
    "If the environment is a command, its processes end now. Each task that had one is then counted apart."
)


class Progress(Protocol):
    def drafted(self, design: Design, shown: JsonObject | None) -> None: ...
    def asking(self, cohorts: Sequence[str]) -> AbstractContextManager[Callable[[str, Standing], None]]: ...
    def asked(self, cohort: str, standing: Standing) -> None: ...
    def remark(self, text: str) -> None: ...
    def writing(self) -> AbstractContextManager[None]: ...


@dataclass(frozen=True)
class StudyRun:
    """`accesses` says how each cohort's agent is reached, from `folder`."""

    design: Design
    accesses: Mapping[str, Access]
    folder: Path
    out: Path
    parallel: int
    destination: Destination
    progress: Progress
    unwitnessed: bool = False

    def run(self, serve: Callable[[Settings], AbstractContextManager[str]]) -> Ending:
        """`serve` serves a local store, and yields its origin."""
        design, out, destination = self.design, self.out, self.destination
        out.mkdir(parents=True, exist_ok=True)
        with _only_one_in(out), ExitStack() as stack:
            status, has_results = self._create()
            if status == "draft":
                self.progress.drafted(design, self._ask(show_study) if design.task.environment else None)
            if isinstance(destination, Remote):
                origin = destination.origin
            else:
                origin = stack.enter_context(serve(destination.settings))
            channel = stack.enter_context(closing(Channel(origin, _PATIENCE, None)))
            if status != "closed" and (ending := self._open_and_run(channel)):
                return ending
            if status == "closed" and design.agents and not has_results:
                self.progress.remark(
                    "The study had closed, so no model is asked. To ask again, give it a new id."
                )
            if not has_results and not self._take_step(close_study):
                return "no_quorum"
            self._write_results(channel, has_results)
        return "exported_before" if has_results else "exported"

    def _create(self) -> tuple[str, bool]:
        """Its status, and whether its results are here. The reply has every item, so it is not kept."""
        study = self.destination.ask(create_study, **self.design.model_dump(exclude_none=True))
        return study["status"], _has_results(self.out / DATA, study)

    def _open_and_run(self, channel: Channel) -> Ending | None:
        """None if the study can close."""
        design = self.design
        self._check_agents(planned := Planned(design))
        if not self._take_step(open_study):
            return "no_quorum"
        if design.agents and (setback := self._run_agents(planned, channel)):
            return setback
        return "open_for_people" if len(design.agents) < len(design.cohorts) else None

    def _ask(self, operation: Operation, **fields: Any) -> Any:
        """The tokens that this makes are spent at its own server, so there is nothing to warn of."""
        destination = self.destination
        quiet = replace(destination, warn=None) if isinstance(destination, Local) else destination
        return quiet.ask(operation, self.design.id, **fields)

    def _take_step(self, step: Operation) -> bool:
        """Say whether to go on. That the Gate has no witnesses is said once."""
        study = await_witnesses(self.destination, self._ask(step), unwitnessed=self.unwitnessed)
        if step is open_study or study.get("witnessing", {}).get("state") != "no_policy":
            for line in witnessing_lines(study):
                self.progress.remark(line)
        return self.unwitnessed or not lacks_quorum(study)

    def _check_agents(self, planned: Planned) -> None:
        """What can be known without asking, before anything is frozen."""
        for cohort in planned.terms:
            try:
                for turn in planned.every_turn(cohort):
                    check_turn(self.accesses[cohort], turn)
                check_access(self.accesses[cohort], self.folder, os.environ)
            except BeaconGateError as error:
                raise BeaconGateError(f"The agent of {cohort}: {error}") from None

    def _run_agents(self, planned: Planned, channel: Channel) -> Ending | None:
        """One cohort after another, since models that share a server would only slow each other."""
        keys = AgentKeys(channel.origin, self.design.id, self.out / KEYS, channel.http, self._ask)
        make_private_folder(keys.folder)
        places = sorted(invite_agents(self.design, self._ask), key=lambda place: place.cohort is None)
        is_done, watch, tallies = True, EnvironmentWatch(), []
        for cohort, own in groupby(places, key=lambda place: place.cohort):
            names = [cohort] if cohort else self.design.arms
            try:
                standings = asyncio.run(self._take(planned, keys, names, list(own), watch))
            except KeyboardInterrupt:
                self.progress.remark("Stopped. The answers so far are recorded: run this again to go on.")
                if isinstance(self.destination, Local) and self.design.task.environment not in (None, SHOP):
                    self.progress.remark(_SESSIONS_ENDED)
                raise
            except Fault as fault:
                self.progress.remark(f"{', '.join(names)}: {fault}")
                is_done = False
                continue
            for name, standing in standings.items():
                self.progress.asked(name, standing)
                is_done &= not standing.unfinished
                tallies += [standing.tally] if standing.tally else []
        never_worked = any(each.faults for each in tallies) and not any(each.sound for each in tallies)
        if (never_worked and is_done) or (watch.is_given_up and not is_done):
            return "environment_failed"
        if is_done and any(0 < each.broken_off >= each.sound for each in tallies):
            return "endpoint_failed"
        return None if is_done else "agents_unfinished"

    async def _take(
        self,
        planned: Planned,
        keys: AgentKeys,
        names: Sequence[str],
        places: Sequence[Place],
        watch: EnvironmentWatch,
    ) -> dict[str, Standing]:
        async with AsyncExitStack() as stack:
            models = {
                name: await stack.enter_async_context(
                    open_respondent(self.accesses[name], self.folder, os.environ)
                )
                for name in names
            }
            with self.progress.asking(names) as show:
                runs = AgentRuns(self.design, planned, keys, models, self.parallel, show, watch)
                await runs.take(places)
        return runs.standings

    def _write_results(self, channel: Channel, has_results: bool) -> None:
        """An earlier export is kept, and only what is missing beside it is written."""
        out = self.out
        if not has_results or not (out / TRUST).exists():
            trust = json.dumps(channel.get("/.well-known/beacon-gate"), indent=2)
            write_private(out / TRUST, f"{trust}\n".encode(), replace=True)
        with self.progress.writing():
            if not has_results or not (out / REPORT).exists():
                write_private(out / REPORT, self._ask(read_report), replace=True)
            if is_publishable(self.design.model_dump(exclude_none=True, exclude={"task"})) and (
                not has_results or not (out / PUBLISHED).exists()
            ):
                self._publish()
            if not has_results:
                archive = self._ask(export_verifiable)
                with writing_to(out / DATA):
                    unpack(archive, out / DATA, None, sqlite=False)

    def _publish(self) -> None:
        try:
            write_private(self.out / PUBLISHED, self._ask(export_publication), replace=True)
        except Refusal as refusal:  # An earlier version of the plan had people, who were not told.
            if refusal.code != Code.CONFLICT:
                raise
            self.progress.remark(f"There is no {PUBLISHED}. {refusal.detail}")


@contextmanager
def _only_one_in(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BeaconGateError(f"Another `study run` is using {folder}. Let it end, or stop it.") from None
        yield
    finally:
        os.close(descriptor)


def _has_results(folder: Path, study: JsonObject) -> bool:
    """An export of anything else is refused now, before a model is asked."""
    try:
        exported = json.loads((folder / study_export.MANIFEST).read_bytes())["manifest"]["plan_digest"]
    except (LookupError, OSError, TypeError, ValueError):
        exported = None
    if (exported, study["status"]) == (study["plan_digest"], "closed"):
        return True
    check_destinations(folder, None)
    return False
