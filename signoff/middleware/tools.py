"""Describes a tool for its review, and restricts it to the arguments that may run."""

from dataclasses import replace
from typing import Any, get_args

from langchain.tools import BaseTool, ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools.base import get_all_basemodel_annotations
from pydantic import BaseModel, PydanticUserError

from signoff.middleware.records import error_fields, message_for
from signoff.reviews import Action, DecisionType
from signoff.reviews.decisions import identical
from signoff.reviews.json_values import Json

_CHANGED = "This call did not run: a middleware changed its arguments after they had been approved."
_AGAIN = "This call was approved to run once, and has been tried. It is not tried again."


def describe_action(action: Action, tool: BaseTool | None) -> Action:
    """Add the tool's description, schema and hints to the action, and allow every decision."""
    action = replace(action, allowed=get_args(DecisionType))
    if not tool:
        return action
    metadata = tool.metadata or {}
    # LangChain's own MCP tools keep the annotations apart, and langchain-mcp-adapters' do not.
    hints = metadata.get("mcp", {}).get("tool", {}).get("annotations") or {
        name: value for name, value in metadata.items() if name.endswith("Hint")
    }
    hints = {name: value for name, value in hints.items() if value is not None}
    return replace(action, about=tool.description, schema=_schema(tool), hints=hints)


def _schema(tool: BaseTool) -> Json | None:
    schema: Any = tool.tool_call_schema
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        try:
            return schema.model_json_schema()
        except PydanticUserError:
            return None
    return schema if isinstance(schema, dict) else None


def restrict_to_args(tool: BaseTool, args: Json, *, once: bool) -> BaseTool:
    """Copy the tool so that it refuses other arguments, which an inner middleware could give."""
    tries: list[None] = []

    def refusal(call: Any) -> ToolMessage | None:
        tries.append(None)
        if not _same_args(call["args"], args, tool):
            return message_for(call, error_fields(_CHANGED))
        return message_for(call, error_fields(_AGAIN)) if once and tries[1:] else None

    def invoke(call: Any, *more: Any, **named: Any) -> Any:
        return refusal(call) or tool.invoke(call, *more, **named)

    async def ainvoke(call: Any, *more: Any, **named: Any) -> Any:
        return refusal(call) or await tool.ainvoke(call, *more, **named)

    return tool.model_copy(update={"invoke": invoke, "ainvoke": ainvoke})


def _same_args(given: Json, args: Json, tool: BaseTool) -> bool:
    """Whether `given` equals `args`, apart from what the `ToolNode` injects, such as the state."""
    given = {name: value for name, value in given.items() if not isinstance(value, ToolRuntime)}
    if given.keys() != args.keys():
        injected = get_all_basemodel_annotations(tool.get_input_schema()).keys() - tool.args.keys()
        given, args = (
            {k: v for k, v in each.items() if k not in injected} for each in (given, args)
        )
    return identical(given, args)
