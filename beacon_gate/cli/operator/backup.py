"""`beacon-gate backup`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from beacon_gate.cli import options
from beacon_gate.cli.operator.restore_text import account_of, erasure_date, planned_days, shown_time
from beacon_gate.cli.output import print_table, printable, remark, working
from beacon_gate.errors import BeaconGateError
from beacon_gate.protocol.limits import DAY

app = options.group(
    "backup", "Make, check, prune and restore encrypted backups. BEACON_GATE_BACKUP_KEY_FILE names their key."
)

File = Annotated[Path, typer.Argument(metavar="FILE", help="A backup.")]
NewFile = Annotated[Path, typer.Option("--out", metavar="FILE", help="A new file.")]


@app.command()
def keygen(out: NewFile) -> None:
    """Make a backup key."""
    from beacon_gate.ops.backup.envelope import BackupKey

    _require_new(out)
    BackupKey.generate(out)
    print(
        printable(
            f"Set BEACON_GATE_BACKUP_KEY_FILE={out.absolute()}, and keep a copy apart from the backups."
        )
    )


@app.command()
def create(out: NewFile) -> None:
    """Back up the store, beside a running server."""
    from beacon_gate.ops.backup.dump import create_backup
    from beacon_gate.settings import load_settings

    _require_new(out)
    with working("Backing up"):
        rows = create_backup(load_settings(), out)
    print(printable(f"{out} holds {rows:,} rows. Copy erasures.jsonl off this machine too, and often."))


@app.command()
def verify(file: File) -> None:
    """Check a backup, by running `db check` on a scratch copy.

    Exits 0 if it is sound, 1 if it is not or the key does not open it, and 2 if it could not be checked.
    """
    from beacon_gate.ops.backup.dump import unpacked
    from beacon_gate.ops.backup.envelope import BackupKey, BadBackup
    from beacon_gate.ops.check import check_store
    from beacon_gate.settings import load_settings

    try:
        with working("Checking"), unpacked(file, BackupKey(load_settings())) as backup:
            findings = backup.store.read_blocking(lambda tx: check_store(tx, backup.secrets))
    except BadBackup as error:
        print(printable(f"NOT USABLE: {error}"))
        raise typer.Exit(1) from None
    if findings.faults:
        print(printable(f"DAMAGED:{findings}"))
        raise typer.Exit(1)
    print(f"Sound, as of {shown_time(backup.created_at)}: {findings.counts}.")
    if backup.secrets is None:
        remark("It has no secrets key. A restore needs the BEACON_GATE_SECRETS_KEY of that time.")


@app.command()
def restore(
    file: File,
    journal: Annotated[Path | None, typer.Option(metavar="FILE", help="The latest erasures.jsonl.")] = None,
    without_journal: Annotated[
        bool, typer.Option("--without-journal", help="Restore even those who withdrew after the backup.")
    ] = False,
) -> None:
    """Restore a backup into an empty store, and say what to reissue."""
    from beacon_gate.cli.operator.witness_notices import after_new_origin
    from beacon_gate.ops.backup.restore import restore_backup
    from beacon_gate.settings import load_settings

    if bool(journal) == without_journal:
        raise BeaconGateError(
            "Give --journal with the latest erasures.jsonl from a node's data folder, so that nobody who was "
            "deleted comes back. Only if every copy is lost, give --without-journal instead."
        )
    with working("Restoring"):
        restored = restore_backup(settings := load_settings(), file, journal)
    print(
        printable("\n".join([*account_of(restored, had_journal=bool(journal)), *after_new_origin(settings)]))
    )
    if restored.findings.faults:
        print(printable(f"DAMAGED, as the store was when it was backed up:{restored.findings}"))
        raise typer.Exit(1)


@app.command()
def retention(
    study: Annotated[
        str | None, typer.Option("--study", metavar="ID", help="With --days: the study.")
    ] = None,
    days: Annotated[
        int | None,
        typer.Option(min=0, max=36_500, metavar="N", help="Erase its participants N days after its close."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Go on even if that day has passed.")] = False,
) -> None:
    """List when each closed study is erased, or set a period that a restore left unconfirmed."""
    from beacon_gate.cli.operator.database import opened_store
    from beacon_gate.ledger.journal import Journal
    from beacon_gate.ops.gate import system_clock
    from beacon_gate.study.retention import confirm_retention, retention_after, retentions

    if (study is None) != (days is None):
        raise BeaconGateError("Give both --study and --days, or neither to list the closed studies.")
    with opened_store() as (settings, store):
        if study is not None and days is not None:
            asked, now = store.read_blocking(lambda tx: retention_after(tx, study, days)), system_clock()
            if (asked.erase_at or 0) <= now.seconds and not yes:
                raise BeaconGateError(
                    f"That period ended at {erasure_date(asked)}, so a running server would erase every "
                    f"participant of {study} within a minute. Export what you need, and then give --yes."
                )
            store.write_blocking(
                lambda tx: confirm_retention(tx, study, days, Journal(settings.data_dir), now)
            )
        closed = store.read_blocking(retentions)
    print_table(
        ("study_id", "closed", "plan's days", "erased"),
        (
            (
                each.study_id,
                shown_time(each.closed_at) if each.closed_at else "unknown",
                planned_days(each),
                erasure_date(each),
            )
            for each in closed
            if study in (None, each.study_id)
        ),
    )


@app.command()
def prune(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the backups are.")],
    older_than: Annotated[int, typer.Option(min=0, metavar="DAYS", help="Delete those made longer ago.")],
    keep: Annotated[int, typer.Option(min=0, metavar="N", help="But never the newest N that are whole.")] = 1,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say which.")] = False,
) -> None:
    """Delete old backups. Any file that the backup key does not open is left alone."""
    from beacon_gate.ops.backup.envelope import BackupKey
    from beacon_gate.ops.backup.pruning import plan_pruning
    from beacon_gate.settings import load_settings

    made_before = int(time.time()) - older_than * DAY + 1
    expired, kept, unknown = plan_pruning(
        folder, BackupKey(load_settings()), made_before=made_before, keep=keep
    )
    for path in expired:
        if not dry_run:
            path.unlink()
        print(printable(f"{'Would delete' if dry_run else 'Deleted'} {path}"))
    print(f"Backups kept: {len(kept):,}. Other files, left alone: {len(unknown):,}.")


def _require_new(path: Path) -> None:
    from beacon_gate.files import require_folder_of

    require_folder_of(path)
    if path.exists():
        raise BeaconGateError(f"{path} exists, and is never overwritten. Choose another --out.")
