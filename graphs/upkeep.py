"""Middleware that keeps a thread usable, whatever its tools and its users do."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
    ToolErrorMiddleware,
    before_agent,
    wrap_model_call,
    wrap_tool_call,
)
from langchain.tools import ToolException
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


def why_failed(error: Exception) -> str:
    known = isinstance(error, ToolException)
    return str(error) if known else f"The tool failed with {type(error).__name__}: {error}"


@wrap_tool_call
async def refuse_added_arguments(request: ToolCallRequest, run: Run) -> ToolMessage | Command[Any]:
    """An argument that an edit added, and the tool would drop, was meant to have an effect."""
    call = request.tool_call
    proposed = next(c["args"] for c in _turn(request).tool_calls if c["id"] == call["id"])
    if request.tool and (
        added := sorted(call["args"].keys() - proposed.keys() - request.tool.args.keys())
    ):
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
async def close_superseded(state: Any, runtime: Runtime[Any]) -> dict[str, Any] | None:
    closed = await with_results(state["messages"], runtime.store)
    return (
        {"messages": replacing(state["messages"], closed)} if closed != state["messages"] else None
    )


def replacing(old: list[AnyMessage], new: list[AnyMessage]) -> list[Any]:
    """The update that turns one list of messages into the other."""
    return new[len(old) :] if new[: len(old)] == old else [RemoveMessage(REMOVE_ALL_MESSAGES), *new]


async def with_results(given: list[AnyMessage], store: BaseStore | None = None) -> list[AnyMessage]:
    """Give a result to each call that a new message left open. Providers refuse a call without."""
    messages: list[AnyMessage] = []
    turn: AIMessage | None = None
    open_calls: dict[str | None, ToolCall] = {}
    for message in given:
        if isinstance(message, ToolMessage):
            open_calls.pop(message.tool_call_id, None)
        else:
            if turn:
                messages += [await _closing(turn, c, store) for c in open_calls.values()]
            turn = message if isinstance(message, AIMessage) else None
            open_calls = {call["id"]: call for call in turn.tool_calls} if turn else {}
        messages.append(message)
    return messages


async def _closing(turn: AIMessage, call: ToolCall, store: BaseStore | None) -> ToolMessage:
    item = await store.aget(*_place(turn, call)) if store else None
    return _result(call, item.value if item else {"status": "error", "content": SUPERSEDED})


def _result(call: ToolCall, record: dict[str, Any]) -> ToolMessage:
    return ToolMessage(
        record["content"], status=record["status"], tool_call_id=call["id"], name=call["name"]
    )


@wrap_model_call
async def answer_last(
    request: ModelRequest[Any], ask: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
) -> ModelResponse[Any]:
    """Drop a structured answer given beside other calls: it was written before their results."""
    response = await ask(request)
    turn, *results = response.result
    answers = {result.tool_call_id for result in results if isinstance(result, ToolMessage)}
    calls = turn.tool_calls if isinstance(turn, AIMessage) else []
    if answers and (others := [call for call in calls if call["id"] not in answers]):
        return ModelResponse([turn.model_copy(update={"tool_calls": others})])
    return response


# For every agent, listed after its gate.
UPKEEP: list[AgentMiddleware[Any, Any, Any]] = [
    close_superseded,
    record_calls,
    ToolErrorMiddleware(lambda error, _: why_failed(error)),
    refuse_added_arguments,
]
