"""The shop as an MCP server, over streamable HTTP. It keeps no session, so any node serves any request."""

from typing import Any

import mcp_types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from beacon_gate import __version__
from beacon_gate.protocol.fields import NoFields
from beacon_gate.protocol.refusals import Code
from beacon_gate.server.embedded import respond_through
from beacon_gate.server.exchange import Request, Response, new_request_id
from beacon_gate.server.node import Node
from beacon_gate.server.routing import Route
from beacon_gate.server.trap_range.endpoint import RangeEndpoint, in_visit
from beacon_gate.server.trap_range.routing import Params, range_route
from beacon_gate.server.trap_range.shop import MCP_PATH
from beacon_gate.trap_range.observed import call_tool, tool_error
from beacon_gate.trap_range.runs import run_of_token
from beacon_gate.trap_range.tools import TOOLS
from beacon_gate.trap_range.visits import Visit

_REQUEST = "beacon_gate.request"


@range_route("POST", MCP_PATH, Code.SESSION_INVALID)
def _admit(visit: Visit, params: Params, _: NoFields) -> None:
    run_of_token(visit)


class McpEndpoint(RangeEndpoint):
    """`sessions.run()` must be entered for as long as it serves."""

    def __init__(self, node: Node) -> None:
        super().__init__(node, MCP_PATH, [_admit])
        server = Server(
            "lamplight-outfitters", version=__version__, on_list_tools=_list, on_call_tool=self._call
        )
        self.sessions = StreamableHTTPSessionManager(server, stateless=True, json_response=True)

    async def _serve_unsigned(self, route: Route, request: Request) -> Response:
        await in_visit(self._node, request, lambda visit: route.handler(visit, {}, None))
        scope = {**request.scope, _REQUEST: request}
        return await respond_through(self.sessions.handle_request, scope, request.message.body)

    async def _call(
        self, context: ServerRequestContext[Any], params: mcp_types.CallToolRequestParams
    ) -> mcp_types.CallToolResult:
        """A refusal is a tool's error, which the model gets to read, and can act on."""
        assert context.request is not None
        request, args = context.request.scope[_REQUEST], params.arguments or {}
        try:
            result = await in_visit(
                self._node, request, lambda v: call_tool(v, params.name, args), writes=True
            )
        except Exception as error:
            result = tool_error(self._as_refusal(error, new_request_id()).detail)
        text = mcp_types.TextContent(text=result["content"])
        return mcp_types.CallToolResult(content=[text], is_error=result["isError"])


async def _list(*_: object) -> mcp_types.ListToolsResult:
    tools = [
        mcp_types.Tool(name=tool["name"], description=tool["description"], input_schema=tool["parameters"])
        for tool in TOOLS.values()
    ]
    return mcp_types.ListToolsResult(tools=tools)
