"""Text as a run of words, so that case, punctuation and layout do not hide a match."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

# Kana and Han are written without spaces, so each character counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")


class Word(NamedTuple):
    folded: str
    start: int
    end: int


def split(text: str) -> list[Word]:
    return [Word(_fold(each[0]), *each.span()) for each in _WORD.finditer(text)]


def folded(text: str) -> list[str]:
    return [word.folded for word in split(text)]


def runs(words: Sequence[str], length: int) -> list[tuple[str, ...]]:
    """Every `length` words in a row, by where they begin."""
    return [tuple(words[at : at + length]) for at in range(len(words) - length + 1)]


def find(sought: str, text: str) -> str | None:
    """The part of `text` that has the words of `sought`, as `text` spells it."""
    wanted, words = folded(sought), split(text)
    line = f" {' '.join(word.folded for word in words)} "
    if not wanted or (at := line.find(f" {' '.join(wanted)} ")) < 0:
        return None
    first = line.count(" ", 0, at)
    return text[words[first].start : words[first + len(wanted) - 1].end]


def _fold(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold().replace(" ", "")  # Some ligatures hold spaces.
