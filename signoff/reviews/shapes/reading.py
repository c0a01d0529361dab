"""Reading a pause of any shape as a review."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Protocol

from signoff.reviews import gates, preview, warnings
from signoff.reviews.actions import Action
from signoff.reviews.decisions import Decision
from signoff.reviews.frames import Frame
from signoff.reviews.json_values import digest
from signoff.reviews.review import Review
from signoff.reviews.review_ids import review_id
from signoff.reviews.shapes import breakpoint, inbox, own, per_call, question
from signoff.reviews.shapes.batched import Batched
from signoff.reviews.type_hints import looks_altered

# In a thread's metadata. The first changes with an edit or a repair that leaves an interrupt as it
# was. The second gives the earlier id of each interrupt that was only raised again.
REVISION, EARLIER_IDS = "signoff_revision", "signoff_earlier_ids"


class Shape(Protocol):
    def read(self, interrupt: Mapping[str, Any]) -> tuple[Action, ...] | None:
        """The interrupt's actions, or None if it has another shape."""

    def answer(self, review: Review, decisions: Sequence[Decision]) -> Any:
        """The value to resume with. Raises `Invalid` for one that the graph would not accept."""

    def parse(self, wire: Any) -> Sequence[Decision]:
        """The decisions in a value that another client resumes with, or `Invalid`."""


# A question fits every interrupt, so it comes last.
SHAPES: dict[str, Shape] = {
    "own": own,
    "batched": Batched(camel=False),
    "camel": Batched(camel=True),
    "per_call": per_call,
    "inbox": inbox,
    "question": question,
}


@dataclass(frozen=True)
class PauseLocation:
    """What all the reviews of a thread share."""

    thread_id: str
    graph: str
    since: datetime


def first_id(interrupt: Mapping[str, Any], metadata: Mapping[str, Any]) -> Any:
    earlier = metadata.get(EARLIER_IDS)
    return (earlier if isinstance(earlier, dict) else {}).get(interrupt["id"], interrupt["id"])


def id_of(thread_id: str, interrupt: Mapping[str, Any], metadata: Mapping[str, Any]) -> str:
    pause = [first_id(interrupt, metadata), interrupt["value"], metadata.get(REVISION)]
    return review_id(thread_id, pause)


def read_interrupt(
    place: PauseLocation,
    interrupt: Mapping[str, Any],
    previews: Any,
    metadata: Mapping[str, Any],
    *,
    altered: bool | None = None,
) -> Review:
    name, actions = next(
        (name, actions)
        for name, shape in SHAPES.items()
        if (actions := shape.read(interrupt)) is not None
    )
    schema = interrupt.get("response_schema")
    review = Review(
        id=id_of(place.thread_id, interrupt, metadata),
        **vars(place),
        kind="actions" if actions else "question",
        actions=tuple(
            replace(a, preview=a.preview or preview.find(previews, a.name, a.args)) for a in actions
        ),
        value=None if actions else interrupt["value"],
        schema=None if actions or not isinstance(schema, dict) else schema,
        error=interrupt.get("error"),
        shape=name,
        interrupt_id=interrupt["id"],
        node=interrupt.get("node", ""),
        warnings=tuple(interrupt.get("warnings", ())),
        **own.extra_review_fields(interrupt) if name == "own" else {},
    )
    return _reject_only_if_altered(review, altered)


def _reject_only_if_altered(review: Review, altered: bool | None) -> Review:
    """Allow only rejection if the server altered a value, and so hides what would run.

    Where it is not known whether it was altered, any sign of that counts.
    """
    if altered is None:
        calls = (*review.actions, *review.retried)
        altered = looks_altered(review.value) or any(
            looks_altered(call.args, call.description) for call in calls
        )
    if not altered:
        return review
    return replace(
        review,
        actions=tuple(replace(action, allowed=("reject",)) for action in review.actions),
        warnings=(warnings.ALTERED, *review.warnings),
        only_rejection=True,
    )


def read_breakpoint(place: PauseLocation, frames: Sequence[Frame]) -> Review | None:
    """Read all of a thread's breakpoints as one review, since one run passes them all."""
    held = [frame for frame in frames if frame.held]
    if not held:
        return None
    offered = [breakpoint.read(frame) for frame in held]
    actions = tuple(action for actions, _ in offered for action in actions)
    if len(held) > 1:
        actions = tuple(replace(action, allowed=("approve", "reject")) for action in actions)
    seen = [[frame.checkpoint.get("checkpoint_id"), frame.held, frame.values] for frame in held]
    review = Review(
        id=review_id(place.thread_id, seen),
        **vars(place),
        kind="breakpoint",
        actions=actions,
        next=tuple({"/".join((*f.path, node)): None for f in held for node in f.held}),
        results=offered[0][1] if len(held) == 1 else (),
    )
    altered = any(frame.altered for frame in held)
    sure = all(frame.exactness and not frame.exactness.typed for frame in held)
    return _reject_only_if_altered(review, altered if altered or sure else None)


def read_failure(place: PauseLocation, frames: Sequence[Frame], run_id: str, error: str) -> Review:
    """Read a failed step as a breakpoint. It shows no calls: an edit may have replaced them."""
    # A subagent's calls are in no state that can be read, only in the pause that it last raised.
    hidden = (
        each for frame in frames for each in frame.interrupts if not gates.calls_of(each, frame)
    )
    asked = [action for each in hidden for action in read_interrupt(place, each, None, {}).actions]
    pending = [action for frame in frames for action in breakpoint.read(frame)[0]]
    calls = {digest([action.name, action.args]): action for action in (*asked, *pending)}
    review = Review(
        review_id(place.thread_id, run_id),
        **vars(place),
        kind="breakpoint",
        actions=(),
        error=error,
        next=tuple(dict.fromkeys(frames[0].next)),
        node="/".join((*frames[-1].path, *frames[-1].next[:1])),
        retried=tuple(calls.values()),
    )
    return _reject_only_if_altered(review, any(frame.altered for frame in frames) or None)


def unreadable(place: PauseLocation, error: str) -> Review:
    """Build a review for a thread whose state the server cannot give, so that it is listed."""
    identity = review_id(place.thread_id, "unreadable")
    return Review(
        identity, **vars(place), kind="breakpoint", actions=(), error=error, only_rejection=True
    )
