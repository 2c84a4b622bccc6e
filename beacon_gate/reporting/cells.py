"""Text for a spreadsheet's cell."""

import re

# A spreadsheet may trim a cell before it looks for a formula, and may read full-width signs as plain ones.
_FORMULA = re.compile(r"[\s\x00-\x1f\u200b\ufeff]*[=+\-@\t\r\uff1d\uff0b\uff0d\uff20]")


def inert(text: str) -> str:
    """`text`, after an apostrophe if it could run as a formula. Numbers are not text, and need no guard."""
    return f"'{text}" if _FORMULA.match(text) else text
