"""An invitation as a link. The token is the fragment, which a browser sends to no server."""

import re

JOIN_PATH = "/join"

_LINK = re.compile(rf"(https?://[\w.:\[\]-]{{1,300}}){JOIN_PATH}#bgi_")


def join_link(origin: str, token: str) -> str:
    return f"{origin}{JOIN_PATH}#{token}"


def linked_token(invitation: str) -> str:
    """`invitation` is a link, or a token already."""
    return invitation.rpartition("#")[2]


def linked_origin(text: str) -> str | None:
    """The Gate of the first such link in `text`."""
    return found[1] if (found := _LINK.search(text)) else None
