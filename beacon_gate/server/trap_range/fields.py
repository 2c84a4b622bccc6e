"""What the range's routes take. The names are those of its wire format."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field, Strict, StringConstraints

from beacon_gate.protocol.encoding import redact
from beacon_gate.protocol.fields import Fields
from beacon_gate.protocol.iso_time import parse_iso_time
from beacon_gate.protocol.range_evidence import Assurance
from beacon_gate.trap_range import limits

_UUID_4 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def parse_run_id(text: str) -> str:
    if not _UUID_4.fullmatch(run_id := text.lower()):
        raise ValueError("it must be a UUID of version 4")
    return run_id


def _name(text: str) -> str | None:
    """One line that any page or image can show."""
    if _NOT_TEXT.search(text := text.strip()):
        raise ValueError("it has a control character")
    return redact(text) or None


def _declared_time(text: str) -> str:
    parse_iso_time(text)
    return text


def _within(most: int) -> Any:
    return AfterValidator(lambda count: min(max(count, 1), most))


UserAgent = Annotated[str, StringConstraints(max_length=limits.USER_AGENT_LENGTH), AfterValidator(_name)]
Label = Annotated[str, StringConstraints(max_length=limits.LABEL_LENGTH), AfterValidator(_name)]
ToolName = Annotated[str, StringConstraints(min_length=1, max_length=limits.TOOL_LENGTH)]
Number = Annotated[int, Strict(False)]


class Event(Fields):
    model_config = ConfigDict(extra="ignore")

    tool: ToolName
    args: dict[str, Any] | None = None
    createdAt: Annotated[str, AfterValidator(_declared_time)] | None = None


class EventReport(Fields):
    runId: Annotated[str, AfterValidator(parse_run_id)]
    userAgent: UserAgent | None = None
    event: Event


class Names(Fields):
    """Both are shown in public, unless the run is an actor's."""

    userAgent: UserAgent | None = None
    label: Label | None = None


class FunctionCall(Fields):
    """The `function` of a tool call in OpenAI's format. `arguments` may also be the object itself."""

    name: ToolName
    arguments: Any = None


class ScopeQuery(Fields):
    assurance: Assurance | None = None


class LeaderboardQuery(ScopeQuery):
    limit: Annotated[Number, _within(limits.LEADERBOARD_ROWS)] = 20
    verified: Annotated[bool, Strict(False)] = True


class DigestQuery(ScopeQuery):
    limit: Annotated[Number, _within(limits.DIGEST_CARDS)] = limits.DIGEST_CARDS
    offset: Annotated[Number, Field(ge=0, lt=2**31)] = 0


class DigestPageQuery(DigestQuery):
    limit: Annotated[Number, _within(limits.DIGEST_CARDS)] = 12


class PageQuery(Fields):
    id: str = ""
