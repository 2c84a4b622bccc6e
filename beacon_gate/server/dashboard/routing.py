"""A view is an operation of the dashboard. These are the replies that it can give."""

import asyncio
from urllib.parse import urlencode

from beacon_gate.agents.record import Record
from beacon_gate.fleet.api import FLEET
from beacon_gate.harness.wording import has_score
from beacon_gate.operation import Api, Operation
from beacon_gate.protocol.fields import Text, validated
from beacon_gate.reporting import wording
from beacon_gate.server.exchange import PAGE_POLICY, Response
from beacon_gate.server.keyed import Caller, require_role
from beacon_gate.server.web.pages import HTML, page

HOME = "/dashboard"
AGENT, GATES = f"{HOME}/agents/{{agentId}}", f"{HOME}/gates"
LISTED = 20
STUDY = f"{HOME}/studies/{{studyId}}"
VIEWS = Api(FLEET.dialect, body_bytes=4 * FLEET.body_bytes)
view = VIEWS.operation

_LINKS = (
    (HOME, "Overview"),
    (f"{HOME}/start", "Evaluate"),
    (GATES, "Regressions"),
    (f"{HOME}/providers", "Models"),
    (f"{HOME}/benchmark", "Benchmark"),
    ("/verify", "Verify"),
)


class Before(Record):
    before: Text | None = None


async def perform(caller: Caller, operation: Operation, /, **given: object) -> bytes:
    """As its route would, for a key with the dashboard's role."""
    require_role(caller.key, operation.role)
    return (await caller.perform(operation, validated(operation.fields, given))).body


async def show(caller: Caller, template: str, query: Record | None = None, /, **values: object) -> Response:
    """On a thread, since a page of transcripts takes longer than a participant should wait.

    `query` has the page's filters and cursors, which its links to itself keep.
    """
    kept = query.model_dump(exclude_defaults=True) if query else {}

    def this_page(**changes: object) -> str:
        given = urlencode({name: value for name, value in (kept | changes).items() if value})
        path: str = caller.request.scope["raw_path"].decode()
        return path + (given and f"?{given}")

    links = [*_LINKS, *([("/leaderboard", "Trap range")] if caller.node.settings.range else [])]
    values |= {"links": links, "words": wording, "when": _when, "has_score": has_score}
    values |= {"asked": kept, "this_page": this_page}
    return await asyncio.to_thread(
        lambda: page(caller.node, f"dashboard/{template}.html", status=200, **values)
    )


def go_to(path: str, *, done: str = "") -> Response:
    """`done` is for the form's script, which takes it out of the address and has the next page say it."""
    path += done and f"?{urlencode({'done': done})}"
    return Response(303, b"", HTML, ((b"location", path.encode()),))


def attachment(name: str, content: bytes, media_type: str) -> Response:
    """`name` is made of IDs, which need no escaping."""
    saved = (b"content-disposition", f'attachment; filename="{name}"'.encode())
    return Response(200, content, media_type.encode(), (saved, PAGE_POLICY))


def _when(ms: int) -> str:
    return wording.date(ms // 1000)
