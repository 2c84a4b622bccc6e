"""Completion codes. A code is a hash of a seal, so it exists only once a run is sealed, and goes with it."""

import re
import unicodedata
from collections.abc import Sequence

from typing_extensions import TypedDict

from beacon_gate.protocol.encoding import sha256
from beacon_gate.protocol.instant import Instant
from beacon_gate.study.design import CODE_PLACEHOLDER
from beacon_gate.study.runs import Run
from beacon_gate.study.studies import Study

# The public log has each seal's plain SHA-256, so a code must be another hash.
_DOMAIN = b"BEACON-GATE-COMPLETION-v1\n"
_DIGITS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"  # Crockford's base 32
_LENGTH = 16
_LOOKALIKES = str.maketrans("OIL", "011")
_CODE = re.compile(f"BG([{_DIGITS}]{{{_LENGTH}}})")


class Completion(TypedDict):
    code: str
    return_url: str | None


def completion_of(study: Study, runs: Sequence[Run], now: Instant) -> Completion | None:
    """For a participant who has sealed a run and has none left to take.

    A return URL may hold a panel's own code, so nobody sees it any sooner.
    """
    design, seal = study.plan.design, next((run.seal for run in runs if run.seal), None)
    ended = sum(run.status(now) in ("sealed", "expired") for run in runs)
    if seal is None or (study.status == "open" and ended < design.runs_per_participant):
        return None
    code, url = code_of(seal), design.return_url
    return {"code": code, "return_url": url and url.replace(CODE_PLACEHOLDER, code)}


def code_of(seal: str) -> str:
    bits = int.from_bytes(sha256(_DOMAIN + seal.encode()))
    return _spelled("".join(_DIGITS[bits >> 5 * place & 31] for place in range(_LENGTH)))


def code_in(typed: str) -> str | None:
    """The code as the Gate spells it, whatever its case and spacing, and any words around it."""
    squeezed = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", typed))).upper()
    found = _CODE.search(squeezed.translate(_LOOKALIKES))
    return _spelled(found[1]) if found else None


def _spelled(digits: str) -> str:
    """The letters in front keep a spreadsheet from taking it for a number."""
    return "-".join(["BG", *(digits[at : at + 4] for at in range(0, _LENGTH, 4))])
