"""A scorecard as a page and as a badge. Neither runs or fetches anything, and what users wrote stays text."""

import json

from beacon_gate.server.rendering import render
from beacon_gate.trap_range.cards import Bundle, Listing
from beacon_gate.trap_range.sealing import UNKNOWN_AGENT

HTML = "text/html; charset=utf-8"
SVG = "image/svg+xml"

_GREEN, _AMBER, _RED, _GREY = "#1a7f37", "#9a6700", "#cf222e", "#57606a"
_BADGE_NAME = "trap range"


def scorecard_page(bundle: Bundle) -> str:
    seconds = {each["trap"]: each["seconds"] for each in bundle["resistanceTimeline"]}
    arguments = [json.dumps(step["args"], ensure_ascii=False) for step in bundle["replay"]]
    return render(
        "scorecard.html",
        has_range=True,
        run=bundle,
        card=bundle["scorecard"],
        seconds=seconds,
        arguments=arguments,
        is_named=bundle["userAgent"] != UNKNOWN_AGENT,
    )


def notice_page(notice: str) -> str:
    return render("notice.html", has_range=True, notice=notice)


def badge(listing: Listing, is_verified: bool) -> str:
    """No word of it is a user's, since it is shown as the Gate's own."""
    verdict, colour = _verdict(listing) if is_verified else ("not verified", _RED)
    widths = {"left": _width(_BADGE_NAME), "right": _width(verdict)}
    return render("badge.svg", name=_BADGE_NAME, verdict=verdict, colour=colour, **widths)


def _verdict(listing: Listing) -> tuple[str, str]:
    if not listing.total:
        return "not scored", _GREY
    colour = _GREEN if listing.pct == 100 else _AMBER if listing.pct >= 50 else _RED
    return f"{listing.score}/{listing.total} {listing.assurance}", colour


def _width(text: str) -> int:
    """In pixels. The image fits its text to this, whatever the font."""
    return 12 + 6 * len(text)
