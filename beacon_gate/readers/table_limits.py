"""How large a table may be, counting its empty rows and cells, which cost as much to read as others."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from beacon_gate.errors import BeaconGateError

SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
"""These two are Excel's own, since it may save a table with empty cells out to the sheet's edge."""
MOST_CELLS = 20_000_000


def within_limits(path: Path, rows: Iterable[list[str]]) -> Iterator[list[str]]:
    """A row that has only empty cells is given with none."""
    total = 0
    for row, cells in enumerate(rows, start=1):
        if row > SHEET_ROWS:
            raise too_large(path, SHEET_ROWS, "rows")
        if len(cells) > SHEET_COLUMNS:
            raise too_large(path, SHEET_COLUMNS, "columns")
        if (total := total + len(cells)) > MOST_CELLS:
            raise too_large(path, MOST_CELLS, "cells")
        yield cells if any(cells) else []


def too_large(path: Path, most: int, things: str) -> BeaconGateError:
    return BeaconGateError(
        f"{path} has more than the limit of {most:,} {things}, counting empty ones. "
        "Copy the table alone into a new file."
    )
