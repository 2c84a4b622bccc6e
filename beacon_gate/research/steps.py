"""An operation too long for one transaction. It holds the lock in short turns, so participants can write."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from time import monotonic, sleep
from typing import Any, TypeVar

from pydantic import BaseModel

from beacon_gate.operation import Context, Operation, pause_after
from beacon_gate.research.operations import audit_step, named_study
from beacon_gate.store.interface import Store, Tx
from beacon_gate.study.studies import ensure_default_study

T = TypeVar("T")

BATCH = 1000


class Steps:
    """What such an operation takes in place of a Context. Its first write commits with its audit event."""

    def __init__(self, name: str, store: Store, context: Callable[[Tx], Context]) -> None:
        self._name, self._store, self._context = name, store, context
        self._has_written, self._turn_seconds = False, 0.0

    def read(self, work: Callable[[Context], T]) -> T:
        return self._store.read_blocking(lambda tx: work(self._context(tx)))

    def write(self, work: Callable[[Context], T], *, study_id: str = "", is_audited: bool = True) -> T:
        """Give `study_id` if the path names no study."""

        def in_turn(tx: Tx) -> T:
            ensure_default_study(tx, (ctx := self._context(tx)).now)  # Its lock makes researchers take turns.
            if ctx.path_id:
                named_study(ctx)
            result = work(ctx)
            if is_audited and not self._has_written:
                audit_step(ctx, self._name, ctx.path_id or study_id)
            return result

        if self._has_written:
            sleep(pause_after(self._turn_seconds))
        began = monotonic()
        result = self._store.write_blocking(in_turn)
        self._turn_seconds = monotonic() - began
        self._has_written |= is_audited
        return result


class StepwiseOperation(Operation):
    """It blocks, so a server gives it a thread."""

    def perform_blocking(self, store: Store, context: Callable[[Tx], Context], request: BaseModel) -> bytes:
        return self.answer(self.apply(Steps(self.name, store, context), "", request))[1]


def in_steps(declared: Operation[..., Any]) -> StepwiseOperation:
    """Goes above `@operation`."""
    stepwise = StepwiseOperation(**{each.name: getattr(declared, each.name) for each in fields(declared)})
    declared.api.operations[declared.name] = stepwise
    return stepwise


def batches(rows: Sequence[T]) -> Iterator[Sequence[T]]:
    return (rows[start : start + BATCH] for start in range(0, len(rows), BATCH))
