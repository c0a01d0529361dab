"""The middleware's default: one interrupt for all the gated calls of a turn."""

from collections.abc import Mapping, Sequence
from typing import Any

from signoff.reviews import langchain_format
from signoff.reviews.decisions import Decision
from signoff.reviews.review import Action, Review


def read(interrupt: Mapping[str, Any]) -> tuple[Action, ...] | None:
    match interrupt["value"]:
        case {"action_requests": [_, *_] as requests, "review_configs": list(configs)}:
            actions = tuple(filter(None, (_action(request, configs) for request in requests)))
            return actions if len(actions) == len(requests) else None
    return None


def _action(request: Any, configs: list[Any]) -> Action | None:
    for config in configs:
        match request, config:
            case (
                {"name": str(name), "args": dict(args)},
                {"action_name": configured, "allowed_decisions": list(names)},
            ) if configured == name and (allowed := langchain_format.allowed(names)):
                return Action(name, args, allowed, str(request.get("description") or ""))
    return None


def answer(review: Review, decisions: Sequence[Decision]) -> Any:
    return {"decisions": list(map(langchain_format.write, review.actions, decisions))}
