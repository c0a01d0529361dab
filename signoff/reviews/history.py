"""A thread's checkpoints, and what changed at each."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from signoff.reviews import conversation
from signoff.reviews.frames import values_of
from signoff.reviews.messages import Message, read_messages
from signoff.reviews.review import Json


@dataclass(frozen=True)
class Checkpoint:
    id: str
    at: datetime
    source: str
    """"input", "loop" (a step ran), "update" (an edit) or "fork"."""
    ran: tuple[str, ...]
    """The nodes of the step that led here."""
    next: tuple[str, ...]
    changes: Json
    """The new value of each key that changed. A conversation is given by the next two instead."""
    messages: tuple[Message, ...]
    """Those that were added or changed."""
    removed: tuple[str, ...]
    """The ids of those that were removed."""


def read_checkpoint(state: Mapping[str, Any], parent: Mapping[str, Any] | None) -> Checkpoint:
    old, new = values_of(parent) if parent else {}, values_of(state)
    changes = {key: value for key, value in new.items() if key not in old or old[key] != value}
    messages: tuple[Message, ...] = ()
    removed: tuple[str, ...] = ()
    talk = changes.get("messages")
    if talk == [] or conversation.is_conversation(talk):
        was = {message.id: message for message in read_messages(old.get("messages"))}
        now = read_messages(changes.pop("messages"))
        messages = tuple(message for message in now if was.pop(message.id, None) != message)
        removed = tuple(was)
    source = str((state["metadata"] or {}).get("source", ""))
    return Checkpoint(
        id=state["checkpoint"]["checkpoint_id"],
        at=datetime.fromisoformat(state["created_at"]),
        source=source,
        ran=_nodes(parent) if parent and source == "loop" else (),
        next=_nodes(state),
        changes=changes,
        messages=messages,
        removed=removed,
    )


def _nodes(state: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple({task["name"]: None for task in state["tasks"]})
