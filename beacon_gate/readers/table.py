"""A table as people save it: CSV with any common separator, or xlsx, with its header wherever it is."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from beacon_gate.errors import BeaconGateError, listed
from beacon_gate.files import read_bounded, read_text
from beacon_gate.readers.faults import RowFault, named_once
from beacon_gate.readers.table_limits import SHEET_COLUMNS, too_large, within_limits
from beacon_gate.readers.workbook import UNREADABLE, is_workbook, worksheets
from beacon_gate.reporting.cells import unguarded


class NearMiss(BeaconGateError):
    """The file lacks the column `name`, and has one that is `typed` nearly so."""

    def __init__(self, where: str, typed: str, name: str) -> None:
        self.question, self.typed, self.name = f"{where}: Is {typed} the column {name}?", typed, name
        super().__init__(f"{self.question} Name it so, or otherwise.")


def known_columns(where: str, header: Sequence[str], known: Sequence[str]) -> dict[str, int]:
    """The place of each that is there."""
    names, columns = list(map(plain, header)), {}
    unknown = set(names).difference(map(plain, known))
    for name in known:
        if names.count(plain(name)) > 1:
            raise BeaconGateError(f"{where}: Two columns are named {name}. Keep one.")
        if plain(name) in names:
            columns[name] = names.index(plain(name))
        elif close := get_close_matches(plain(name), unknown, n=1, cutoff=0.85):
            raise NearMiss(where, header[names.index(close[0])].strip(), name)
    return columns


def plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold())) or name.strip()


FILE_BYTES = 32 * 1024 * 1024

_HEADER_WITHIN = 50
_LONGEST_CELL = 4 * 1024 * 1024
_LONGEST_NAME = 1000
_SEPARATORS_IN_A_LINE = 1_000_000
_SEPARATORS = ",;\t|"
_TEXT_FORMULA = re.compile(r'="([^"]*)"')  # How some programs keep a leading zero.

Cells = Sequence[str]


class NoHeader(BeaconGateError):
    """No row names the required columns."""


class Record(NamedTuple):
    """`row` is as a spreadsheet numbers it. `cells` has those of the known columns that are not empty."""

    row: int
    cells: dict[str, str]


class Table(NamedTuple):
    records: list[Record]
    ignored_columns: list[str]


class Grid(NamedTuple):
    """A table's header, and the `rows` of its whole file or sheet. A sheet's `separator` is empty."""

    header_row: int
    header: Cells
    rows: Callable[[], Iterable[Cells]]
    separator: str


def read_table(path: Path, required: Sequence[str], optional: Sequence[str], *, most_rows: int) -> Table:
    """A near miss of an `optional` name is refused."""
    return read_records(path, find_table(path, required), [*required, *optional], most_rows=most_rows)


def find_table(path: Path, *headers: Sequence[str], most_bytes: int = FILE_BYTES) -> Grid:
    """Under the first of `headers` whose names are all in one row. With no names, under its likeliest row."""
    content = _content(path, most_bytes)
    if is_workbook(content):
        sheets = worksheets(path, content)
        for names in headers:
            found = {
                title: Grid(*header, rows, "")
                for title, rows in sheets.items()
                if (header := _header(rows(), names))
            }
            if len(found) > 1 and names:
                raise BeaconGateError(
                    f"{path} has such a table on several sheets: {', '.join(found)}. Keep one."
                )
            if found:
                return max(found.values(), key=_width)
    else:
        content = read_text(path, most_bytes).encode()
        for names in headers:
            grids = []
            for separator in _SEPARATORS:
                with suppress(csv.Error):
                    if header := _header(_csv_reader(path, content, separator, strict=False), names):
                        grids.append(Grid(*header, partial(_csv_rows, path, content, separator), separator))
            if grids and names:
                return max(grids, key=lambda grid: len(grid.header))
            if grids:
                return min(grids, key=lambda grid: (_width(grid) < 2, grid.header_row, -_width(grid)))
    required = min(filter(None, headers), key=len)
    raise NoHeader(
        f"{path} has no header: none of its first {_HEADER_WITHIN} rows names the "
        f"{'columns' if required[1:] else 'column'} {', '.join(required)}. "
        "Add one, and save as CSV UTF-8 or xlsx."
    )


def read_records(path: Path, grid: Grid, known: Sequence[str], *, most_rows: int) -> Table:
    header = grid.header
    columns = known_columns(f"{path}, row {grid.header_row}", header, known)
    records: list[Record] = []
    faults = []
    for row, cells in enumerate(grid.rows(), start=1):
        if row <= grid.header_row or not any(map(str.strip, cells)) or cells == header:
            continue
        if len(records) >= most_rows:
            raise too_long(path, most_rows)
        filled = {
            name: text for name, at in columns.items() if at < len(cells) and (text := _text(cells[at]))
        }
        if any(cell.strip() for cell in cells[len(header) :]):
            faults.append(
                RowFault(row, "It has more cells than the header. Name them, or put the text in quotes")
            )
        faults += [
            RowFault(row, f"The {name} is a date or an error. Format the column as text, and type it again")
            for name, text in filled.items()
            if text == UNREADABLE
        ]
        records.append(Record(row, filled))
    if faults:
        raise BeaconGateError(listed(f"{path} was not read.", named_once(faults)))
    if not records:
        raise BeaconGateError(f"{path} has a header, in row {grid.header_row}, but no rows below it.")
    ignored = [cell.strip() for at, cell in enumerate(header) if cell.strip() and at not in columns.values()]
    return Table(records, ignored)


def read_list(path: Path, *, most_rows: int) -> dict[int, str]:
    """One column with no header, by row. Nothing, if the file has several columns or sheets."""
    content = _content(path, FILE_BYTES)
    if is_workbook(content):
        sheets = [rows for rows in worksheets(path, content).values() if any(map(any, rows()))]
        lines: Iterable[Cells] = sheets[0]() if len(sheets) == 1 else ()
    else:
        text = read_text(path, FILE_BYTES)
        lines = _csv_rows(path, text.encode(), max(_SEPARATORS, key=text.count))
    entries: dict[int, str] = {}
    for row, cells in enumerate(lines, start=1):
        match [cell for cell in map(_text, cells) if cell]:
            case [_] if len(entries) >= most_rows:
                raise too_long(path, most_rows)
            case [entry]:
                entries[row] = entry
            case [_, *_]:
                return {}
    return entries


def too_long(path: Path, most: int, unit: str = "row") -> BeaconGateError:
    return BeaconGateError(f"{path} has more than the limit of {most:,} {unit}s. Split it.")


def _content(path: Path, most_bytes: int) -> bytes:
    if path.is_fifo() or path.is_char_device():
        raise BeaconGateError(f"{path} is a pipe or a device, and a table is read twice. Save it as a file.")
    return read_bounded(path, most_bytes)


def _csv_reader(path: Path, content: bytes, separator: str, *, strict: bool) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))

    def lines() -> Iterator[str]:
        """The library makes a whole row at once. Some of a line's separators may be within quotes."""
        for line in io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline=""):
            if len(line) > _SEPARATORS_IN_A_LINE and line.count(separator) > _SEPARATORS_IN_A_LINE:
                raise too_large(path, SHEET_COLUMNS, "columns")
            yield line

    return csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=strict)


