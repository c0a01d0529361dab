"""The reviews that wait in a thread's frames, with what only the frames can tell of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from signoff.reviews import conversation, gates, preview, shapes, warnings
from signoff.reviews.frames import Frame
from signoff.reviews.json_values import Json
from signoff.reviews.review import Review
from signoff.reviews.review_ids import review_id

LastDecided = tuple[str, int]
"""The id of the review that a thread's last run decided, and how many runs in a row have."""


def at_interrupts(
    place: shapes.PauseLocation, frames: Sequence[Frame], metadata: Mapping[str, Any]
) -> list[Review]:
    def read(frame: Frame, interrupt: Json) -> Review:
        previews = frame.values.get(preview.STATE_KEY)
        ids = {interrupt["id"], *(call.id for call in gates.calls_of(interrupt, frame))}
        sure = frame.exactness and not frame.on_server  # the saver has this very interrupt
        altered = True if ids & frame.altered else False if sure else None
        review = shapes.read_interrupt(place, interrupt, previews, metadata, altered=altered)
        if review.call_key:  # `Signoff()` tells its answers apart, and repeats no call
            return review
        told = [warnings.CROSSED_ANSWERS] * _answers_may_cross(frame, interrupt)
        told += [warnings.STARTS_AGAIN] * bool(interrupt.get("own") and not interrupt.get("first"))
        return replace(review, warnings=tuple(dict.fromkeys([*review.warnings, *told])))

    return [read(frame, interrupt) for frame in frames for interrupt in frame.interrupts]


def at_breakpoint(
    place: shapes.PauseLocation, frames: Sequence[Frame], decided: LastDecided | None
) -> list[Review]:
    """Return the review at the thread's breakpoint, as a list of one or none.

    A run can stop again with no new checkpoint, and that is another review.
    """
    if not (review := shapes.read_breakpoint(place, frames)):
        return []
    again = times_decided(review, decided)
    return [replace(review, id=review_id(place.thread_id, [review.id, again])) if again else review]


def times_decided(review: Review, decided: LastDecided | None) -> int:
    """Count the runs in a row that have decided this very review."""
    return decided[1] if decided and decided[0] == review.id else 0


def _answers_may_cross(frame: Frame, interrupt: Json) -> bool:
    """Whether the answer could reach another call of the same step.

    LangGraph hands a task's answers to its `interrupt()` calls in whatever order they come.
    """
    calls, _ = conversation.last_turn(frame.values.get("messages"))
    return len(calls) > 1 and not frame.sent and not gates.calls_of(interrupt, frame)
