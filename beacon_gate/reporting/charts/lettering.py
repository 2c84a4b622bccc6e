"""Fitting text into a space without knowing the reader's font. Widths are those of a wide one."""

import unicodedata
from bisect import bisect_right
from itertools import accumulate

from beacon_gate.reporting.wording import plain

_EMS = {
    **dict.fromkeys(map(chr, range(0x21, 0x7F)), 0.84),
    **dict.fromkeys("abcdeghknopqsuvxyz0123456789_", 0.64),
    **dict.fromkeys("frt()-", 0.42),
    **dict.fromkeys(" ijlI.,:;'/", 0.34),
    **dict.fromkeys("mwMW%@…", 1.0),
}
_OTHER_EMS = 1.15
_BOLDER = 1.17


def wrap(text: str, width: float, size: float, *, most: int = 99, bold: bool = False) -> list[str]:
    """Text that needs more than `most` lines loses its middle, because names often differ at the end."""
    room = width / size / (_BOLDER if bold else 1)
    lines: list[str] = []
    rest = plain(text).strip()
    while (fitting := _fitting(rest, room)) < len(rest):
        if len(lines) == most - 1:
            half = (room - _EMS["…"]) / 2
            return [*lines, f"{rest[: _fitting(rest, half)]}…{rest[-_fitting(rest[::-1], half) :]}"]
        gap = max(rest.rfind(mark, fitting // 2, fitting) for mark in " -_")
        end = gap + 1 if gap > 0 else fitting
        lines.append(rest[:end].rstrip())
        rest = rest[end:].lstrip()
    return [*lines, rest]


def _fitting(text: str, ems: float) -> int:
    """How many characters fit, and at least one."""
    widths = (_EMS.get(unicodedata.normalize("NFD", each)[0], _OTHER_EMS) for each in text)
    return max(1, bisect_right(list(accumulate(widths)), ems))
