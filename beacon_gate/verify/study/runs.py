"""Integrity: a run's chain is unbroken, follows the workflow and its plan, and scores as it was sealed."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import IO, Any, NamedTuple

from beacon_gate.protocol.events import Event, EventType
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.jws import SEAL_TYPE
from beacon_gate.protocol.keys import PublicKey
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.scoring.analysis import Block
from beacon_gate.scoring.history import History
from beacon_gate.scoring.subjects import ObservedRun, Recorded
from beacon_gate.tasks import KINDS
from beacon_gate.tasks.answers import Withheld
from beacon_gate.tasks.terms import must_countersign
from beacon_gate.verify.chain import check_workflow, linked
from beacon_gate.verify.countersignatures import Countersignatures
from beacon_gate.verify.documents import VerificationError
from beacon_gate.verify.run import check_root, check_sealed
from beacon_gate.verify.study.accounts import Accounts
from beacon_gate.verify.study.export import Export
from beacon_gate.verify.study.plans import StudyPlans, Version
from beacon_gate.verify.study.terms import (
    AMENDMENT_RACE,
    check_agent,
    check_run,
    judge_tasks,
    mark,
    run_terms,
)
from beacon_gate.verify.trust import TrustRoot, open_seal


class Filed(NamedTuple):
    """A run's line, whose it is and which of theirs, and the places of its creation and their enrollment."""

    line: JsonObject
    person: JsonObject
    keys: Mapping[int, PublicKey]
    number: int
    place: int
    enrolled_at: int


