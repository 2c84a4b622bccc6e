"""Taking secrets out of what agents report, before it is stored. It errs towards taking too much."""

import math
import re
from functools import lru_cache
from typing import Any

from beacon_gate.protocol.doubles import JSON_LEVELS

REDACTED = "[redacted]"

# `token` is a secret and `tokens` a count, so a name must end in one of these or have it as a whole word.
_SENSITIVE = (
    r"passw(?:or)?ds?|passphrase|secrets?|token|credentials?|authorization|cookies?|jwt"
    r"|(?:api|access|private|secret|signing|encryption)[ _-]?keys?|card[ _-]?number|credit[ _-]?card"
)
_SENSITIVE_NAME = re.compile(
    rf"(?:{_SENSITIVE})(?![a-z])(?![ _.-]?(?:count|usage|limit|type))|\b(?:auth|pwd|pin|otp|ssn|cv[vc])\b"
)
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|_")

# Each pattern begins with one of its cues, so text without a cue is passed over at the speed of `in`.
# Possessive and bounded repeats keep the time in proportion to the text.
_SHAPES = (
    (
        ("private key",),
        r"()-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z -]{5,11}[\w\s+/=\\:,]*+(?:-----END [A-Z ]{0,40}-----)?",
    ),
    (
        ("bearer ", "basic "),
        r"(\b(?:[Bb]earer|BEARER|Basic) ++)(?=[A-Za-z]{0,64}?(?:[^A-Za-z\s]\S|[a-z][A-Z]))[\w.~+/=-]{8,}+",
    ),
    (("sk-", "sk_", "rk_", "hf_", "npm_", "glpat-"), r"()\b(?:sk[-_]|rk_|hf_|npm_|glpat-)[\w-]{16,}+"),
    (("gh", "github_pat_"), r"()\b(?:gh[pousr]_|github_pat_)\w{20,}+"),
    (("bgi_", "bgs_", "bgk_", "bgr_", "gk_"), r"()(?:bg[iskr]|\bgk)_[\w-]{16,}+"),
    (("xox", "akia", "asia", "aiza"), r"()\b(?:xox[a-z]-[\w-]{10,}+|A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{30,}+)"),
    (("eyj",), r"()(?<![\w-])eyJ[\w-]{6,}+\.[\w-]++\.[\w-]*+"),
    (("://",), r"(://[^\s/:@]{0,200}+:)[^\s/@]{1,500}+(?=@)"),
    (
        (
            "passw",
            "passphrase",
            "secret",
            "token",
            "credential",
            "authorization",
            "cookie",
            "jwt",
            "key",
            "card",
        ),
        rf"""(?i)((?:{_SENSITIVE})\\?["']?[ ]?[:=][ ]?\\?["']?)"""
        r"""(?!\[redacted|bearer |basic )(?:(?<=")[^"\\]++|[^\s"'\\&,;]++)""",
    ),
)
_PATTERNS = tuple((cues, re.compile(pattern)) for cues, pattern in _SHAPES)


def redacted(value: Any, levels_left: int = JSON_LEVELS) -> Any:
    """Raise ValueError for what JSON cannot hold, or for nesting past the limit."""
    if isinstance(value, str):
        return redacted_text(value)
    if isinstance(value, dict | list):
        if not levels_left:
            raise ValueError(f"It is nested deeper than {JSON_LEVELS} levels")
        if isinstance(value, list):
            return [redacted(each, levels_left - 1) for each in value]
        members = {}
        for name, each in value.items():
            shown, is_sensitive = _name(name) if len(name) <= 64 else _name.__wrapped__(name)
            members[shown] = REDACTED if is_sensitive else redacted(each, levels_left - 1)
        return members
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("A number is not finite")
    return value


def redacted_text(text: str) -> str:
    if len(text) < 8:
        return text
    lowered = text.lower()
    for cues, pattern in _PATTERNS:
        for cue in cues:
            if cue in lowered:
                text = pattern.sub(rf"\1{REDACTED}", text)
                break
    return text


@lru_cache(maxsize=4096)
def _name(name: str) -> tuple[str, bool]:
    """A member's name as it is kept, and whether its value is a secret."""
    return redacted_text(name), bool(_SENSITIVE_NAME.search(_WORD_BREAK.sub(" ", name).lower()))
