"""Expiring old backups. Each holds people who may have withdrawn since."""

from pathlib import Path
from typing import NamedTuple

from beacon_gate.errors import BeaconGateError
from beacon_gate.ops.backup.dump import read_header
from beacon_gate.ops.backup.envelope import BackupKey, BadBackup


class Pruning(NamedTuple):
    """`unknown` files are not backups under this key."""

    expired: list[Path]
    kept: list[Path]
    unknown: list[Path]


def plan_pruning(folder: Path, key: BackupKey, *, made_before: int, keep: int) -> Pruning:
    """A backup's age is the one inside it. The newest `keep` that are whole stay, however old."""
    made_at, unknown = {}, []
    for path in sorted(each for each in folder.iterdir() if each.is_file() and not each.is_symlink()):
        try:
            made_at[path] = read_header(path, key)["created_at"]
        except BeaconGateError:
            unknown.append(path)
    spared: list[Path] = []
    for path in sorted(made_at, key=lambda each: (made_at[each], each), reverse=True):
        if len(spared) < keep and is_whole(path, key):
            spared.append(path)
    expired = [path for path in made_at if made_at[path] < made_before and path not in spared]
    return Pruning(expired, [path for path in made_at if path not in expired], unknown)


def is_whole(path: Path, key: BackupKey) -> bool:
    try:
        with key.decrypting(path) as plain:
            while plain.read(1 << 20):
                pass
    except BadBackup:
        return False
    return True
