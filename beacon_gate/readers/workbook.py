"""The visible sheets of an xlsx file, each cell as the text that its owner sees."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from xml.parsers import expat
from zipfile import ZipFile

from beacon_gate.errors import BeaconGateError
from beacon_gate.readers.sheet_trimming import MOST_COLUMNS, trimmed
from beacon_gate.readers.table_limits import too_large, within_limits

UNPACKED_BYTES = 128 * 1024 * 1024
MOST_ELEMENTS = 5_000_000
"""Of XML. A cell is one, and its value another."""
ELEMENTS_AT_ONCE = 500_000
"""openpyxl lets go of each row and each shared string once it has read it, and holds all else."""
UNREADABLE = "\x00"
"""Stands for a date, whose typed text is lost, and for a formula's error."""


def is_workbook(content: bytes) -> bool:
    return content.startswith(b"PK\x03\x04")


def worksheets(path: Path, content: bytes) -> dict[str, Callable[[], Iterator[list[str]]]]:
    """For each sheet's name, a function that reads its rows."""
    from openpyxl import load_workbook

    with _reading(path):
        archive = ZipFile(io.BytesIO(content))
        if sum(member.file_size for member in archive.infolist()) > UNPACKED_BYTES:
            raise BeaconGateError(f"{path} unpacks to more than the limit of {UNPACKED_BYTES:,} bytes.")
        _count_elements(path, ZipFile(file := trimmed(archive)))
        book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
    return {
        sheet.title: partial(_rows, path, sheet)
        for sheet in book.worksheets
        if sheet.sheet_state == "visible"
    }


def _count_elements(path: Path, archive: ZipFile) -> None:
    total = held_from = 0

    def count(name: str, _: object) -> None:
        nonlocal total, held_from
        if (total := total + 1) > MOST_ELEMENTS:
            raise too_large(path, MOST_ELEMENTS, "cells and values")
        if name.endswith(("row", "si")):
            held_from = total
        elif total - held_from > ELEMENTS_AT_ONCE:
            raise too_large(path, ELEMENTS_AT_ONCE, "styles, links, or cells in one row")

    for member in archive.infolist():
        parser, held_from = expat.ParserCreate(), total
        parser.StartElementHandler = count
        with archive.open(member) as file, suppress(expat.ExpatError):  # It may be a picture.
            while chunk := file.read(1 << 20):
                parser.Parse(chunk)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles and extensions.
    try:
        yield
    except BeaconGateError:
        raise
    except Exception:  # For a damaged file, openpyxl passes on whatever its parsers raise.
        raise BeaconGateError(f"{path} is not a readable xlsx file. Save it as xlsx or CSV UTF-8.") from None


def _rows(path: Path, sheet: Any) -> Iterator[list[str]]:
    with _reading(path):
        sheet.reset_dimensions()  # Some programs write them wrong, which would cut the table short.
        yield from within_limits(path, (list(map(_shown, row[:MOST_COLUMNS])) for row in sheet.iter_rows()))


def _shown(cell: Any) -> str:
    match cell.value:
        case None:
            return ""
        case str(text):
            return UNREADABLE if cell.data_type == "e" else text
        case bool(truth):
            return str(truth).upper()
        case int(number) | float(number) if number % 1 == 0 and abs(number) < 1e15:
            padded = set(cell.number_format) == {"0"}
            return f"{int(number):0{len(cell.number_format) if padded else 1}}"
        case int(number) | float(number):
            return repr(float(number))
    return UNREADABLE
