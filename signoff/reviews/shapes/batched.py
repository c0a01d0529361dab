"""The middleware's default: one interrupt for all the gated calls of a turn.

LangChain's Python middleware spells the keys in snake case, and its JavaScript one in camel case.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from signoff.errors import Invalid
from signoff.reviews import langchain_format
from signoff.reviews.actions import Action
from signoff.reviews.decisions import Decision
from signoff.reviews.review import Review


@dataclass(frozen=True)
class Batched:
    camel: bool

    def read(self, interrupt: Mapping[str, Any]) -> tuple[Action, ...] | None:
        value = interrupt["value"] if isinstance(interrupt["value"], dict) else {}
        match value.get(self._key("action_requests")), value.get(self._key("review_configs")):
            case [_, *_] as requests, list(configs):
                actions = tuple(filter(None, (self._action(each, configs) for each in requests)))
                return actions if len(actions) == len(requests) else None
        return None

    def answer(self, review: Review, decisions: Sequence[Decision]) -> Any:
        written = map(langchain_format.write, review.actions, decisions)
        return {"decisions": [{self._key(k): v for k, v in each.items()} for each in written]}

    def parse(self, wire: Any) -> Sequence[Decision]:
        match wire:
            case {"decisions": list(decisions)}:
                key = self._key("edited_action")
                return [langchain_format.parse(each, n, key) for n, each in enumerate(decisions, 1)]
        raise Invalid('The answer must be {"decisions": […]}, with a decision for each action.')

    def _action(self, request: Any, configs: list[Any]) -> Action | None:
        keys = [self._key(key) for key in ("action_name", "allowed_decisions", "args_schema")]
        for config in (config for config in configs if isinstance(config, dict)):
            match request, *map(config.get, keys):
                case {"name": str(name), "args": dict(args)}, configured, list(names), schema if (
                    configured == name and (allowed := langchain_format.allowed(names))
                ):
                    description = str(request.get("description") or "")
                    usable = isinstance(schema, dict) and isinstance(schema.get("properties"), dict)
                    return Action(
                        name, args, allowed, description, schema=schema if usable else None
                    )
        return None

    def _key(self, snake: str) -> str:
        return re.sub("_(.)", lambda match: match[1].upper(), snake) if self.camel else snake
