"""A review, its actions and its id."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from signoff.errors import Invalid
from signoff.text import one_line

Json = dict[str, Any]
DecisionType = Literal["approve", "edit", "reject", "respond"]
Kind = Literal["actions", "question"]

_ID = re.compile(r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.[0-9a-f]{16}")


@dataclass(frozen=True)
class Action:
    """A proposed tool call."""

    name: str
    args: Json
    allowed: tuple[DecisionType, ...]
    description: str = ""
    schema: Json | None = field(default=None, repr=False)
    """The JSON Schema of `args`, where the pause gives one."""

    @property
    def note(self) -> str:
        """What the description adds. The middleware's default only repeats the name and args."""
        note = self.description.partition(f"\n\nTool: {self.name}\nArgs: ")[0]
        return "" if note == "Tool execution requires approval" else note


@dataclass(frozen=True)
class Review:
    """One thing that waits for a person."""

    id: str
    thread_id: str
    graph: str
    since: datetime
    kind: Kind
    actions: tuple[Action, ...]
    value: Any
    """What a question asks. None for the other kinds."""
    shape: str = field(repr=False)
    interrupt_id: str = field(repr=False)

    @property
    def title(self) -> str:
        return ", ".join(action.name for action in self.actions) or self.kind


def review_id(thread_id: str, pause: Any) -> str:
    """An id that names this pause with this content, and never anything else."""
    digest = hashlib.sha256(json.dumps(pause, sort_keys=True).encode()).hexdigest()
    return f"{thread_id}.{digest[:16]}"


def parse_id(typed: str) -> tuple[str, str]:
    """The review id as pasted, tidied, and the thread id in it."""
    match = _ID.fullmatch(typed.strip().lower())
    if not match:
        raise Invalid(
            f"{one_line(typed, 80)!r} is not a review id. Copy the whole id from: signoff list"
        )
    return match[0], match[1]
