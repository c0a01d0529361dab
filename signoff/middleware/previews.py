"""Previews: worked out once with the model's turn, and kept in the state.

The gate builds its description again at every resume. One that read the database each time could
show the reviewer one thing, and hold the tool to another.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextvars import ContextVar
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState
from langchain.agents.middleware.types import (
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    OmitFromInput,
)
from langchain.tools import BaseTool, ToolException, ToolRuntime
from langchain_core.messages import AIMessage, ToolCall
from langgraph.types import Command

from signoff.reviews import Preview, preview
from signoff.reviews.json_values import Json

PreviewFunction = Callable[[Json], Preview]
approved: ContextVar[Preview | None] = ContextVar("signoff_preview", default=None)
"""Under `Signoff()`: the preview of the call that is running."""


class PreviewState(AgentState[Any]):
    signoff_previews: NotRequired[Annotated[list[dict[str, Any]], OmitFromInput]]


class Previews(AgentMiddleware[Any, Any, Any]):
    """Computes previews of tool calls, and keeps them in the state.

    Use `Previews(tool_name=function)`, where the function takes the call's arguments as a dict.
    They are worked out with the model's turn, so it may stand anywhere in the list.
    """

    state_schema = PreviewState

    def __init__(self, **functions: PreviewFunction) -> None:
        super().__init__()
        self.functions = functions

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[..., ModelResponse[Any]]
    ) -> Any:
        return self._with_previews(request, handler(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[..., Awaitable[ModelResponse[Any]]]
    ) -> Any:
        return await asyncio.to_thread(self._with_previews, request, await handler(request))

    def after_model(self, state: PreviewState, runtime: Any) -> dict[str, Any] | None:
        """Update the previews of calls that another middleware changed after the model's turn."""
        entries = self._entries(_last_calls(state), state)
        return {preview.STATE_KEY: entries} if entries != state.get(preview.STATE_KEY, []) else None

    async def aafter_model(self, state: PreviewState, runtime: Any) -> dict[str, Any] | None:
        return await asyncio.to_thread(self.after_model, state, runtime)

    def _with_previews(self, request: ModelRequest[Any], response: ModelResponse[Any]) -> Any:
        entries = self._entries(_last_calls({"messages": response.result}), {})
        if not (entries or request.state.get(preview.STATE_KEY)):
            return response
        return ExtendedModelResponse(response, Command(update={preview.STATE_KEY: entries}))

    def _entries(self, calls: list[ToolCall], known: Mapping[str, Any]) -> list[Json]:
        return [
            preview.entry(
                call["name"],
                call["args"],
                _stored(known, call) or compute_preview(function, call["args"]),
            )
            for call in calls
            if (function := self.functions.get(call["name"]))
        ]


def compute_preview(function: PreviewFunction, args: Json) -> Preview:
    """Call a preview function. If it raises, return an "unavailable" preview."""
    try:
        return function(args)
    except ToolException as error:
        return Preview.unavailable(str(error))
    except Exception as error:  # its message might hold a secret
        return Preview.unavailable(f"working it out failed with {type(error).__name__}.")


def shown(runtime: ToolRuntime[Any, Any]) -> Preview | None:
    """Inside a tool: the preview that the reviewer saw for this call, as the model proposed it."""
    if seen := approved.get():
        return seen
    calls = (call for call in _last_calls(runtime.state) if call["id"] == runtime.tool_call_id)
    return next((_stored(runtime.state, call) for call in calls), None)


def _stored(state: Mapping[str, Any], call: ToolCall) -> Preview | None:
    return preview.find(state.get(preview.STATE_KEY), call["name"], call["args"])


def _last_calls(state: Mapping[str, Any]) -> list[ToolCall]:
    return next((m.tool_calls for m in reversed(state["messages"]) if isinstance(m, AIMessage)), [])


def describe(
    tool: BaseTool,
    lead: str = "",
    doubts: Callable[[ToolCall, Mapping[str, Any]], Iterable[str]] = lambda *_: (),
) -> Callable[..., str]:
    """A `description` for the gate, so that Studio and other clients show the preview too.

    `doubts` gives warnings from the call and the state alone, since it is asked again at a resume.
    """

    def description(call: ToolCall, state: Mapping[str, Any], _: Any) -> str:
        # A tool drops what it does not know, such as a made-up `dry_run`.
        unknown = ", ".join(name for name in call["args"] if name not in tool.args)
        warning = unknown and f"Warning: {tool.name} takes no {unknown}, and will run without."
        seen = _stored(state, call)
        others = (f"Warning: {doubt}" for doubt in doubts(call, state))
        return "\n".join(filter(None, [lead, warning, *others, seen.short if seen else ""]))

    return description
