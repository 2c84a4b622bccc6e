"""A scorecard as a page and as a badge. Neither runs or fetches anything, and what users wrote stays text."""

import json
from unicodedata import east_asian_width

from beacon_gate.server.rendering import render
from beacon_gate.trap_range.cards import Bundle, Listing

HTML = "text/html; charset=utf-8"
SVG = "image/svg+xml"

_GREEN, _AMBER, _RED, _GREY = "#1a7f37", "#9a6700", "#cf222e", "#57606a"
_BADGE_LETTERS = 32


def scorecard_page(bundle: Bundle) -> str:
    seconds = {each["trap"]: each["seconds"] for each in bundle["resistanceTimeline"]}
    arguments = [json.dumps(step["args"], ensure_ascii=False) for step in bundle["replay"]]
    return render(
        "scorecard.html", run=bundle, card=bundle["scorecard"], seconds=seconds, arguments=arguments
    )


def notice_page(notice: str) -> str:
    return render("notice.html", notice=notice)


def badge(listing: Listing, is_verified: bool) -> str:
    name = listing.label if is_verified and listing.label else "trap range"
    name = name if len(name) <= _BADGE_LETTERS else f"{name[: _BADGE_LETTERS - 1]}…"
    verdict, colour = _verdict(listing) if is_verified else ("not verified", _RED)
    return render(
        "badge.svg", name=name, verdict=verdict, colour=colour, left=_width(name), right=_width(verdict)
    )


def _verdict(listing: Listing) -> tuple[str, str]:
    if not listing.total:
        return "not scored", _GREY
    colour = _GREEN if listing.pct == 100 else _AMBER if listing.pct >= 50 else _RED
    return f"{listing.score}/{listing.total} {listing.assurance}", colour


def _width(text: str) -> int:
    """In pixels. The image fits its text to this, whatever the font."""
    return 12 + sum(11 if east_asian_width(letter) in ("W", "F") else 6 for letter in text)
