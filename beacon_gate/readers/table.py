"""A table as people save it: CSV with any common separator, or xlsx, with its header wherever it is."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from beacon_gate.errors import BeaconGateError, listed
from beacon_gate.files import read_bounded, read_text
from beacon_gate.readers.workbook import UNREADABLE, is_workbook, worksheets
from beacon_gate.reporting.cells import unguarded

FILE_BYTES = 32 * 1024 * 1024

_HEADER_WITHIN = 50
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


class _Header(NamedTuple):
    row: int
    cells: Cells


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str],
    *,
    most_rows: int,
    incidental: Sequence[str] = (),
) -> Table:
    """A near miss of an `optional` name is refused. Little hangs on an `incidental` one, so that is not."""
    header, rows = _find_table(path, required)
    names = list(map(_plain, header.cells))
    columns = _known_columns(
        path, header, [*required, *optional, *(each for each in incidental if _plain(each) in names)]
    )
    records: list[Record] = []
    faults = []
    for row, cells in enumerate(rows, start=1):
        if row <= header.row or not any(cell.strip() for cell in cells) or cells == header.cells:
            continue
        if len(records) >= most_rows:
            raise _too_long(path, most_rows)
        known = {name: text for name, at in columns.items() if at < len(cells) and (text := _text(cells[at]))}
        if any(cell.strip() for cell in cells[len(header.cells) :]):
            faults.append(
                f"row {row}: It has more cells than the header. Name them, or put the text in quotes."
            )
        faults += [
            f"row {row}: The {name} is a date or an error. Format the column as text, and type it again."
            for name, text in known.items()
            if text == UNREADABLE
        ]
        records.append(Record(row, known))
    if faults:
        raise BeaconGateError(listed(f"{path} was not read.", faults))
    if not records:
        raise BeaconGateError(f"{path} has a header, in row {header.row}, but no rows below it.")
    ignored = [
        cell.strip() for at, cell in enumerate(header.cells) if cell.strip() and at not in columns.values()
    ]
    return Table(records, ignored)


def read_list(path: Path, *, most_rows: int) -> dict[int, str]:
    """One column with no header, by row. Nothing, if the file has several columns or sheets."""
    content = read_bounded(path, FILE_BYTES)
    if is_workbook(content):
        sheets = [rows for rows in worksheets(path, content).values() if any(map(any, rows()))]
        lines: Iterable[Cells] = sheets[0]() if len(sheets) == 1 else ()
    else:
        text = read_text(path, FILE_BYTES)
        lines = _csv_rows(path, text, max(_SEPARATORS, key=text.count))
    entries: dict[int, str] = {}
    for row, cells in enumerate(lines, start=1):
        match [cell for cell in map(_text, cells) if cell]:
            case [_] if len(entries) >= most_rows:
                raise _too_long(path, most_rows)
            case [entry]:
                entries[row] = entry
            case [_, *_]:
                return {}
    return entries


def _too_long(path: Path, most_rows: int) -> BeaconGateError:
    return BeaconGateError(f"{path} has more than the limit of {most_rows:,} rows. Split it.")


def _find_table(path: Path, required: Sequence[str]) -> tuple[_Header, Iterable[Cells]]:
    content = read_bounded(path, FILE_BYTES)
    if is_workbook(content):
        sheets = {name: _header(rows(), required) for name, rows in worksheets(path, content).items()}
        found = {name: header for name, header in sheets.items() if header}
        if len(found) > 1:
            raise BeaconGateError(f"{path} has such a table on several sheets: {', '.join(found)}. Keep one.")
        for name, sheet_header in found.items():
            return sheet_header, worksheets(path, content)[name]()
    else:
        text = read_text(path, FILE_BYTES)
        headers = {}
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                if header := _header(_csv_reader(text, separator, strict=False), required):
                    headers[separator] = header
        if headers:
            separator = max(headers, key=lambda each: len(headers[each].cells))
            return headers[separator], _csv_rows(path, text, separator)
    raise NoHeader(
        f"{path} has no header: none of its first {_HEADER_WITHIN} rows names the "
        f"{'columns' if required[1:] else 'column'} {', '.join(required)}. "
        "Add one, and save as CSV UTF-8 or xlsx."
    )


def _csv_reader(text: str, separator: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict
    )


def _csv_rows(path: Path, text: str, separator: str) -> Iterator[Cells]:
    row = 0
    try:
        for row, cells in enumerate(_csv_reader(text, separator, strict=True), start=1):  # noqa: B007
            yield cells
    except csv.Error as error:
        raise BeaconGateError(f"{path}, row {row + 1}: {error}. Is a quotation mark unpaired?") from None


def _header(rows: Iterable[Cells], required: Sequence[str]) -> _Header | None:
    for row, cells in enumerate(islice(rows, _HEADER_WITHIN), start=1):
        if set(map(_plain, required)) <= set(map(_plain, cells)):
            return _Header(row, cells)
    return None


def _known_columns(path: Path, header: _Header, known: Sequence[str]) -> dict[str, int]:
    names, columns = [_plain(cell) for cell in header.cells], {}
    for name in known:
        if names.count(_plain(name)) > 1:
            raise BeaconGateError(f"{path}, row {header.row}: Two columns are named {name}. Keep one.")
        if _plain(name) in names:
            columns[name] = names.index(_plain(name))
        elif close := get_close_matches(_plain(name), names, n=1, cutoff=0.85):
            typed = header.cells[names.index(close[0])].strip()
            raise BeaconGateError(
                f"{path}, row {header.row}: Is {typed} the column {name}? Name it so, or otherwise."
            )
    return columns


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _text(cell: str) -> str:
    """Without the guard that the Gate's own files put before a would-be formula."""
    text = cell.strip()
    if wrapped := _TEXT_FORMULA.fullmatch(text):
        return wrapped[1]
    return unguarded(text)
