"""The file of chains, line by line: each participant and each run claims its leaves in the log."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from beacon_gate.protocol.events import TOOL_EVENTS, EventType
from beacon_gate.protocol.keys import PublicKey
from beacon_gate.protocol.leaves import Leaves
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.scoring.subjects import ObservedRun, Subject
from beacon_gate.tasks.conditions import FAILED_ATTENTION
from beacon_gate.verify.countersignatures import check_keys
from beacon_gate.verify.documents import MALFORMED, VerificationError
from beacon_gate.verify.study.accounts import Accounts
from beacon_gate.verify.study.export import Export
from beacon_gate.verify.study.findings import Drafts
from beacon_gate.verify.study.own_run import OwnRun
from beacon_gate.verify.study.plans import StudyPlans
from beacon_gate.verify.study.runs import Filed, Runs
from beacon_gate.verify.study.terms import check_conditions, check_enrollments

MOST_FAILURES = 200_000


class Exclusion(NamedTuple):
    pseudonym: str
    cohort: str
    reason: str
    place: int


class Chains:
    def __init__(
        self,
        export: Export,
        plans: StudyPlans,
        accounts: Accounts,
        runs: Runs,
        found: Drafts,
        own: OwnRun | None,
    ) -> None:
        self._study_id, self._plans, self._accounts = export.study_id, plans, accounts
        self._runs, self._found, self._own = runs, found, own
        self.runs = 0
        self._enrolled_at = -1
        self.exclusions: list[Exclusion] = []
        self._enrolled: Counter[str] = Counter()
        self._drawn: Counter[tuple[str, int]] = Counter()
        self._checks_attention = any(
            "attention" in item for each in plans.by_digest.values() for item in each.design["task"]["items"]
        )
        self.are_all_usable = True

    def subjects(self, documents: Iterable[Any]) -> Iterator[tuple[str, Subject]]:
        """Each participant's pseudonym in the tables, and what their chains say of them.

        A participant's line comes before those of their runs. A run's events go on for `more` lines.
        """
        person: Any = None
        keys: dict[int, PublicKey] = {}
        runs, number, failures = [], 0, 0
        lines = enumerate(documents, start=1)
        for at, line in lines:
            more: Iterator[Any] = iter(())
            try:
                if "events" in line:
                    number, self.runs = number + 1, self.runs + 1
                    more = (event for _, event in islice(lines, line.get("more", 0)))
                    created_at, sealed_at = self._claim_run(line, person)
                    filed = Filed(line, person, keys, number, created_at, self._enrolled_at)
                    events = self._claim_steps(chain(line["events"], more), person, created_at, sealed_at)
                    runs.append(self._runs.check(filed, events))
                    if self._own:
                        self._own.compare(line, person)
                else:
                    self._claim_person(line)
                    if person:
                        yield self._subject(person, runs)
                    person, runs, number = line, [], 0
                    keys = check_keys(line.get("keys", ()))
            except (VerificationError, *MALFORMED) as error:
                self._fail(at, error)
                if (failures := failures + 1) >= MOST_FAILURES:
                    raise VerificationError(
                        "chain", f"{failures:,} lines failed, so no more are read"
                    ) from None
            deque(more, maxlen=0)  # What is left of a run that failed is no fault of its own.
        if person:
            yield self._subject(person, runs)
        self._finish()

    def _claim_person(self, person: JsonObject) -> None:
        leaves, name = self._leaves(person), person["pseudonym"]
        claim, cohort, reason = self._accounts.claim, person["cohort"], person["exclusion"]
        self._enrolled_at = self._accounts.claim_enrollment(leaves, f"the enrollment of {name} in {cohort}")
        self._enrolled[cohort] += 1
        for key in person.get("keys", ()):
            if claim(leaves.key(key), f"a key of {name}") > self._enrolled_at >= 0 and not key["number"]:
                self._found.completeness.fail(f"the first key of {name} was logged after their enrollment")
        if reason is not None:
            place = claim(leaves.exclusion(reason), f"the exclusion of {name}")
            self.exclusions.append(Exclusion(name, cohort, reason, place))

    def _claim_run(self, line: JsonObject, person: JsonObject) -> tuple[int, int | None]:
        """Returns the places of its creation and of any seal."""
        leaves, claim, first = self._leaves(person), self._accounts.claim, line["events"][0]
        created_at = claim(leaves.creation(first["hash"]), f"the creation of {first['run_id']}")
        if line["seal"] is None:
            return created_at, None
        return created_at, claim(leaves.seal(line["seal"]), f"the seal of {first['run_id']}")

    def _claim_steps(
        self, events: Iterable[Any], person: Any, created_at: int, sealed_at: int | None
    ) -> Iterator[Any]:
        """The same events, each accounting for its leaf as it passes."""
        leaves, claim, has_answers = self._leaves(person), self._accounts.claim, False
        requests = [self._enrolled_at, created_at]
        for event in events:
            if event["type"] == EventType.RUN_STARTED:
                requests.append(claim(leaves.start(event["hash"]), f"the start of {event['run_id']}"))
            has_answers |= event["type"] == EventType.ANSWER_RECORDED or event["type"] in TOOL_EVENTS
            yield event
        if sealed_at is not None:
            requests.append(sealed_at)
        elif has_answers:
            claim(leaves.ending(event["hash"]), f"the end of the unfinished {event['run_id']}")
        self._accounts.check_open(f"the run {event['run_id']}", requests[-1], requests[-2])

    def _subject(self, person: JsonObject, runs: list[ObservedRun]) -> tuple[str, Subject]:
        """They kept one condition, and the plan excluded them if, and only if, they failed its check."""
        name, cohort, reason = person["pseudonym"], person["cohort"], person["exclusion"]
        conditions = {run.condition for run in runs if run.condition is not None}
        self._drawn.update((cohort, condition) for condition in conditions)
        if len(conditions) > 1:
            self._found.integrity.fail(f"{name} had more than one condition")
        if person["participant"] in self._runs.inattentive:
            if reason is None:
                self._found.integrity.fail(f"{name} failed an attention item, and is not excluded")
        elif reason == FAILED_ATTENTION and self._checks_attention and self.are_all_usable:
            self._found.integrity.fail(f"{name} is excluded by the plan, and failed no attention item")
        consented, declined = (person.get(each) is True for each in ("consented", "declined"))
        return name, Subject(cohort, runs, consented, reason, declined)

    def _leaves(self, person: JsonObject) -> Leaves:
        return Leaves(self._study_id, person["participant"], person["cohort"])

    def _fail(self, line: int, error: Exception) -> None:
        self.are_all_usable, found = False, self._found
        check, reason = error.args if isinstance(error, VerificationError) else ("", "it is malformed")
        finding = {"signer": found.signer, "score": found.recomputation}.get(check, found.integrity)
        finding.fail(f"the chains' line {line:,}: {reason}")

    def _finish(self) -> None:
        integrity, erased = self._found.integrity, Counter[str]()
        for (cohort, _), kinds in self._accounts.erased.items():
            self._enrolled[cohort] += kinds["enrollment"]
            erased[cohort] += min(kinds["enrollment"], kinds["run.started"])
        self._enrolled.subtract(self._accounts.erasures.restored())
        check_enrollments(self._plans, self._enrolled, integrity)
        if self.are_all_usable:
            check_conditions(self._plans, self._drawn, erased, integrity)
        integrity.is_done = True
        integrity.notes.append(f"Chains of runs: {self.runs:,}.")
        integrity.note_counts(self._runs.counts)
