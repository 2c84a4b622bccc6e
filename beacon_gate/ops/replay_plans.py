"""Leading each study along the journal's chain of plans: its replaced drafts, its opening and its amendments.

Each line names a plan by its digest, so neither the order of the lines nor their times matter. But a request
that failed leaves its line too, so a plan may have rival sequels. A later line shows which was committed.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.store.interface import Tx
from beacon_gate.study.holds import begin_hold, held_studies, hold_of, waive_hold
from beacon_gate.study.plan_notes import NotedPlan, adopt_noted_plan, noted_plan
from beacon_gate.study.studies import Study, find_study, freeze, get_study

PLAN_KINDS = ("new_draft", "opening", "amendment")


class PlanReplay:
    """It counts what it did in `changes`, by kind, and keeps the studies that an operator must be told of.

    The `lost` are not in this store. The `unreached` are, and have lines that do not follow from their plan.
    The `undecided` have rival lines that only their times tell apart.
    The `held` await witnesses, until a close.
    """

    def __init__(self, tx: Tx, secrets: SecretsKey, changes: Counter[str]) -> None:
        self._tx, self._secrets, self._changes = tx, secrets, changes
        self.lost, self.unreached, self.undecided, self.held = set[str](), set[str](), set[str](), set[str]()
        self._sequels = defaultdict[str, list[JsonObject]](list)
        self._openings = defaultdict[str, list[JsonObject]](list)
        self._closes = defaultdict[str, list[JsonObject]](list)

    def follow(self, entries: Iterable[JsonObject]) -> None:
        """A close is only read, for the plan that it names."""
        for entry in entries:
            match entry:
                case {"kind": "new_draft" | "amendment"}:
                    self._sequels[entry["follows"]].append(entry)
                case {"kind": "opening"}:
                    self._openings[entry["plan_digest"]].append(entry)
                case {"kind": "closure", "last_digest": digest}:
                    self._closes[digest].append(entry)
        for study_id, digest in self._tx.all("SELECT id, plan_digest FROM studies WHERE status <> 'closed'"):
            while digest in self._sequels or digest in self._openings:
                self._step(get_study(self._tx, study_id))
                digest = get_study(self._tx, study_id).plan.digest
        self.held = held_studies(self._tx)
        left = [line for lines in self._sequels.values() for line in lines]
        for digest, lines in (*self._openings.items(), *self._closes.items()):
            if not self._tx.one("SELECT 1 FROM plans WHERE digest = ?", digest):
                left += lines
        for study_id in {line["study_id"] for line in left}:
            (self.unreached if find_study(self._tx, study_id) else self.lost).add(study_id)

    def _step(self, study: Study) -> None:
        tx, digest = self._tx, study.plan.digest
        sequels, openings = self._sequels.pop(digest, []), self._openings.pop(digest, [])
        amendments = [line for line in sequels if line["kind"] == "amendment"]
        closes = self._closes.get(digest, [])
        if has_opened := bool(amendments) or study.status == "open":
            chosen = self._committed(study, amendments, closes)
        else:
            chosen = self._committed(study, sequels, openings + closes)
        if has_opened or (openings and not chosen):
            self._changes["opening"] += self._open(study, openings)
        for failed in (line for line in sequels if line is not chosen):
            self._openings.pop(self._noted(study, failed).digest, None)
        if chosen:
            adopt_noted_plan(tx, get_study(tx, study.id), self._noted(study, chosen), self._secrets)
            self._changes[chosen["kind"]] += 1

    def _committed(
        self, study: Study, sequels: Sequence[JsonObject], stops: Sequence[JsonObject]
    ) -> JsonObject | None:
        """None if the plan stayed. Each of the `stops` would have ruled out all of the `sequels`."""
        if not sequels:
            return None
        rivals = [*sequels, *stops]
        if rivals[1:]:
            rivals = [line for line in sequels if self._is_built_on(self._noted(study, line))] or rivals
        if rivals[1:]:
            self.undecided.add(study.id)
        latest = max(reversed(rivals), key=lambda line: line["at"])
        return latest if latest in sequels else None

    def _is_built_on(self, plan: NotedPlan) -> bool:
        """By a later request. A plan that an opening made fails together with that opening."""
        if plan.digest in self._sequels or plan.digest in self._closes:
            return True
        return plan.digest in self._openings and not plan.is_made_by_opening

    def _noted(self, study: Study, line: JsonObject) -> NotedPlan:
        return noted_plan(self._tx, study, line["note"], self._secrets)

    def _open(self, study: Study, openings: Sequence[JsonObject]) -> bool:
        """There are none if an earlier release opened it."""
        tx = self._tx
        if is_news := study.status == "draft":
            freeze(tx, study)
            if openings:
                begin_hold(tx, study.id)
        if not all(line["waits"] for line in openings) and hold_of(tx, study.id) == "waiting":
            waive_hold(tx, study.id)
            return True
        return is_news
