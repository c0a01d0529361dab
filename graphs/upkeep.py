"""Middleware that keeps a thread usable, whatever its tools and its users do."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from langchain.agents.middleware import (
    AgentState,
    ToolCallRequest,
    ToolErrorMiddleware,
    before_agent,
    wrap_tool_call,
)
from langchain.tools import BaseTool, ToolException
from langchain_core.messages import AIMessage, AnyMessage, RemoveMessage, ToolCall, ToolMessage
from langgraph.config import get_config
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.types import Command

Run = Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]

FORMAT = 1
SUPERSEDED = "Superseded: the user sent a new message instead of deciding. This call did not run."
UNKNOWN = "This call was started and never finished, so its outcome is unknown. Do not repeat it."


def _why(error: Exception, _: ToolCallRequest) -> str:
    known = isinstance(error, ToolException)
    return str(error) if known else f"The tool failed with {type(error).__name__}: {error}"


report_failures: ToolErrorMiddleware[Any, Any] = ToolErrorMiddleware(_why)


def _unknown(tool: BaseTool, args: Mapping[str, Any]) -> list[str]:
    return [name for name in args if name not in tool.args]


def describe(tool: BaseTool) -> Callable[..., str]:
    """A review's description. A tool drops what it does not know, such as a made-up `dry_run`."""

    def description(call: ToolCall, *_: Any) -> str:
        unknown = ", ".join(_unknown(tool, call["args"]))
        return unknown and f"Warning: {tool.name} takes no {unknown}, and will run without."

    return description


@wrap_tool_call
async def refuse_added_arguments(request: ToolCallRequest, run: Run) -> ToolMessage | Command[Any]:
    """An argument that an edit added, and the tool would drop, was meant to have an effect."""
    call = request.tool_call
    proposed = next(c["args"] for c in _turn(request).tool_calls if c["id"] == call["id"])
    unknown = _unknown(request.tool, call["args"]) if request.tool else []
    if added := [name for name in unknown if name not in proposed]:
        raise ToolException(f"{call['name']} takes no {', '.join(added)}, so it did not run.")
    return await run(request)


def _turn(request: ToolCallRequest) -> AIMessage:
    return next(m for m in reversed(request.state["messages"]) if isinstance(m, AIMessage))


def _place(turn: AnyMessage, call: ToolCall) -> tuple[tuple[str, ...], str]:
    return (
        "signoff",
        "calls",
        str(get_config()["configurable"]["thread_id"]),
    ), f"{turn.id} {call['id']}"


@wrap_tool_call
async def record_calls(request: ToolCallRequest, run: Run) -> ToolMessage | Command[Any]:
    """Keep each call's start and result in the store, and never start the same call twice.

    A restarted server runs an unfinished step again by itself. And while one call of a turn waits,
    the others' results are not yet in the state, so a new message would discard them.
    """
    store, call = request.runtime.store, request.tool_call
    if store is None:
        return await run(request)
    place = _place(_turn(request), call)
    if (earlier := await store.aget(*place)) and earlier.value["args"] == call["args"]:
        return _result(call, earlier.value)
    record = {"format": FORMAT, "args": call["args"], "status": "error", "content": UNKNOWN}
    await store.aput(*place, record, index=False)
    result = await run(request)
    if isinstance(result, ToolMessage):
        finished = {"status": result.status, "content": result.content}
        await store.aput(*place, record | finished, index=False)
    return result


@before_agent
async def close_superseded(state: AgentState[Any], runtime: Runtime[Any]) -> dict[str, Any] | None:
    """Give a result to each call that a new message left open. Providers refuse a call without."""
    messages: list[AnyMessage] = []
    turn: AIMessage | None = None
    open_calls: dict[str | None, ToolCall] = {}
    for message in state["messages"]:
        if isinstance(message, ToolMessage):
            open_calls.pop(message.tool_call_id, None)
        else:
            if turn:
                messages += [await _closing(turn, c, runtime.store) for c in open_calls.values()]
            turn = message if isinstance(message, AIMessage) else None
            open_calls = {call["id"]: call for call in turn.tool_calls} if turn else {}
        messages.append(message)
    if len(messages) == len(state["messages"]):
        return None
    return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *messages]}


async def _closing(turn: AIMessage, call: ToolCall, store: BaseStore | None) -> ToolMessage:
    item = await store.aget(*_place(turn, call)) if store else None
    return _result(call, item.value if item else {"status": "error", "content": SUPERSEDED})


def _result(call: ToolCall, record: dict[str, Any]) -> ToolMessage:
    return ToolMessage(
        record["content"], status=record["status"], tool_call_id=call["id"], name=call["name"]
    )
