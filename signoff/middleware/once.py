"""Running each of an agent's calls at most once."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import AIMessage, AnyMessage, RemoveMessage, ToolCall, ToolMessage
from langgraph.errors import GraphBubbleUp
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore

from signoff.middleware.records import CallRecord, Result, error_fields, message_for
from signoff.reviews.messages import SUPERSEDED


class Once(AgentMiddleware[Any, Any, Any]):
    """`Once()` for every tool, or `Once("pay", "send")` for some. List it after the gate.

    When a server runs a step again, a call that finished gives its recorded result. One that
    started and never finished is not repeated, and the agent is told that its outcome is unknown.
    """

    def __init__(self, *tools: str) -> None:
        super().__init__()
        self._tools = tools

    @property
    def name(self) -> str:
        """The middleware's name, which shows whether it covers all tools.

        After a crash, `signoff up` lets an agent go on by itself only if all are covered.
        """
        return "OnceForSome" if self._tools else "Once"

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]
    ) -> Result:
        if self._tools and request.tool_call["name"] not in self._tools:
            return handler(request)
        record = CallRecord.of(request)
        try:
            return record.begin() or record.end(handler(request))
        except GraphBubbleUp:  # the tool has paused, and is meant to be entered again
            record.forget()
            raise

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        if self._tools and request.tool_call["name"] not in self._tools:
            return await handler(request)
        record, aside = CallRecord.of(request), asyncio.to_thread
        try:
            return await aside(record.begin) or await aside(record.end, await handler(request))
        except GraphBubbleUp:
            await aside(record.forget)
            raise

    def before_agent(self, state: Any, runtime: Runtime[Any]) -> dict[str, Any] | None:
        """Close the calls that a new message left open, with their recorded results if any.

        While one call of a turn waits, the others' results are not yet in the state.
        """
        old = state["messages"]
        new = with_results(old, runtime.store)
        return {"messages": replacing(old, new)} if new != old else None

    async def abefore_agent(self, state: Any, runtime: Runtime[Any]) -> dict[str, Any] | None:
        return await asyncio.to_thread(self.before_agent, state, runtime)


def last_turn(request: ToolCallRequest) -> AIMessage:
    return next(m for m in reversed(request.state["messages"]) if isinstance(m, AIMessage))


def with_results(given: list[AnyMessage], store: BaseStore | None = None) -> list[AnyMessage]:
    """Give a result to each call that a new message left open. Providers refuse a call without."""
    messages: list[AnyMessage] = []
    turn: AIMessage | None = None
    open_calls: dict[str | None, ToolCall] = {}
    for message in given:
        if isinstance(message, ToolMessage):
            open_calls.pop(message.tool_call_id, None)
        else:
            if turn:
                messages += [_closing_message(turn, call, store) for call in open_calls.values()]
            turn = message if isinstance(message, AIMessage) else None
            open_calls = {call["id"]: call for call in turn.tool_calls} if turn else {}
        messages.append(message)
    return messages


def replacing(old: list[AnyMessage], new: list[AnyMessage]) -> list[Any]:
    """The update that turns one list of messages into the other."""
    return new[len(old) :] if new[: len(old)] == old else [RemoveMessage(REMOVE_ALL_MESSAGES), *new]


def _closing_message(turn: AIMessage, call: ToolCall, store: BaseStore | None) -> ToolMessage:
    result = CallRecord(store, turn.id, call).closing() if store else None
    if isinstance(result, ToolMessage):
        return result
    return message_for(call, {"content": "This call ran."} if result else error_fields(SUPERSEDED))
