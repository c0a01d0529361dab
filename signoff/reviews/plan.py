"""What the server must be asked to do for a decision."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from signoff.errors import Invalid
from signoff.reviews import conversation
from signoff.reviews.decisions import Reject, identical
from signoff.reviews.frames import Frame
from signoff.reviews.messages import read_messages
from signoff.reviews.review import Json


@dataclass(frozen=True)
class Plan:
    then: Literal["resume", "continue", "wait", "amend", "end"]
    """To wait is to save `state` in a new checkpoint, and to amend is to save it in mid-step."""
    answer: Any = None
    """For the interrupt, with "resume"."""
    state: Json = field(default_factory=dict)
    """The new values of the keys that change first."""
    as_node: str | None = None
    """The node whose work `state` is. That node then does not run."""


def ending(root: Frame, rejections: list[Reject]) -> Plan:
    """End the run, and close the calls that it leaves open. The last reason serves for the rest."""
    messages = root.values.get("messages")
    calls, _ = conversation.last_turn(messages)
    reasons = rejections + rejections[-1:] * len(calls)
    closing = list(map(conversation.result_for, calls, reasons))
    return Plan("end", state={"messages": [*root.values["messages"], *closing]} if closing else {})


def changed(values: Json, given: Mapping[str, Any]) -> Json:
    """The keys of a state edit that differ from `values`, checked."""
    wanted = dict(given)
    if "messages" in wanted and conversation.is_conversation(old := values.get("messages")):
        wanted["messages"] = conversation.merged(values["messages"], wanted["messages"])
        waiting, _ = conversation.last_turn(old)
        conversation.check(wanted["messages"], calls_may_wait=bool(waiting))
    changes = {k: v for k, v in wanted.items() if k not in values or not identical(values[k], v)}
    if not changes:
        raise Invalid("The edit changes nothing.")
    return changes


def update(values: Json, changes: Json) -> Json:
    """What to send for the changes: of a conversation, only the messages that differ."""
    if "messages" in changes and conversation.is_conversation(values.get("messages")):
        return changes | {"messages": conversation.delta(values["messages"], changes["messages"])}
    return changes


def only_rewords(frame: Frame, messages: Any) -> bool:
    """Whether the edit keeps the order, and the last turn with its results, as they are."""
    old = frame.values.get("messages")
    if not conversation.is_conversation(old):
        return False
    _, results = conversation.last_turn(old)
    kept = -len(results) - 1
    same_ids = [m["id"] for m in frame.values["messages"]] == [m["id"] for m in messages]
    return same_ids and identical(frame.values["messages"][kept:], messages[kept:])


def missed(values: Json, changes: Json) -> list[str]:
    """The keys that did not come out as they were meant to."""

    def same(key: str, wanted: Any) -> bool:
        if key == "messages" and conversation.is_conversation(wanted):
            got, meant = read_messages(values.get(key)), read_messages(wanted)
            calls = ([call.args for m in side for call in m.calls] for side in (got, meant))
            return got == meant and identical(*calls)
        return key in values and bool(values[key] == wanted)

    return [key for key, wanted in changes.items() if not same(key, wanted)]
