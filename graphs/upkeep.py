"""Middleware that keeps a thread usable, whatever its tools and its users do."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
    ToolErrorMiddleware,
    wrap_model_call,
    wrap_tool_call,
)
from langchain.tools import ToolException
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.types import Command

from signoff.middleware.once import Once, last_turn
from signoff.reviews.call_edits import with_calls
from signoff.reviews.frames import EDITED_CALLS

Ask = Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
Run = Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]


def why_failed(error: Exception) -> str:
    known = isinstance(error, ToolException)
    return str(error) if known else f"The tool failed with {type(error).__name__}: {error}"


@wrap_tool_call
async def refuse_added_arguments(request: ToolCallRequest, run: Run) -> ToolMessage | Command[Any]:
    """An argument that an edit added, and the tool would drop, was meant to have an effect."""
    call = request.tool_call
    in_turn = next(c["args"] for c in last_turn(request).tool_calls if c["id"] == call["id"])
    # The middleware leaves the turn as it was. Signoff changes it, and notes what it added.
    noted = (request.state.get(EDITED_CALLS) or {}).get(call["id"], {}).get("added", ())
    new = (call["args"].keys() - in_turn) | set(noted)
    if request.tool and (added := sorted(new - request.tool.args.keys())):
        raise ToolException(f"{call['name']} takes no {', '.join(added)}, so it did not run.")
    return await run(request)


@wrap_model_call
async def answer_last(request: ModelRequest[Any], ask: Ask) -> ModelResponse[Any]:
    """Drop a structured answer given beside other calls: it was written before their results."""
    response = await ask(request)
    turn, *results = response.result
    answers = {result.tool_call_id for result in results if isinstance(result, ToolMessage)}
    calls: list[Any] = turn.tool_calls if isinstance(turn, AIMessage) else []
    if answers and (others := [call for call in calls if call["id"] not in answers]):
        return ModelResponse([AIMessage(**with_calls(turn.model_dump(), others))])
    return response


# For every agent, listed after its gate.
UPKEEP: list[AgentMiddleware[Any, Any, Any]] = [
    Once(),
    ToolErrorMiddleware(lambda error, _: why_failed(error)),
    refuse_added_arguments,
]
