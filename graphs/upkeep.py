"""Middleware that keeps a thread usable, whatever its tools and its users do."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import (
    AgentState,
    ToolCallRequest,
    ToolErrorMiddleware,
    before_agent,
    wrap_tool_call,
)
from langchain.tools import ToolException
from langchain_core.messages import AIMessage, AnyMessage, RemoveMessage, ToolCall, ToolMessage
from langgraph.config import get_config
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.types import Command

FORMAT = 1
SUPERSEDED = "Superseded: the user sent a new message instead of deciding. This call did not run."
UNKNOWN = "This call was started and never finished, so its outcome is unknown. Do not repeat it."


def _why(error: Exception, _: ToolCallRequest) -> str:
    known = isinstance(error, ToolException)
    return str(error) if known else f"The tool failed with {type(error).__name__}: {error}"


report_failures: ToolErrorMiddleware[Any, Any] = ToolErrorMiddleware(_why)


def _place(turn: AnyMessage, call: ToolCall) -> tuple[tuple[str, ...], str]:
    return (
        "signoff",
        "calls",
        str(get_config()["configurable"]["thread_id"]),
    ), f"{turn.id} {call['id']}"


@wrap_tool_call
async def record_calls(
    request: ToolCallRequest,
    run: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]],
) -> ToolMessage | Command[Any]:
    """Keep each call's start and result in the store.

    While one call of a turn still waits, the others' results are not yet in the state, and a new
    message would discard them: a mail that was sent would look as if it never was.
    """
    store = request.runtime.store
    if store is None:
        return await run(request)
    turn = next(m for m in reversed(request.state["messages"]) if isinstance(m, AIMessage))
    place = _place(turn, request.tool_call)
    await store.aput(*place, {"format": FORMAT, "status": "error", "content": UNKNOWN}, index=False)
    result = await run(request)
    if isinstance(result, ToolMessage):
        record = {"format": FORMAT, "status": result.status, "content": result.content}
        await store.aput(*place, record, index=False)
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
    record = item.value if item else {"status": "error", "content": SUPERSEDED}
    return ToolMessage(
        record["content"], status=record["status"], tool_call_id=call["id"], name=call["name"]
    )
