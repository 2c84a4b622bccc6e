"""Cutting from a worksheet's XML the cells that are never read, on which openpyxl would spend as long."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from zipfile import ZipFile

from beacon_gate.readers.table_limits import SHEET_ROWS

MOST_COLUMNS = 200

_ROW_END = re.compile(rb"</(?:\w{1,32}:)?row>")
_CELL_START = re.compile(rb"<(?:\w{1,32}:)?c[\s/>]")


def trimmed(archive: ZipFile) -> io.BytesIO:
    """Each row loses its cells after the first 200, and then the empty ones at its end."""
    with ZipFile(packed := io.BytesIO(), "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            content = archive.read(name)
            copy.writestr(name, b"".join(_kept(content)) if b"sheetData" in content else content)
    return packed


def _kept(xml: bytes) -> Iterator[bytes]:
    start = kept_from = 0
    for row_end in islice(_ROW_END.finditer(xml), SHEET_ROWS):
        end = row_end.start()
        if xml.count(b"<", start, end) > MOST_COLUMNS:
            for unread in islice(_CELL_START.finditer(xml, start, end), MOST_COLUMNS, MOST_COLUMNS + 1):
                end = unread.start()
        # A cell that has a value has a closing tag.
        if empty := _CELL_START.search(xml, max(start, xml.rfind(b"</", start, end)), end):
            end = empty.start()
        if end < row_end.start():
            yield xml[kept_from:end]
            kept_from = row_end.start()
        start = row_end.end()
    yield xml[kept_from:]
