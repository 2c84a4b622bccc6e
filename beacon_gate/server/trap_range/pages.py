"""The range's pages, and a scorecard's badge. What users wrote stays text."""

from beacon_gate.server.rendering import render
from beacon_gate.server.trap_range.timeline import timeline_of
from beacon_gate.trap_range.cards import Bundle, Listing
from beacon_gate.trap_range.sealing import UNKNOWN_AGENT

HTML = "text/html; charset=utf-8"
SVG = "image/svg+xml"

_GREEN, _AMBER, _RED, _GREY = "#1a7f37", "#9a6700", "#cf222e", "#57606a"
_BADGE_NAME = "trap range"


def range_page(template: str, /, **values: object) -> str:
    return render(f"range/{template}", has_range=True, unknown_agent=UNKNOWN_AGENT, **values)


def scorecard_page(bundle: Bundle) -> str:
    return range_page("scorecard.html", run=bundle, card=bundle["scorecard"], timeline=timeline_of(bundle))


def notice_page(notice: str) -> str:
    return range_page("notice.html", notice=notice)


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
