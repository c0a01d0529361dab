"""The middleware with `interrupt_mode="per_call"`: one interrupt for each gated call."""

from collections.abc import Mapping, Sequence
from typing import Any

from signoff.reviews import langchain_format
from signoff.reviews.actions import Action
from signoff.reviews.decisions import Decision
from signoff.reviews.json_values import Json
from signoff.reviews.review import Review


def read(interrupt: Mapping[str, Any]) -> tuple[Action, ...] | None:
    match interrupt["value"], interrupt.get("response_schema"):
        case {"type": "tool_approval", "name": str(name), "args": dict(args)} as call, dict(schema):
            try:
                branches = _branches(schema)
                args_schema = _args_schema(branches["edit"], schema) if "edit" in branches else None
            except (LookupError, TypeError, AttributeError):
                return None
            allowed = langchain_format.allowed(list(branches))
            description = str(call.get("description") or "")
            return (
                (Action(name, args, allowed, description, schema=args_schema),) if allowed else None
            )
    return None


def _branches(schema: Json) -> dict[str, Json]:
    """Map each allowed decision to its branch of the schema, which may itself be the only one."""
    branches = [_resolve_ref(branch, schema) for branch in schema.get("oneOf", [schema])]
    return {branch["properties"]["type"]["const"]: branch for branch in branches}


def _args_schema(edit: Json, schema: Json) -> Json | None:
    call = _resolve_ref(edit["properties"]["edited_action"], schema)
    args = _resolve_ref(call["properties"]["args"], schema)
    return {**args, "$defs": schema["$defs"]} if "properties" in args else None


def _resolve_ref(node: Json, schema: Json) -> Json:
    return schema["$defs"][node["$ref"].removeprefix("#/$defs/")] if "$ref" in node else node


def answer(review: Review, decisions: Sequence[Decision]) -> Any:
    return langchain_format.write(review.actions[0], decisions[0])


def parse(wire: Any) -> Sequence[Decision]:
    return [langchain_format.parse(wire, 1)]
