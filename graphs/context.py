"""Runtime context that survives a resume, whichever client sends it."""

from dataclasses import replace
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    ToolCallRequest,
    before_agent,
    wrap_tool_call,
)
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import ToolMessage
from langgraph.runtime import Runtime
from langgraph.types import Command
from pydantic import BaseModel

from graphs.upkeep import Run


class NoContext(BaseModel):
    """This agent takes no context."""


class _ContextState(AgentState[Any]):
    first_context: NotRequired[Annotated[Any, PrivateStateAttr]]


@before_agent(state_schema=_ContextState)
def note_context(state: _ContextState, runtime: Runtime[Any]) -> dict[str, Any]:
    return {"first_context": runtime.context.model_dump() if runtime.context else {}}


def keep_context(schema: type[BaseModel]) -> list[AgentMiddleware[Any, Any, Any]]:
    """Tools see the context of the run that was asked. The server carries none into a resume."""

    @wrap_tool_call
    async def restore_context(request: ToolCallRequest, run: Run) -> ToolMessage | Command[Any]:
        context: Any = schema(**request.state.get("first_context", {}))
        return await run(replace(request, runtime=replace(request.runtime, context=context)))

    return [note_context, restore_context]