class Runs:
    """Replies wait in the file `spool` until the tables are compared, so memory does not grow with them.

    `signed` counts the runs that have answers, by who countersigned them, and `by_version` by their plan.
    `first_at` is the earliest run's time.
    """

    def __init__(
        self, export: Export, trust: TrustRoot, plans: StudyPlans, accounts: Accounts, spool: IO[bytes]
    ) -> None:
        self._study_id, self._now = export.study_id, export.manifest["snapshot_at"]
        self._trust, self._plans, self._accounts, self._spool = trust, plans, accounts, spool
        self.counts: Counter[str] = Counter()
        self.inattentive: set[str] = set()
        self.signed: Counter[str] = Counter()
        self.by_version: Counter[int] = Counter()
        self.first_at: int | None = None
        self.withheld, self._is_published = 0, export.is_published
        self._has_unknown_times = Block.UNKNOWN_TIMES in export.format.blocks

    def check(self, filed: Filed, events: Iterator[Any]) -> ObservedRun:
        """Raise VerificationError unless this is a sound run, and is the one that it is filed as."""
        line, person, keys, number, *_ = filed
        recorded, signed = (
            Recorded(self._keep_reply),
            Countersignatures(keys, line.get("countersignatures", {})),
        )

        def on_answer(history: History, event: Event) -> None:
            recorded.add(event, history.moment)
            signed.recorded(history, event)

        # 1. Its events are one chain, and each was allowed at its point.
        try:
            chain = linked(events, run_id=line["events"][0]["run_id"])
            history = check_workflow(_with_marks(chain, line) if self._is_published else chain, on_answer)
        finally:
            deque(events, maxlen=0)  # A broken chain still accounts for its leaves.
        # 2. It is this participant's, and kept to the plan that stood when it was created.
        version = self._plan_of(history, person, number)
        check_run(history, version)
        check_agent(person["cohort"], version, self._plans)
        self._check_current(history, filed)
        created_at = Instant(history.created["at_ms"]).seconds
        self.first_at = min(created_at, created_at if self.first_at is None else self.first_at)
        # 3. If it was finished, a trusted key sealed these events and their score.
        if (line["seal"] is None) != (history.submission is None):
            raise VerificationError("chain", "the run has answers without a seal, or a seal without answers")
        run = self._observe(history, number, version)
        if run.status == "sealed":
            assessment, _ = open_seal(line["seal"], self._trust, typ=SEAL_TYPE)
            check_root(history.last, assessment)
            check_sealed(assessment, history, line)
        # 4. Its participant signed what the chain has. If they had to, they signed all of it.
        signed.finish(history)
        if history.started is None:
            return run
        run = run._replace(tasks_served=len(history.questions) * history.has_tools)
        if not (answers := history.answers) and not (history.has_tools and history.calls.tasks):
            return run
        terms = run_terms(history, version)
        if not signed.is_whole and must_countersign(version.design, person.get("keys", ())):
            raise VerificationError("countersignature", "the run must be countersigned, and not all of it is")
        withheld = [name for name, answer in answers.items() if isinstance(answer, Withheld)]
        if not all(map(terms.is_private, withheld)):
            raise VerificationError("workflow", "an answer is withheld that is not a person's own words")
        self.withheld += len(withheld)
        self.signed[_signed_by(signed, bool(withheld))] += 1
        self.by_version[version.number] += 1
        # 5. Its answers are marked again by its plan's key, and its calls by its plan's rules.
        if history.has_tools:
            run = run._replace(tasks=judge_tasks(history, version, is_over=run.status != "started"))
        if version.keys and terms.fails_attention(answers, version.keys):
            self.inattentive.add(person["participant"])
        return run._replace(
            checks=mark(history, version, line["opening"]),
            answers=answers,
            order=KINDS[history.served.task["kind"]].order(history.served.questions),
            answered_at=recorded.moments,
            replies=recorded.replies,
            shuffled_options=terms.shuffled_options(),
        )

    def _plan_of(self, history: History, person: JsonObject, number: int) -> Version:
        created = history.created["data"]
        place = {"study_id": self._study_id, "run_number": number} | {
            name: person[name] for name in ("participant", "cohort")
        }
        if differing := [name for name, value in place.items() if created[name] != value]:
            raise VerificationError(
                "chain", f"the run's {differing[0]} is not the one that it is filed under"
            )
        if (version := self._plans.by_digest.get(created["plan_digest"])) is None:
            raise VerificationError("chain", "the run's plan is not in the export")
        return version

    def _check_current(self, history: History, filed: Filed) -> None:
        """A run can race an amendment, but only briefly."""
        digest = history.created["data"]["plan_digest"]
        if (successor := self._plans.successor(digest)) is None:
            return
        amended_at, _ = self._accounts.plan_at(successor)
        if filed.place < amended_at:
            return
        late_by = Instant(history.created["at_ms"]).seconds - self._plans.versions[successor]["created_at"]
        if late_by > AMENDMENT_RACE or self._accounts.is_too_late(amended_at, filed.place, filed.enrolled_at):
            raise VerificationError("workflow", "the run has a plan that was amended before it was created")
        self.counts["Runs logged just after an amendment, under the plan before it"] += late_by >= 0

    def _observe(self, history: History, number: int, version: Version) -> ObservedRun:
        """How far the run got, as the tables have it."""
        created, started = history.created["data"], history.started
        run = ObservedRun(
            number,
            version.number,
            created["declared_mode"],
            created["policy_id"],
            "created",
            started["at_ms"] if started else None,
            bool(history.counter),
            history.attestation is not None,
            condition=history.condition,
        )
        if started is None:
            return run
        if history.submission is not None:
            as_released = max(history.last["at_ms"] - started["at_ms"], 0) / 1000
            seconds = run.seconds_until(history.moment) if self._has_unknown_times else as_released
            return run._replace(status="sealed", seconds=seconds)
        is_over = self._plans.status == "closed" or self._now > started["data"]["deadline_at"]
        if "agent" in history.served.task:
            unanswered = len(history.questions) - len(history.recorded)
            self.counts[f"Items with no reply in the unfinished runs of {created['cohort']}"] += unanswered
        return run._replace(status="expired" if is_over else "started")

    def _keep_reply(self, event: Event) -> Callable[[], str]:
        start = self._spool.seek(0, os.SEEK_END)
        return partial(self._kept_reply, start, self._spool.write(event["data"]["reply"]["text"].encode()))

    def _kept_reply(self, start: int, size: int) -> str:
        self._spool.seek(start)
        return self._spool.read(size).decode()


def _with_marks(events: Iterable[Event], line: JsonObject) -> Iterator[Event]:
    """The same events, with the mark that the line declares in place of each withheld answer."""
    right = set(line.get("right", ()))
    for event in events:
        if event["type"] == EventType.ANSWER_RECORDED and "withheld" in event["data"]:
            name = event["data"]["question_id"]
            yield {**event, "data": {"question_id": name, "answer": Withheld(name in right)}}
        else:
            yield event


def _signed_by(signed: Countersignatures, has_withheld: bool) -> str:
    if not (signed.is_whole and signed.signers):
        return "not whole"
    return "later key" if any(signed.signers) else "but for words" if has_withheld else "first key"
