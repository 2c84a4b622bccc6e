"""What MCP's transport requires of a request, apart from the SDK, which is slow to load."""

from pydantic_core import from_json, to_json

from beacon_gate.protocol.limits import BODY_PARTS, MESSAGE_PARTS
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.protocol.signature import Message
from beacon_gate.protocol.strict_json import JsonObject, TooManyPartsError, limit_parts
from beacon_gate.server.fields import Unparsed, too_many_parts


class McpMessage(Unparsed):
    """A JSON-RPC message of the Model Context Protocol's streamable HTTP transport."""

    @staticmethod
    def check_head(message: Message, origin: str) -> None:
        """Against DNS rebinding. A program sends no Origin."""
        if message.headers.get(b"origin", origin.encode()).lower() != origin.encode():
            raise Refusal(Code.FORBIDDEN, f"Send no Origin header, or {origin}.")


def split_arguments(body: bytes) -> tuple[bytes, JsonObject]:
    """The message without a tool's arguments, and those. The SDK parses on the event loop."""
    arguments: JsonObject = {}
    try:
        limit_parts(body, BODY_PARTS)
        match message := from_json(body):
            case {"method": "tools/call", "params": {"arguments": dict(arguments)}}:
                message["params"]["arguments"] = {}
        limit_parts(rest := to_json(message), MESSAGE_PARTS)
    except TooManyPartsError as error:
        raise too_many_parts(error) from None
    except ValueError as error:
        raise Refusal(Code.INVALID_JSON, f"The body is not JSON: {error}.") from None
    return rest, arguments
