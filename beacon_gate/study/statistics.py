"""Each cohort's funnel. The unit is the participant, judged by their first started run."""

from dataclasses import asdict, dataclass

from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.scoring.inference import Proportion, wilson
from beacon_gate.store.interface import Tx
from beacon_gate.study.studies import require_study

_PARTICIPANTS = """
    SELECT cohort, COUNT(*), COUNT(first_correct), COUNT(sealed), COUNT(NULLIF(first_correct, 0))
    FROM (
        SELECT cohort,
               (SELECT COALESCE(correct, 0) FROM runs WHERE actor_id = actors.id AND started_at_ms IS NOT NULL
                ORDER BY started_at_ms, run_number LIMIT 1) AS first_correct,
               (SELECT 1 FROM runs WHERE actor_id = actors.id AND correct IS NOT NULL LIMIT 1) AS sealed
        FROM actors WHERE study_id = ?
    ) AS participants
    GROUP BY cohort
"""


@dataclass(frozen=True)
class Cohort:
    """A participant who withdrew is counted in `invited` and `withdrawn` only."""

    name: str
    invited: int
    withdrawn: int
    enrolled: int
    started: int
    sealed: int
    correct: int

    @property
    def accuracy(self) -> Proportion | None:
        """Among those who started. A first run that is unfinished counts as not correct."""
        return wilson(self.correct, self.started) if self.started else None

    def as_json(self) -> JsonObject:
        counts = asdict(self)
        return {"cohort": counts.pop("name"), **counts, "accuracy": self.accuracy and self.accuracy._asdict()}


def cohort_statistics(tx: Tx, study_id: str) -> list[Cohort]:
    require_study(tx, study_id)
    invited = tx.all("SELECT cohort, COUNT(*) FROM invitations WHERE study_id = ? GROUP BY cohort", study_id)
    withdrawals = tx.all("SELECT cohort, total FROM withdrawals WHERE study_id = ?", study_id)
    withdrawn: dict[str, int] = dict(withdrawals)
    funnels = {name: counts for name, *counts in tx.all(_PARTICIPANTS, study_id)}
    return [
        Cohort(name, count, withdrawn.get(name, 0), *funnels.get(name, (0, 0, 0, 0)))
        for name, count in sorted(invited)
    ]


def count_withdrawal(tx: Tx, study_id: str, cohort: str) -> None:
    tx.execute(
        """INSERT INTO withdrawals (study_id, cohort, total) VALUES (?, ?, 1)
           ON CONFLICT (study_id, cohort) DO UPDATE SET total = withdrawals.total + 1""",
        study_id,
        cohort,
    )
