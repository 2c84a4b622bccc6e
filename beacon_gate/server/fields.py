"""Reading a request's fields, from a POST's body or a GET's query, into the model that its route names."""

import re
from typing import Any
from urllib.parse import parse_qsl

from pydantic import BaseModel

from beacon_gate.protocol.fields import NoFields, validated
from beacon_gate.protocol.refusals import Code, Refusal, invalid_field
from beacon_gate.protocol.signature import Message
from beacon_gate.protocol.strict_json import JsonObject, parse_object
from beacon_gate.server.exchange import JSON, Request

_JSON_WITH_CHARSET = re.compile(
    rb'application/json(?:[ \t]*;[ \t]*charset=(?:utf-8|"utf-8"))?', re.IGNORECASE
)
_INTEGER = re.compile(r"-?[0-9]{1,18}")


def read_fields(request: Request, model: type[BaseModel]) -> Any:
    given = _body(request, model) if request.message.method == "POST" else _query(request, model)
    return validated(model, given)


def require_json(message: Message) -> None:
    media_type = message.headers.get(b"content-type", b"")
    if media_type != JSON and not _JSON_WITH_CHARSET.fullmatch(media_type):
        raise Refusal(Code.UNSUPPORTED_MEDIA_TYPE, "Send Content-Type: application/json.")


def _body(request: Request, model: type[BaseModel]) -> JsonObject:
    require_json(message := request.message)
    if not message.body and model is NoFields:
        return {}
    try:
        return parse_object(message.body)
    except ValueError as error:
        raise Refusal(Code.INVALID_JSON, f"The body must be a strict JSON object, but: {error}.") from None


def _query(request: Request, model: type[BaseModel]) -> JsonObject:
    """Parameters that the route does not know are signed like the rest of the URL, and otherwise ignored."""
    given: JsonObject = {}
    for name, value in parse_qsl(request.query.decode("latin-1"), keep_blank_values=True):
        if name in given:
            raise invalid_field(name, "Give it once")
        if name in model.model_fields:
            given[name] = int(value) if _INTEGER.fullmatch(value) else value
    return given
