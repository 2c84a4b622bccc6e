"""The strict models that requests are read into."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from beacon_gate.protocol.refusals import invalid_field
from beacon_gate.protocol.strict_json import JsonObject

# No database stores a NUL in text, so no ID or token that the Gate issued has one.
Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]


class Fields(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)


class NoFields(Fields):
    """`{}`, or an empty body."""


Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], given: JsonObject) -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        field = ".".join(part for part in first["loc"] if isinstance(part, str))
        raise invalid_field(field, first["msg"].removeprefix("Value error, ")) from None