def _csv_rows(path: Path, content: bytes, separator: str) -> Iterator[Cells]:
    row = 0
    try:
        for cells in within_limits(path, _csv_reader(path, content, separator, strict=True)):
            row += 1
            yield cells
    except csv.Error as error:
        raise BeaconGateError(f"{path}, row {row + 1}: {error}. Is a quotation mark unpaired?") from None


def _header(rows: Iterable[Cells], names: Sequence[str]) -> tuple[int, Cells] | None:
    first = enumerate(islice(rows, _HEADER_WITHIN), start=1)
    if not names:
        filled = [(row, cells) for row, cells in first if any(cells)]
        return max(filled, key=lambda each: sum(map(bool, each[1])) > 1, default=None)
    wanted = set(map(plain, names))
    return next(((row, cells) for row, cells in first if wanted <= _names_in(cells)), None)


def _names_in(cells: Cells) -> set[str]:
    return {plain(cell) for cell in set(cells[:SHEET_COLUMNS]) if len(cell) <= _LONGEST_NAME}


def _width(grid: Grid) -> int:
    return sum(map(bool, grid.header))


def _text(cell: str) -> str:
    """Without the guard that the Gate's own files put before a would-be formula."""
    text = cell.strip()
    if wrapped := _TEXT_FORMULA.fullmatch(text):
        return wrapped[1]
    return unguarded(text)
