"""Reading a request's fields, from its body or its query, into the model that its route names."""

import re
from typing import Any
from urllib.parse import parse_qsl

from pydantic import BaseModel, ValidationError

from beacon_gate.protocol.fields import STRICT, Dialect, NoFields, Wording, validated
from beacon_gate.protocol.limits import BODY_PARTS, DESIGN_PARTS, TRACES_PARTS
from beacon_gate.protocol.refusals import Code, Refusal, invalid_field
from beacon_gate.protocol.signature import Message
from beacon_gate.protocol.strict_json import (
    JsonObject,
    TooManyPartsError,
    as_javascript,
    parse_object,
    parse_saved,
)
from beacon_gate.server.exchange import JSON, Request, Response
from beacon_gate.study.design import Design

_JSON_WITH_CHARSET = re.compile(
    rb'application/json(?:[ \t]*;[ \t]*charset=(?:utf-8|"utf-8"))?', re.IGNORECASE
)
_INTEGER = re.compile(r"-?[0-9]{1,18}")
_MOST_FAULTS = 100_000


class Unparsed(BaseModel):
    """The handler reads the body itself, by another protocol, which may have further rules for its path."""

    @staticmethod
    def check_head(message: Message, origin: str) -> None:
        """Comes before the key is checked."""

    @staticmethod
    def refused(problem: Response, refusal: Refusal, content_type: bytes) -> Response:
        return problem


def read_fields(
    request: Request,
    model: type[BaseModel],
    dialect: Dialect = STRICT,
    *,
    takes_traces: bool = False,
    most_parts: int | None = None,
) -> Any:
    if issubclass(model, Unparsed):
        return model()
    if request.message.method not in ("POST", "PATCH"):
        return validated(model, _query(request.query, model, dialect), dialect.wording)
    given = _body(request.message, model, dialect, most_parts or _most_parts(model, takes_traces))
    # Each event of a batch is checked by itself, so that a bad one does not lose the rest.
    if not (dialect.is_strict or takes_traces):
        require_portable(given, dialect)
    return read_into(model, given, dialect.wording)


def read_into(model: type[BaseModel], given: object, wording: Wording) -> Any:
    """Pydantic lists all of its faults or none, and each takes half a kilobyte."""

    def refusal(model: type[BaseModel], error: ValidationError) -> Exception:
        if error.error_count() > _MOST_FAULTS:
            return invalid_field("(whole)", f"More than {_MOST_FAULTS:,} of its fields are wrong or unknown")
        return wording(model, error)

    return validated(model, given, refusal)


def too_many_parts(error: TooManyPartsError) -> Refusal:
    return Refusal(Code.TOO_LARGE, f"The body was not read: {error}. Send less at a time.")


def require_portable(given: JsonObject, dialect: Dialect) -> None:
    """Refuse what could not be stored, hashed or sent on."""
    for name, value in given.items():
        try:
            as_javascript(value)
        except ValueError as error:
            raise invalid_field(dialect.shown(name), str(error).capitalize()) from None


def _most_parts(model: type[BaseModel], takes_traces: bool) -> int:
    if takes_traces:
        return TRACES_PARTS
    has_design = model is Design or any(each.annotation is Design for each in model.model_fields.values())
    return DESIGN_PARTS if has_design else BODY_PARTS


def _body(message: Message, model: type[BaseModel], dialect: Dialect, most_parts: int) -> JsonObject:
    if not (message.body or dialect.is_strict):
        return {}
    media_type = message.headers.get(b"content-type", b"")
    if media_type != JSON and not _JSON_WITH_CHARSET.fullmatch(media_type):
        raise Refusal(Code.UNSUPPORTED_MEDIA_TYPE, "Send Content-Type: application/json.")
    if not message.body and model is NoFields:
        return {}
    parse, wanted = (parse_object, "strict JSON") if dialect.is_strict else (parse_saved, "JSON")
    try:
        given = parse(message.body, most_parts)
    except TooManyPartsError as error:
        raise too_many_parts(error) from None
    except ValueError as error:
        raise Refusal(Code.INVALID_JSON, f"The body must be a {wanted} object, but: {error}.") from None
    if not isinstance(given, dict):
        raise Refusal(Code.INVALID_JSON, "The body must be a JSON object, in { }.")
    return given


def _query(query: bytes, model: type[BaseModel], dialect: Dialect) -> JsonObject:
    given: JsonObject = {}
    for name, value in parse_qsl(query.decode("latin-1"), keep_blank_values=dialect.is_strict):
        if name in given:
            raise invalid_field(dialect.shown(name), "Give it once")
        if not dialect.is_strict:  # The model refuses a misspelt filter, which would show the wrong rows.
            given[name] = value
        elif name in model.model_fields:
            given[name] = int(value) if _INTEGER.fullmatch(value) else value
    return given
