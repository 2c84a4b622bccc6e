"""Integrity: each run's chain is unbroken, follows the workflow and its plan, and scores as it was sealed."""

from collections.abc import Iterable, Iterator
from typing import Any

from beacon_gate.protocol.events import EventType
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.jws import SEAL_TYPE
from beacon_gate.protocol.leaves import Leaves
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.scoring.history import History
from beacon_gate.scoring.records import by_question
from beacon_gate.scoring.subjects import ObservedRun, Subject
from beacon_gate.verify.chain import check_chain, check_workflow
from beacon_gate.verify.errors import VerificationError
from beacon_gate.verify.run import check_root, check_sealed
from beacon_gate.verify.study.accounts import Accounts
from beacon_gate.verify.study.export import Export
from beacon_gate.verify.study.plans import StudyPlans, Terms
from beacon_gate.verify.study.report import MALFORMED, Report
from beacon_gate.verify.trust import TrustRoot, open_seal


class Chains:
    def __init__(
        self, export: Export, trust: TrustRoot, plans: StudyPlans, accounts: Accounts, report: Report
    ) -> None:
        self._study_id, self._now = export.study_id, export.manifest["snapshot_at"]
        self._trust, self._plans, self._accounts, self._report = trust, plans, accounts, report
        self.are_all_usable = True

    def subjects(self, lines: Iterable[Any]) -> Iterator[tuple[str, Subject]]:
        """Each participant's pseudonym in the tables, and what their chains say of them."""
        report, person, runs, number, total = self._report, None, [], 0, 0
        for at, line in enumerate(lines, start=1):
            try:
                if "events" in line:
                    number, total = number + 1, total + 1
                    self._claim_run(line, person)
                    runs.append(self._run(line, person, number))
                else:
                    self._claim_person(line)
                    if person:
                        yield _subject(person, runs)
                    person, runs, number = line, [], 0
            except (VerificationError, *MALFORMED) as error:
                self.are_all_usable = False
                check, reason = (
                    error.args if isinstance(error, VerificationError) else ("", "it is malformed")
                )
                finding = {"signer": report.signer, "score": report.recomputation}.get(
                    check, report.integrity
                )
                finding.fail(f"the chains' line {at:,}: {reason}")
        if person:
            yield _subject(person, runs)
        report.integrity.is_done = True
        report.integrity.notes.append(f"Chains of runs: {total:,}.")

    def _leaves(self, person: JsonObject) -> Leaves:
        return Leaves(self._study_id, person["participant"], person["cohort"])

    def _claim_person(self, person: JsonObject) -> None:
        leaves, name = self._leaves(person), person["pseudonym"]
        self._accounts.claim_enrollment(leaves, f"the enrollment of {name} in {person['cohort']}")
        if person["exclusion"] is not None:
            self._accounts.claim(leaves.exclusion(person["exclusion"]), f"the exclusion of {name}")

    def _claim_run(self, run: JsonObject, person: Any) -> None:
        leaves, first, claim = self._leaves(person), run["events"][0], self._accounts.claim
        claim(leaves.creation(first["hash"]), f"the creation of {first['run_id']}")
        for event in run["events"]:
            if event["type"] == EventType.RUN_STARTED:
                claim(leaves.start(event["hash"]), f"the start of {first['run_id']}")
        if run["seal"] is not None:
            claim(leaves.seal(run["seal"]), f"the seal of {first['run_id']}")

    def _run(self, line: JsonObject, person: Any, number: int) -> ObservedRun:
        history = check_workflow(events := check_chain(line["events"], run_id=line["events"][0]["run_id"]))
        created, started = history.created["data"], history.started
        place = {"study_id": self._study_id, "run_number": number} | {
            name: person[name] for name in ("participant", "cohort")
        }
        if differing := [name for name, value in place.items() if created[name] != value]:
            raise VerificationError(
                "chain", f"the run's {differing[0]} is not the one that it is filed under"
            )
        if (terms := self._plans.terms.get(created["plan_digest"])) is None:
            raise VerificationError("chain", "the run's plan is not in the export")
        if number > terms.design.get("runs_per_participant", number):
            raise VerificationError("workflow", "the run is one more than its plan allows")
        _check_terms(history, terms, line["opening"])
        run = ObservedRun(
            number,
            terms.version,
            created["declared_mode"],
            created["policy_id"],
            "created",
            started["at_ms"] if started else None,
            bool(history.counter),
            history.attestation is not None,
        )
        if (line["seal"] is None) != (history.submission is None):
            raise VerificationError("chain", "the run has answers without a seal, or a seal without answers")
        if started is None:
            return run
        if history.submission is None:
            is_over = self._plans.status == "closed" or self._now > started["data"]["deadline_at"]
            return run._replace(status="expired" if is_over else "started")
        assessment, _ = open_seal(line["seal"], self._trust, typ=SEAL_TYPE)
        check_root(events, assessment)
        checks = check_sealed(assessment, history, line)
        assert checks is not None
        return run._replace(
            status="sealed",
            seconds=max(history.last["at_ms"] - started["at_ms"], 0) / 1000,
            checks=checks,
            answers=history.submission["answers"] if terms.items else by_question(history.submission),
        )


def _subject(person: JsonObject, runs: list[ObservedRun]) -> tuple[str, Subject]:
    return person["pseudonym"], Subject(
        person["cohort"], runs, person.get("consented") is True, person["exclusion"]
    )


def _check_terms(history: History, terms: Terms, opening: Any) -> None:
    """The run had its plan's time, task, questions and answer key."""
    if history.started is None:
        return
    served, cohort, design = history.started["data"], history.created["data"]["cohort"], terms.design
    time_limit = served["deadline_at"] - Instant(history.started["at_ms"]).seconds
    if (time_limit, served["task"]["kind"]) != (design["time_limit_seconds"], design["task"]["kind"]):
        raise VerificationError("workflow", "the run's time limit or task is not its plan's")
    for question in served["questions"] if terms.items else ():
        item = terms.items.get((cohort, question["id"])) or terms.items.get((None, question["id"]), {})
        if any(item.get(name) != value for name, value in {"options": [], **question}.items()):
            raise VerificationError("workflow", f"the run's question {question['id']} is not its plan's")
        if history.submission and opening["key"][question["id"]] != item["answer"]:
            raise VerificationError("score", f"the run's question {question['id']} was scored by another key")
