"""A thread's checkpoints, and what changed at each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from signoff.reviews import conversation
from signoff.reviews.decided import Decided, acts_in, as_decided
from signoff.reviews.decisions import differing
from signoff.reviews.frames import values_of
from signoff.reviews.json_values import Json
from signoff.reviews.messages import Message, read_messages
from signoff.translatable import words

Event = Literal["input", "step", "edit", "decision", "end", "fork", "retry"]


@dataclass(frozen=True)
class Checkpoint:
    id: str
    at: datetime
    source: str
    """As the server says: "input", "loop" (a step ran), "update" (a write) or "fork"."""
    ran: tuple[str, ...]
    """The nodes of the step that led here."""
    next: tuple[str, ...]
    changes: Json
    """The new value of each key that changed. A conversation is given by the next two instead."""
    messages: tuple[Message, ...]
    """The messages that were added or changed."""
    removed: tuple[str, ...]
    """The ids of the messages that were removed."""
    event: Event = "step"
    """What made it. To the server, every write is an update and every copy a fork."""
    error: str = ""
    """Why the next step failed, when it was tried from here."""
    decided: tuple[Decided, ...] = ()
    """The decisions on what waited here."""
    inherited: bool = False
    """Whether it happened in the thread of which this one is a fork."""

    @property
    def headline(self) -> str:
        what = {
            "input": words("New input"),
            "step": words("Ran: {nodes}", nodes=", ".join(self.ran)),
            "edit": words("The state was edited"),
            "decision": words("A decision was written into the state"),
            "end": words("The run was ended"),
            "fork": words("Forked"),
            "retry": words("The failed step was begun again"),
        }[self.event]
        return words("{what} (in the original thread)", what=what) if self.inherited else what


def read_checkpoint(
    state: Mapping[str, Any], parent: Mapping[str, Any] | None, decisions: Sequence[Decided] = ()
) -> Checkpoint:
    """Describe a checkpoint by comparing it with its parent.

    `decisions` are all of the thread's, oldest first.
    """
    old, new = values_of(parent) if parent else {}, values_of(state)
    changes = differing(old, new)
    messages: tuple[Message, ...] = ()
    removed: tuple[str, ...] = ()
    talk = changes.get("messages")
    if talk == [] or conversation.is_conversation(talk):
        was = {message.id: message for message in read_messages(old.get("messages"))}
        now = read_messages(changes.pop("messages"))
        messages = tuple(message for message in now if was.pop(message.id, None) != message)
        removed = tuple(was)
    source, own_id = (
        str((state["metadata"] or {}).get("source", "")),
        state["checkpoint"]["checkpoint_id"],
    )
    checkpoint = Checkpoint(
        id=own_id,
        at=datetime.fromisoformat(state["created_at"]),
        source=source,
        ran=_nodes(parent) if parent and source == "loop" else (),
        next=_nodes(state),
        changes=changes,
        messages=as_decided(messages, acts_in(decisions)),
        removed=removed,
        error="\n".join({str(task["error"]): None for task in state["tasks"] if task.get("error")}),
        decided=tuple(each for each in decisions if each.checkpoint == own_id),
    )
    return replace(
        checkpoint, event=_classify(checkpoint, bool(parent and parent["tasks"]), decisions)
    )


def _classify(made: Checkpoint, was_waiting: bool, decisions: Sequence[Decided]) -> Event:
    if made.source not in ("update", "fork"):
        return "input" if made.source == "input" else "step"
    # Ids grow with time, and a decision is put on record after its writes.
    writers = (d for d in decisions if d.checkpoint and d.checkpoint < made.id and made.at <= d.at)
    writer = next(writers, None)
    if made.source == "fork":
        return "retry" if writer else "fork"
    if (
        writer
        and set(writer.types) == {"edit"}
        and any(act.deed in ("edit state", "edit result") for act in writer.acts)
    ):
        return "edit"
    if not made.next and (was_waiting or not (made.changes or made.messages or made.removed)):
        return "end"
    closes = made.messages and all(each.stopped or each.unknown for each in made.messages)
    return "decision" if writer or closes else "edit"


def _nodes(state: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple({task["name"]: None for task in state["tasks"]})
