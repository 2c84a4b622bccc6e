"""TOML within limits. The parser has none, and its memory grows with the square of a key's parts."""

import re
import tomllib
from collections.abc import Callable
from typing import Any

KEY_PARTS = 16
MOST_PARTS = 1_000_000
"""Of keys, values, lists and tables, as the marks between them count them."""

_TEXT_OR_COMMENT = re.compile(
    r'''"""(?:[^"\\]++|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]++|\\.)*+"?'''
    r"""|'''(?:[^']++|'(?!''))*+'{0,5}|'[^'\n]*+'?|\#[^\n]*+""",
    re.DOTALL,
)
_LONG_KEY = re.compile(rf"\.(?:[\w \t-]++\.){{{KEY_PARTS - 1}}}")


def parse_toml(text: str, decimals: Callable[[str], Any]) -> dict[str, Any]:
    """Raise ValueError, saying what is wrong. `decimals` is what a decimal is made into."""
    bare, texts = _TEXT_OR_COMMENT.subn("_", text, count=MOST_PARTS + 1)
    if max(texts, bare.count("\n"), sum(map(bare.count, "[{,=."))) > MOST_PARTS:
        raise ValueError(f"it has more than the limit of {MOST_PARTS:,} keys, values or lines")
    if _LONG_KEY.search(bare):
        raise ValueError(f"a key has more than the limit of {KEY_PARTS} dotted parts")
    try:
        return tomllib.loads(text, parse_float=decimals)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except ArithmeticError:
        raise ValueError("a number is too large") from None
