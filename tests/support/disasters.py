"""A Gate that is lost, and restored from its backup and its journal."""

from beacon_gate.ops.backup.envelope import BackupKey
from beacon_gate.ops.backup.restore import restore_backup
from tests.support.studies import Researcher


class Disaster:
    def __init__(self, settings_for, folder):
        BackupKey.generate(key := folder / "backup.key")
        self.backup, self.journal = folder / "backup", folder / "journal"
        self.settings = lambda database="sqlite": settings_for(
            database, public_url="https://gate.example", backup_key_file=key
        )

    def restore(self, old, database="sqlite", order=list):
        """The new store's settings, and what the restore found."""
        lines = (old.settings.data_dir / "erasures.jsonl").read_text().splitlines(keepends=True)
        self.journal.write_text("".join(order(lines)))
        restored = restore_backup(settings := self.settings(database), self.backup, self.journal)
        assert restored.findings.faults == []
        return settings, restored


def at(gate, study):
    return Researcher(gate).existing(study.id)
