"""What is checked in every write transaction, first and last."""

from pathlib import Path

from beacon_gate.store.interface import Row, Tx, Unavailable
from beacon_gate.store.migrations import VERSION_TABLE, migrations, newer_schema
from beacon_gate.store.sqlite.upgrade import copies, remove_copies

_ERASURES = "SELECT erased FROM gate"


class Guard:
    """A copy is made only while nobody else has the store open, so none can appear later."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._newer = f"SELECT version FROM {VERSION_TABLE} WHERE version > {len(migrations())}"
        self._has_copy = bool(copies(path))

    def after_begin(self, tx: Tx) -> Row | None:
        """Refuse a newer schema. Give the result to `before_commit`."""
        if newer := tx.one(self._newer):
            raise newer_schema(newer[0])
        return tx.one(_ERASURES) if self._has_copy else None

    def before_commit(self, tx: Tx, erasures: Row | None) -> None:
        """The copy from before a migration goes before an erasure commits, so no crash can leave it."""
        if erasures and tx.one(_ERASURES) != erasures:
            try:
                remove_copies(self.path)
            except OSError as error:
                raise Unavailable(
                    f"{error.filename} holds what is being erased, and cannot be deleted: {error.strerror}."
                ) from None
            self._has_copy = False
