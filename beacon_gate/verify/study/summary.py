"""An audit in plain words. A sentence is said only if the checks that it rests on have passed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from beacon_gate.protocol.iso_time import utc_time
from beacon_gate.reporting.wording import counted, listed, named
from beacon_gate.verify.study.accounts import Accounts
from beacon_gate.verify.study.chains import Chains
from beacon_gate.verify.study.erasures import Erased
from beacon_gate.verify.study.export import Export
from beacon_gate.verify.study.findings import Drafts
from beacon_gate.verify.study.plans import StudyPlans
from beacon_gate.verify.study.runs import Runs
from beacon_gate.verify.study.witnesses import Vouched, Witnesses

UNPROVEN = (
    "That the participants are real. The operator can invent some, and make their keys. A signature by such "
    "a key proves nothing about who held it.",
    "That this was the only try. A study can be tried many times, unlogged or under other names.",
    "That every run reached this log. The operator can keep a run out of it, or keep a twin of the study in "
    "a log of another name. If a log was named before the study, put it in a `log` line of your policy. "
    "A participant can look for their own run with --evidence.",
    "Which model answered. Its name and settings are only declared.",
)
REPLACED = "The log was REPLACED, as after a restore."
_OF_TOOLS = (
    "The study has tools. A countersignature covers each call, but not its result. What a call or a task's "
    "check returned, and whether the environment failed, is the Gate's word. Success rests on that.",
    "The operator chose the environment, which is no sandbox. Each check's result is in the participant's "
    "own chain, where they could read it once that task had ended.",
)
_LATE = {
    "enrollment": "enrollment",
    "run.created": "new run",
    "run.started": "started run",
    "run.sealed": "sealed run",
    "run.ended": "unfinished run",
    "plan": "plan",
}
_NAMES_SHOWN = 5
_GROUPS_SHOWN = 20


@dataclass(frozen=True)
class Summary:
    found: Drafts
    export: Export
    plans: StudyPlans
    accounts: Accounts
    witnesses: Witnesses
    runs: Runs
    chains: Chains

    def sentences(self) -> Iterator[str]:
        found = self.found
        sound = (found.signer.finding(), found.completeness.finding(), found.integrity.finding())
        if not (all(sound) and self.chains.are_all_usable):
            return
        yield from self._witnessing()
        yield from self._log()
        yield from self._amendments()
        yield from self._runs()
        yield from self._after_the_close()
        yield from self._erasures()
        yield from self._exclusions()
        if found.recomputation.finding():
            yield "The tables and the statistics come out again from the runs."
        else:
            yield "The tables or the statistics do NOT come out again from the runs."
        if unsealed := self.export.unsealed:
            yield f"These came with the export, but are NOT sealed, and were not checked: {named(unsealed)}."

    def _witnessing(self) -> Iterator[str]:
        witnesses, accounts = self.witnesses, self.accounts
        if not witnesses.are_asked:
            yield (
                "It has cosignatures, which were not checked. Name the witnesses that you trust in --policy."
                if witnesses.notes_offered
                else "Not witnessed."
            )
            yield self._without_witnesses()
            return
        plan, whole = witnesses.of_plan(accounts), witnesses.of_all(accounts)
        if not (self.found.witnesses.finding() and plan and whole):
            yield "Your witnesses do NOT vouch for this study. The faults are below."
            return
        yield f"The plan was witnessed before anyone enrolled, by {_by(plan)}."
        what = "The whole study" if self._is_whole else "What this log has of the study"
        if self.plans.status == "closed":
            yield f"{what}, with its close, was witnessed by {_by(whole)}."
        else:
            yield f"The study is still open. {what} so far was witnessed by {_by(whole)}."

    def _without_witnesses(self) -> str:
        if (kept := self.accounts.kept) is None:
            return (
                "So this does NOT show that the plan came before the data, or that no run was dropped. All "
                "that follows would also hold of a log that the operator had written again."
            )
        if kept.size > self.accounts.last_place:
            return "Your checkpoint fixes all that this log has of the study, as of when you saved it."
        return "The study has entries that your checkpoint does not fix. Those are the operator's word."

    def _log(self) -> Iterator[str]:
        origin = self.accounts.origin
        if others := self._other_logs:
            yield (
                f"{REPLACED} This is {origin}, and the study has also been in {named(sorted(others))}. Runs, "
                "erasures and exclusions that only another log had are not seen, so runs may have been "
                "dropped."
            )
        elif not self._is_fixed:
            return
        elif self._is_whole:
            yield f"Its log is {origin}, which the plan names."
        else:
            yield (
                f"Its log is {origin}. The plan names no log, so this one may have replaced another, which "
                "had more runs."
            )

    @property
    def _other_logs(self) -> set[str]:
        """Each version of the plan names the log of its time, and participants sign the plan."""
        accounts, versions = self.accounts, self.plans.versions
        in_plans = {str(plan["log"]) for plan in versions.values() if "log" in plan}
        opened_at, _ = accounts.plan_at(next(iter(versions)))
        return (in_plans | accounts.origins_covering(opened_at)) - {accounts.origin}

    @property
    def _is_fixed(self) -> bool:
        """Whether someone other than the operator vouches for the study's every leaf."""
        kept, is_witnessed = self.accounts.kept, bool(self.found.witnesses.finding())
        return is_witnessed or (kept is not None and kept.size > self.accounts.last_place)

    @property
    def _is_whole(self) -> bool:
        """And the study was never in another log. Only then is what this one lacks said not to exist."""
        return self._is_fixed and "log" in next(iter(self.plans.versions.values())) and not self._other_logs

    def _amendments(self) -> Iterator[str]:
        """The operator can reorder leaves that no checkpoint fixes yet, but not change a run's plan."""
        for version, (digest, plan) in enumerate(list(self.plans.versions.items())[1:], start=2):
            place, sealed = self.accounts.plan_at(digest)
            begun = sum(count for earlier, count in self.runs.by_version.items() if earlier < version)
            after = f"after {counted(sealed, 'run')} had been sealed{self._witnessed([place])}."
            if begun > sealed:
                after = (
                    f"after {counted(begun, 'run')} had been begun{self._witnessed([place])}. The log has "
                    f"{sealed:,} as sealed by then, but the answers of all may have been seen."
                )
            yield f"The plan was amended to version {version} {after} The reason: {plan.get('reason')}"

    def _runs(self) -> Iterator[str]:
        signed, logged = self.runs.signed, self.accounts.seen["run.created"]
        gone = logged - self.chains.runs
        erased = f", and the other {gone:,} went with erased participants" if gone else ""
        yield f"The log has {counted(logged, 'run')}. This file has {self.chains.runs:,}{erased}."
        yield (
            f"Runs with answers: {signed.total():,}. Of those, countersigned by the key with which their "
            f"participant enrolled: {signed['first key']:,}. A signature does not show who held the key."
        )
        if partly := signed["but for words"]:
            yield (
                f"Runs that such a key countersigned but for words that are left out, whose signatures could "
                f"not be checked: {partly:,}."
            )
        if rebinds := self.accounts.seen["rebind"]:
            yield (
                f"The operator replaced a participant's key {counted(rebinds, 'time')}. "
                f"Runs countersigned by such a key, which the operator may hold: {signed['later key']:,}."
            )
        if unsigned := signed["not whole"]:
            yield f"Runs that are not countersigned, so that their answers are the Gate's word: {unsigned:,}."
        if self.runs.withheld:
            yield (
                f"People's own words are left out, in {counted(self.runs.withheld, 'answer')}. "
                "What such an answer said, and whether it was right, is the Gate's word."
            )
        if any("tools" in plan for plan in self.plans.versions.values()):
            yield from _OF_TOOLS

    def _after_the_close(self) -> Iterator[str]:
        late = self.accounts.late
        if parts := [counted(late[kind], noun) for kind, noun in _LATE.items() if late[kind]]:
            yield (
                f"AFTER the close, when the answer keys were out, the log has {listed(parts)}. They count in "
                "the results. Only a request that was under way at the close can honestly be there."
            )

    def _erasures(self) -> Iterator[str]:
        groups: dict[tuple[str, str, str], list[Erased]] = defaultdict(list)
        for person in self.accounts.erasures.by_owner.values():
            groups[person.cohort, self._phase(person.place), _cause(person)].append(person)
        for (cohort, phase, cause), people in sorted(groups.items()):
            sealed = counted(sum(each.retired["run.sealed"] for each in people), "sealed run")
            when = phase + self._witnessed([each.place for each in people])
            who = counted(len(people), "participant")
            yield f"Erased from {cohort} {when}: {who} with {sealed}, {cause}."
        for cohort, count in sorted(self.accounts.erasures.restored().items()):
            yield (
                f"Of those erased from {cohort}, the operator says that a restore put back {count:,}, "
                "with no run. Their cohort CANNOT be checked against the blocks, and they count in it as "
                "withdrawn."
            )
        if not groups:
            yield "Nobody was erased." if self._is_whole else "This log has no erasure."

    def _exclusions(self) -> Iterator[str]:
        groups: dict[tuple[str, str, str], dict[str, int]] = defaultdict(dict)
        for name, cohort, reason, place in self.chains.exclusions:
            groups[cohort, self._phase(place), reason][name] = place
        for (cohort, phase, reason), places in sorted(groups.items())[:_GROUPS_SHOWN]:
            names = sorted(places)
            more = f" and {len(names) - _NAMES_SHOWN:,} more" if names[_NAMES_SHOWN:] else ""
            when = phase + self._witnessed(list(places.values()))
            who = ", ".join(names[:_NAMES_SHOWN]) + more
            yield f"Excluded from {cohort} {when}: {who}. The reason: {reason}"
        if len(groups) > _GROUPS_SHOWN:
            yield f"In all, {len(self.chains.exclusions):,} were excluded. participants.csv has each reason."
        if gone := sum(each.retired["exclusion"] for each in self.accounts.erasures.by_owner.values()):
            yield f"Of those who were erased, {gone:,} had been excluded."
        elif not groups:
            yield "Nobody was excluded." if self._is_whole else "This log has no exclusion."

    def _phase(self, place: int) -> str:
        closed_at = self.accounts.first_place("closure")
        return (
            "AFTER the close" if closed_at is not None and place > closed_at else "while the study was open"
        )

    def _witnessed(self, places: Sequence[int]) -> str:
        first, last = (self.witnesses.time_of(pick(places)) for pick in (min, max))
        if not (self.found.witnesses.finding() and first and last):
            return ""
        span = f"by {utc_time(last)}" if first == last else f"between {utc_time(first)} and {utc_time(last)}"
        return f" (witnessed {span})"


def _by(vouched: Vouched) -> str:
    return " and ".join(f"{each.witness} at {utc_time(each.time)}" for each in vouched.cosignatures)


def _cause(person: Erased) -> str:
    match person.cause, person.opened:
        case "withdrawal", _ if person.proof:
            return "who withdrew, as their own secret proves"
        case "withdrawal", "rebind":
            return "withdrawn under a key that the operator had replaced, which proves nothing"
        case "operator", _:
            return "erased by the operator"
        case "retention", _:
            return "erased, the operator says, because the retention period had passed"
    return "said by the operator to have withdrawn, with no proof"
