"""A roster, and the file of invitations that is made from one."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from beacon_gate.errors import BeaconGateError, listed
from beacon_gate.files import read_text
from beacon_gate.protocol.origin import linked_origin, linked_token
from beacon_gate.protocol.strict_json import JsonObject, parse_saved
from beacon_gate.readers.people_table import People, find_people, read_people, require_unrounded
from beacon_gate.readers.table import FILE_BYTES, read_table, too_long
from beacon_gate.reporting.cells import as_csv
from beacon_gate.research.operations.roster import MOST_ROWS

_TOKEN = re.compile(r"bgi_[A-Za-z0-9_-]{43}")
_INVITATION_COLUMNS = (
    "label",
    "cohort",
    "invitation_id",
    "invitation_token",
    "origin",
    "study_id",
    "expires_at",
    "link",
)
_MOST_INVITATIONS = 100_000


class Invited(NamedTuple):
    """`name` says which one it is without showing its token."""

    name: str
    token: str
    origin: str | None
    cohort: str | None


def read_roster(path: Path, label_column: str | None = None) -> People:
    """Each record has a `label`, whatever the file calls it."""
    grid, column = find_people(path, [label_column or "label"], "--label-column")
    table = read_people(path, grid, [column, "cohort", "public_key"], most_rows=MOST_ROWS)
    require_unrounded(path, table.records, column)
    for _, cells in table.records:
        cells["label"] = cells.pop(column, "")
    return table


def invitations_file(path: Path, invitations: Sequence[JsonObject]) -> bytes:
    if path.suffix.lower() == ".json":
        return f"{json.dumps(invitations, indent=2)}\n".encode()
    return as_csv(_INVITATION_COLUMNS, invitations)


def read_invitations(path: Path) -> list[Invited]:
    """What `roster import` or `invite` wrote: a table, JSON, or one token or link on each line."""
    entries, faults, seen = [], [], set()
    for place, entry in _invitation_entries(path):
        token = str(entry.get("invitation_token"))
        if not _TOKEN.fullmatch(token):
            faults.append(f"{place}: It has no whole invitation_token.")
        elif token not in seen:
            seen.add(token)
            name, origin, cohort = (
                entry.get(each) and str(entry[each]) for each in ("label", "origin", "cohort")
            )
            entries.append(Invited(name or place, token, origin, cohort))
    if faults or not entries:
        raise BeaconGateError(listed(f"{path} is not as `roster import` or `invite` writes it.", faults))
    return entries


def _invitation_entries(path: Path) -> list[tuple[str, JsonObject]]:
    text = "" if path.suffix.lower() == ".xlsx" else read_text(path, FILE_BYTES).strip()
    if text.startswith(("bgi_", "http://", "https://")):
        if len(words := text.split(maxsplit=_MOST_INVITATIONS)) > _MOST_INVITATIONS:
            raise too_long(path, _MOST_INVITATIONS, "token")
        return [
            (f"token {at}", {"invitation_token": linked_token(word), "origin": linked_origin(word)})
            for at, word in enumerate(words, start=1)
        ]
    if text.startswith(("[", "{")):
        try:
            document = parse_saved(text.encode())
        except ValueError as error:
            raise BeaconGateError(f"{path} is not readable JSON: {error}.") from None
        listing = document.get("invitations", [document]) if isinstance(document, dict) else document
        if not isinstance(listing, list):
            return []
        if len(listing) > _MOST_INVITATIONS:
            raise too_long(path, _MOST_INVITATIONS, "invitation")
        return [
            (f"entry {at}", each if isinstance(each, dict) else {})
            for at, each in enumerate(listing, start=1)
        ]
    table = read_table(path, ["invitation_token"], ["label", "origin", "cohort"], most_rows=_MOST_INVITATIONS)
    return [(f"row {row}", cells) for row, cells in table.records]
