"""Taking many agents through a study. Their keys are all the state there is: the Gate knows the rest."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Event
from typing import Literal, get_args

from beacon_gate.cli.command import Command, LaunchFailure
from beacon_gate.cli.issuer import sign_attestation
from beacon_gate.cli.output import remark, track
from beacon_gate.client import ConsentRequired, Key, Participant, Unreachable
from beacon_gate.errors import BeaconGateError
from beacon_gate.readers.roster import Invited

Outcome = Literal["finished", "finished_before", "expired", "failed", "launch_failed"]


@dataclass(frozen=True)
class Agents:
    url: str
    keys: Path
    command: list[str]
    runs: int | None
    consent: str | None
    mode: str
    policy: str
    issuer: Key | None
    _stopping: Event = field(default_factory=Event)

    def run(self, invited: Sequence[Invited], parallel: int) -> dict[Outcome, int]:
        Participant(self.url, Key.generate()).close()  # Refuses a bad URL once, not once for each agent.
        counts: dict[Outcome, int] = dict.fromkeys(get_args(Outcome), 0)
        pool = ThreadPoolExecutor(parallel)
        try:
            attempts = [pool.submit(self._attempt, each) for each in invited]
            for attempt in track(as_completed(attempts), "Running", total=len(attempts)):
                counts[attempt.result()] += 1
        finally:
            self._stopping.set()
            pool.shutdown(cancel_futures=True)
        return counts

    def _attempt(self, invited: Invited) -> Outcome:
        try:
            return self._take_part(invited)
        except (ConsentRequired, Unreachable):
            raise  # Every other agent would meet the same.
        except BeaconGateError as error:
            remark(f"{invited.name}: {error}")
            return "launch_failed" if isinstance(error, LaunchFailure) else "failed"

    def _take_part(self, invited: Invited) -> Outcome:
        """A process is up before its agent enrolls or starts, so a failed launch costs no run and no time."""
        file = self.keys / f"{hashlib.sha256(invited.token.encode()).hexdigest()[:24]}.jwk"
        key = Key.load(file) if file.exists() else Key.generate()
        with Participant(self.url, key) as me:
            standing: Outcome | None = None
            if file.exists():
                me.enroll(invited.token)
                if (standing := self._standing(me)) == "finished":
                    return "finished_before"
            while standing is None and not self._stopping.is_set():
                with Command(self.command) as process:
                    process.await_reading()
                    if not file.exists():
                        key.save(file)
                        me.enroll(invited.token)
                    self._take_run(me, key, process)
                standing = self._standing(me)
        return standing or "failed"

    def _take_run(self, me: Participant, key: Key, process: Command) -> None:
        attest = (
            partial(sign_attestation, self.issuer, me.origin, key.thumbprint, self.mode)
            if self.issuer
            else None
        )
        me.participate(
            process.answer,
            declared_mode=self.mode,
            policy_id=self.policy,
            consent=lambda _, digest: digest == self.consent,
            attest=attest,
        )

    def _standing(self, me: Participant) -> Outcome | None:
        """None while a run is still to be taken. An expired run is a result, and is not made up for."""
        listing = me.request("GET", "/v1/gate/runs")
        ended = [run["status"] for run in listing["runs"] if run["status"] in ("sealed", "expired")]
        if len(ended) < (self.runs or listing.get("run_limit", 1)):
            return None
        return "expired" if "expired" in ended else "finished"
