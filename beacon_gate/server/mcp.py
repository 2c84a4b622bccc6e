"""Answering a request through the MCP SDK, within the Gate's own limits and log."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

import mcp_types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Message

from beacon_gate import __version__
from beacon_gate.protocol.limits import BODY_BYTES
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.server.exchange import JSON, Request, Response
from beacon_gate.server.mcp_message import split_arguments

_WRITTEN_BY_THE_GATE = (b"content-type", b"content-length", b"cache-control")


class Toolbox(NamedTuple):
    """An MCP server for one request. It keeps no session, so any node serves any request."""

    name: str
    tools: Sequence[mcp_types.Tool]
    call: Callable[[str, JsonObject], Awaitable[mcp_types.CallToolResult]]


async def respond_by_mcp(toolbox: Toolbox, request: Request) -> Response:
    body, arguments = request.message.body, JsonObject()
    if len(body) > BODY_BYTES:
        body, arguments = await asyncio.to_thread(split_arguments, body)

    async def list_tools(*_: object) -> mcp_types.ListToolsResult:
        return mcp_types.ListToolsResult(tools=list(toolbox.tools))

    async def call_tool(
        _: ServerRequestContext[Any], params: mcp_types.CallToolRequestParams
    ) -> mcp_types.CallToolResult:
        return await toolbox.call(params.name, params.arguments or arguments)

    inbox, sent = asyncio.Queue[Message](), list[Message]()
    inbox.put_nowait({"type": "http.request", "body": body})

    async def send(message: Message) -> None:
        sent.append(message)

    server = Server(toolbox.name, version=__version__, on_list_tools=list_tools, on_call_tool=call_tool)
    # The route's limit has been applied, and the SDK's own would be lower.
    room = max(len(request.message.body), len(body)) + 1
    sessions = StreamableHTTPSessionManager(
        server, stateless=True, json_response=True, max_request_body_size=room
    )
    async with sessions.run():
        await sessions.handle_request(request.scope, inbox.get, send)
    status, headers = sent[0]["status"], sent[0]["headers"]
    return Response(
        status,
        b"".join(message.get("body", b"") for message in sent),
        dict(headers).get(b"content-type", JSON),
        tuple((name, value) for name, value in headers if name not in _WRITTEN_BY_THE_GATE),
        "ok" if status < 400 else "invalid_request",
    )
