"""The pause of `Signoff()`: the stock middleware's batched one, for a single call.

Any client can answer that. What only we read is under the key `signoff`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from signoff.reviews import preview
from signoff.reviews.actions import Action
from signoff.reviews.decisions import Decision
from signoff.reviews.json_values import Json
from signoff.reviews.review import Review
from signoff.reviews.shapes.batched import Batched

KEY, FORMAT = "signoff", 1
_STOCK = Batched(camel=False)


def write(review: Review, call_id: str) -> Json:
    """Build the value with which `Signoff()` interrupts."""
    (action,) = review.actions
    asker = f"The subagent {review.agent} asks. Its task: {review.agent_task}" * bool(review.agent)
    told = filter(None, [asker, action.about, action.preview.short if action.preview else ""])
    config: Json = {"action_name": action.name, "allowed_decisions": list(action.allowed)}
    ours: Json = {"format": FORMAT, "key": review.call_key, "context": review.context or {}}
    ours |= {"agent": review.agent, "task": review.agent_task}
    ours |= {"about": action.about, "hints": action.hints}
    previews = [preview.entry(action.name, action.args, action.preview)] if action.preview else []
    return {
        "action_requests": [
            {"name": action.name, "args": action.args, "description": "\n\n".join(told)}
        ],
        "review_configs": [config | ({"args_schema": action.schema} if action.schema else {})],
        "tool_call_id": call_id,
        KEY: ours | {"previews": previews},
    }


def read(interrupt: Mapping[str, Any]) -> tuple[Action, ...] | None:
    match _signoff_payload(interrupt), _STOCK.read(interrupt):
        case {"about": str(about), "hints": dict(hints)} as ours, [action]:
            seen = preview.find(ours.get("previews"), action.name, action.args)
            return (replace(action, description="", about=about, hints=hints, preview=seen),)
    return None


def extra_review_fields(interrupt: Mapping[str, Any]) -> Json:
    """The fields of its review that the stock shape has no place for."""
    match _signoff_payload(interrupt):
        case {"key": str(key), "agent": str(agent), "task": str(task), "context": dict(context)}:
            return {"call_key": key, "agent": agent, "agent_task": task, "context": context}
    return {}


def answer(review: Review, decisions: Sequence[Decision]) -> Any:
    return _STOCK.answer(review, decisions)


def parse(wire: Any) -> Sequence[Decision]:
    return _STOCK.parse(wire)


def _signoff_payload(interrupt: Mapping[str, Any]) -> Any:
    match interrupt["value"]:
        case {"tool_call_id": str(), "signoff": {"format": 1} as ours}:
            return ours
    return None
