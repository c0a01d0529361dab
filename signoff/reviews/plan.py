"""What the server must be asked to do for a decision."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from signoff.errors import Invalid
from signoff.reviews import conversation, preview
from signoff.reviews.decisions import differing, identical
from signoff.reviews.frames import EDITED_CALLS, Frame
from signoff.reviews.json_values import Json
from signoff.reviews.messages import read_messages
from signoff.translatable import words


@dataclass(frozen=True)
class Plan:
    then: Literal["resume", "settle", "continue", "wait", "end"]
    """What to do. "settle" writes the decisions on a gate's calls into the state: see `gates`."""
    answer: Any = None
    """The value with which to resume the interrupt."""
    state: Json = field(default_factory=dict)
    """The new values of the keys that change first."""
    as_node: str | None = None
    """The node whose work `state` is. That node then does not run."""


def changed(values: Json, given: Mapping[str, Any]) -> Json:
    """Check a state edit, and return its keys that differ from `values`."""
    wanted = dict(given)
    if "messages" in wanted:
        wanted["messages"] = _edited_messages(values.get("messages"), wanted["messages"])
    changes = differing(values, wanted)
    if not changes:
        raise Invalid(words("The edit changes nothing."))
    for key in changes.keys() & {EDITED_CALLS, preview.STATE_KEY}:
        raise Invalid(
            words("{key} cannot be edited. To change a call, decide it with an edit.", key=key)
        )
    return changes


def _edited_messages(old: Any, given: Any) -> Any:
    waiting, _ = conversation.last_turn(old)
    if conversation.is_conversation(old):
        given = conversation.merged(old, given)
        conversation.check(given, calls_may_wait=bool(waiting))
    elif conversation.is_messages(old) and conversation.is_messages(given):
        by_id = {message["id"]: message for message in old if message.get("id")}
        given = [conversation.edited_message(by_id.get(str(m.get("id")), {}), m) for m in given]
    if waiting and not conversation.last_turn(given)[0]:
        raise Invalid(
            words(
                "Without the agent's calls, this would change where the run goes, or fail its next "
                "step. To run none of them, reject the review."
            )
        )
    if conversation.is_messages(old) and not given:
        raise Invalid(
            words("The next step would fail with no message at all. Keep one, or reject.")
        )
    if conversation.is_messages(old) and conversation.is_messages(given):
        return conversation.with_authorship(old, given)
    return given


def update(values: Json, changes: Json) -> Json:
    """What to send for the changes: of messages, only those that differ or are added."""
    old, new = values.get("messages"), changes.get("messages")
    if isinstance(new, list) and conversation.is_conversation(old):
        return changes | {"messages": conversation.delta(values["messages"], new)}
    if isinstance(new, list) and isinstance(old, list) and identical(old, new[: len(old)]):
        return changes | {"messages": new[len(old) :]}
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


def mismatched_keys(values: Json, changes: Json) -> list[str]:
    """The keys that did not come out as they were meant to."""

    def same(key: str, wanted: Any) -> bool:
        if key == "messages" and conversation.is_messages(wanted):
            got, meant = read_messages(values.get(key)), read_messages(wanted)
            calls = ([call.args for m in side for call in m.calls] for side in (got, meant))
            return got == meant and identical(*calls)
        return key in values and identical(values[key], wanted)

    return [key for key, wanted in changes.items() if not same(key, wanted)]
