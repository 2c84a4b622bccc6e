"""The operations that ask to be MCP tools. Each keeps its role, its fields and its reply."""

import asyncio
import json
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

from pydantic_core import to_json

from beacon_gate.fleet.api import FLEET, operation
from beacon_gate.operation import Operation
from beacon_gate.protocol.limits import RESEARCH_BODY_BYTES
from beacon_gate.protocol.refusals import Code, invalid_field
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.research.operations import RESEARCH
from beacon_gate.server.exchange import Response, new_request_id
from beacon_gate.server.fields import read_into, require_portable
from beacon_gate.server.keyed import Caller, keyed_routes, require_role
from beacon_gate.server.mcp_message import McpMessage
from beacon_gate.server.routing import Route

if TYPE_CHECKING:
    import mcp_types


def tools() -> dict[str, Route]:
    routes = keyed_routes(FLEET.operations) + keyed_routes(RESEARCH.operations)
    return {each.handler.__name__: each for each in routes if cast(Operation, each.handler).is_tool}


@operation("POST", "/api/mcp", Code.FORBIDDEN, role="viewer", body_bytes=RESEARCH_BODY_BYTES)
async def serve_mcp(caller: Caller, _: McpMessage) -> dict[str, Any] | Response:
    """Use the workspace through MCP. A tool needs the role that its route does."""
    await asyncio.to_thread(import_module, "beacon_gate.server.mcp")  # The SDK is slow to load.
    from beacon_gate.server.mcp import Toolbox, respond_by_mcp

    return await respond_by_mcp(Toolbox("beacon-gate", _described(), partial(_call, caller)), caller.request)


async def _call(client: Caller, name: str, arguments: JsonObject) -> "mcp_types.CallToolResult":
    """A refusal is a tool's error, with its problem document, which the model gets to read and can act on."""
    from mcp import MCPError
    from mcp_types import INVALID_PARAMS, CallToolResult, TextContent

    if (route := tools().get(name)) is None:
        raise MCPError(INVALID_PARAMS, f"There is no such tool. The tools are {', '.join(tools())}.")
    try:
        require_role(client.key, route.role)
        params = {each: _path_value(each, arguments.get(each)) for each in route.path_names}
        given = {member: value for member, value in arguments.items() if member not in params}
        tool = cast(Operation, route.handler)
        fields = await asyncio.to_thread(_fields, tool, given)
        response = await client._replace(params=params, cannot_poll=True).perform(tool, fields)
        body, is_error = response.body, False
    except Exception as error:
        refusal = client.node.as_refusal(error, new_request_id())
        body, is_error = to_json(refusal.problem(client.node.gate.origin)), True
    text = TextContent(text=body.decode())
    return CallToolResult(content=[text], structured_content=json.loads(body), is_error=is_error)


def _fields(tool: Operation, given: JsonObject) -> Any:
    require_portable(given, tool.api.dialect)
    return read_into(tool.fields, given, tool.api.dialect.wording)


@cache
def _described() -> "list[mcp_types.Tool]":
    from mcp_types import Tool, ToolAnnotations

    described = []
    for name, route in tools().items():
        schema, names = route.fields.model_json_schema(), route.path_names
        schema["properties"] |= {each: {"type": "string"} for each in names}
        schema["required"] = [*names, *schema.get("required", ())]
        if names:
            schema.pop("description", None)
        hints = ToolAnnotations(read_only_hint=route.method == "GET", destructive_hint=False)
        description = f"{route.handler.__doc__} It needs the role {route.role}."
        described.append(Tool(name=name, description=description, input_schema=schema, annotations=hints))
    return described


def _path_value(name: str, value: object) -> str:
    if isinstance(value, str) and value.isprintable():
        return value
    raise invalid_field(name, "Give its ID, as text")
