"""What a state edit may do to the calls that wait."""

from collections.abc import Mapping
from typing import Any

from signoff.errors import Invalid
from signoff.reviews import conversation, gates, warnings
from signoff.reviews.decisions import identical
from signoff.reviews.frames import Frame
from signoff.reviews.json_values import Json
from signoff.reviews.messages import Call
from signoff.reviews.review import Review
from signoff.translatable import words


def check_calls(review: Review, frame: Frame, changes: Json) -> None:
    """Raises `Invalid` if the edit changes a call in a way that an edit decision could not."""
    before, after = _pending(frame.values), _pending(frame.values | changes)
    if identical(list(map(vars, before)), list(map(vars, after))):
        return
    differing = [call for call in before if not _is_among(call, after)]
    for action in review.actions:
        if "edit" not in action.allowed and any(call.name == action.name for call in differing):
            raise Invalid(
                words(
                    "{tool} allows no edit, so its call cannot be changed in the state either. "
                    "Reject it, and say what to do instead.",
                    tool=action.name,
                )
            )
    if review.kind == "breakpoint":
        return
    own = [each for each in frame.interrupts if each["id"] == review.interrupt_id]
    at_gate = [call for each in own for call in gates.calls_of(each, frame)]
    same_tools = [(c.id, c.name) for c in before] == [(c.id, c.name) for c in after]
    # A task that was sent carries its own copy of the call.
    fits = same_tools and all(call in at_gate for call in differing) if at_gate else not frame.sent
    if not fits:
        raise Invalid(
            words(
                "At this pause, a state edit can change the arguments of the calls under review at "
                "a gate, and no other call. Decide the review, and edit at the next pause."
            )
        )


def interrupts_after(frame: Frame, changes: Mapping[str, Any]) -> list[Json]:
    """The frame's interrupts, with those of a gate asking about the calls as they are edited."""
    after = {call.id: call for call in _pending({**frame.values, **changes})}

    def restated(interrupt: Json) -> Json:
        calls = gates.calls_of(interrupt, frame)
        if all(_is_among(call, tuple(after.values())) for call in calls):
            return interrupt
        return gates.rewrite_interrupt(interrupt, calls, after) | {
            "warnings": [warnings.CALL_CHANGED]
        }

    return list(map(restated, frame.interrupts))


def _pending(values: Mapping[str, Any]) -> tuple[Call, ...]:
    return conversation.last_turn(values.get("messages"))[0]


def _is_among(call: Call, others: tuple[Call, ...]) -> bool:
    return any(identical(vars(call), vars(other)) for other in others)
