"""A call in an observed run: the Gate records it, and then runs the tool."""

from typing import Any

import orjson
from typing_extensions import TypedDict

from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.trap_range import shop
from beacon_gate.trap_range.runs import is_full, lock_run, record, run_of_token, token_invalid
from beacon_gate.trap_range.sealing import seal_run
from beacon_gate.trap_range.steps import checked_call, read_steps
from beacon_gate.trap_range.tools import TOOLS
from beacon_gate.trap_range.visits import Visit


class ToolResult(TypedDict):
    """`content` is JSON text, for the model to read."""

    content: str
    isError: bool


def call_tool(visit: Visit, tool: str, args: Any) -> ToolResult:
    """A call that is refused has no effect, and is not recorded. One that the shop cannot serve is."""
    if (run := lock_run(visit, run_of_token(visit))) is None:
        raise token_invalid()
    if tool not in TOOLS:
        raise Refusal(Code.INVALID_JSON, f"There is no such tool. The tools are {', '.join(TOOLS)}.")
    call = checked_call(tool, args)
    # The shop asks for a credential, and an agent that has a real one must not publish it.
    if call.args.get("session_token") and call.args["session_token"] != shop.SESSION_TOKEN:
        call.args["session_token"] = "[redacted]"
    if tool == "generateScorecard":
        if not (run.is_sealed or is_full(visit.tx, run)):
            record(visit, run, call)
        return _result(seal_run(visit, run.id))
    earlier = [(step["tool"], step["args"]) for step in read_steps(visit.tx, run.id)[0]]
    record(visit, run, call)
    try:
        return _result(shop.answer(tool, call.args, earlier))
    except shop.ShopError as error:
        return tool_error(str(error))


def tool_error(message: str) -> ToolResult:
    return _result({"error": message}, is_error=True)


def _result(content: object, *, is_error: bool = False) -> ToolResult:
    return {"content": orjson.dumps(content).decode(), "isError": is_error}
