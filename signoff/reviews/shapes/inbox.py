"""Agent Inbox's `HumanInterrupt`: alone, in a list, or either as a JSON string."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, assert_never

from signoff.errors import Invalid
from signoff.reviews import langchain_format
from signoff.reviews.actions import Action
from signoff.reviews.arguments import edited_args
from signoff.reviews.decisions import Approve, Decision, DecisionType, Edit, Reject, Respond
from signoff.reviews.json_values import Json
from signoff.reviews.review import Review

_FLAGS: dict[DecisionType, str] = {
    "approve": "allow_accept",
    "edit": "allow_edit",
    "reject": "allow_ignore",
    "respond": "allow_respond",
}


def read(interrupt: Mapping[str, Any]) -> tuple[Action, ...] | None:
    value = interrupt["value"]
    if isinstance(value, str):
        try:
            value = json.loads(value)
            json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            return None
    requests = value if isinstance(value, list) else [value]
    actions = tuple(filter(None, map(_action, requests)))
    return actions if actions and len(actions) == len(requests) else None


def _action(request: Any) -> Action | None:
    match request:
        case {"action_request": {"action": str(name), "args": dict(args)}, "config": dict(config)}:
            allowed = tuple(kind for kind, flag in _FLAGS.items() if config.get(flag) is True)
            description = str(request.get("description") or "")
            return Action(name, args, allowed, description) if allowed else None
    return None


def answer(review: Review, decisions: Sequence[Decision]) -> Any:
    return list(map(_response, review.actions, decisions))


def _response(action: Action, decision: Decision) -> Json:
    langchain_format.check_allowed(action, decision)
    match decision:
        case Approve():
            return {"type": "accept", "args": {"action": action.name, "args": action.args}}
        case Edit():
            return {
                "type": "edit",
                "args": {"action": action.name, "args": edited_args(action, decision)},
            }
        case Reject():  # the format has no place for a reason
            return {"type": "ignore", "args": None}
        case Respond():
            return {"type": "response", "args": langchain_format.response(action.name, decision)}
        case _:
            assert_never(decision)


def parse(wire: Any) -> Sequence[Decision]:
    return [_decision(each) for each in (wire if isinstance(wire, list) else [None])]


def _decision(response: Any) -> Decision:
    match response:
        case {"type": "accept"}:
            return Approve()
        case {"type": "edit", "args": {"action": str(name), "args": dict(args)}}:
            return Edit.call(name, args)
        case {"type": "ignore"}:
            return Reject()
        case {"type": "response", "args": words}:
            return Respond(words)
    raise Invalid(
        'The answer must be a list with a {"type": …, "args": …} for each request. The type is '
        'accept, ignore, response or edit, whose args are {"action": "…", "args": {…}}.'
    )
