"""The wire shapes of a pause. Each module reads one, and writes its answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Protocol

from signoff.errors import Invalid
from signoff.reviews import plan, preview
from signoff.reviews.choices import Choice
from signoff.reviews.decisions import Close, Decision, Edit, Reject
from signoff.reviews.frames import WHOLE, Frame
from signoff.reviews.plan import Plan
from signoff.reviews.review import Action, Json, Review, need_one_each, review_id
from signoff.reviews.shapes import breakpoint, inbox, per_call, question
from signoff.reviews.shapes.batched import Batched


class Shape(Protocol):
    def read(self, interrupt: Mapping[str, Any]) -> tuple[Action, ...] | None:
        """The interrupt's actions, or None if it has another shape."""

    def answer(self, review: Review, decisions: Sequence[Decision]) -> Any:
        """The value to resume with. Raises `Invalid` for one that the graph would not accept."""

    def parse(self, wire: Any) -> Sequence[Decision]:
        """The decisions in a value that another client resumes with, or `Invalid`."""


# A question fits every interrupt, so it comes last.
_SHAPES: dict[str, Shape] = {
    "batched": Batched(camel=False),
    "camel": Batched(camel=True),
    "per_call": per_call,
    "inbox": inbox,
    "question": question,
}


@dataclass(frozen=True)
class Place:
    """What all the reviews of a thread share."""

    thread_id: str
    graph: str
    since: datetime


def id_of(thread_id: str, interrupt: Mapping[str, Any], revision: Any) -> str:
    """`revision` changes with an edit that leaves the interrupt as it was."""
    return review_id(thread_id, [interrupt["id"], interrupt["value"], revision])


def read_interrupt(
    place: Place, interrupt: Mapping[str, Any], previews: Any, revision: Any
) -> Review:
    name, actions = next(
        (name, actions)
        for name, shape in _SHAPES.items()
        if (actions := shape.read(interrupt)) is not None
    )
    schema = interrupt.get("response_schema")
    return Review(
        id=id_of(place.thread_id, interrupt, revision),
        **vars(place),
        kind="actions" if actions else "question",
        actions=tuple(replace(a, preview=preview.find(previews, a.name, a.args)) for a in actions),
        value=None if actions else interrupt["value"],
        schema=None if actions or not isinstance(schema, dict) else schema,
        shape=name,
        interrupt_id=interrupt["id"],
        node=interrupt.get("node", ""),
    )


def read_breakpoint(place: Place, frames: Sequence[Frame]) -> Review | None:
    """One run passes all of a thread's breakpoints, so together they are one review."""
    held = [frame for frame in frames if frame.held]
    if not held:
        return None
    offered = [breakpoint.read(frame) for frame in held]
    actions = tuple(action for actions, _ in offered for action in actions)
    if len(held) > 1:
        actions = tuple(replace(action, allowed=("approve", "reject")) for action in actions)
    seen = [[frame.checkpoint.get("checkpoint_id"), frame.held, frame.values] for frame in held]
    return Review(
        id=review_id(place.thread_id, seen),
        **vars(place),
        kind="breakpoint",
        actions=actions,
        next=tuple({"/".join((*f.path, node)): None for f in held for node in f.held}),
        results=offered[0][1] if len(held) == 1 else (),
    )


def read_failure(place: Place, frames: Sequence[Frame], run_id: str, error: str) -> Review:
    """A failed step, offered as a breakpoint. It shows no calls: an edit may have replaced them."""
    return Review(
        review_id(place.thread_id, run_id),
        **vars(place),
        kind="breakpoint",
        actions=(),
        error=error,
        next=tuple(dict.fromkeys(frames[0].next)),
        node="/".join((*frames[-1].path, *frames[-1].next[:1])),
        retried=tuple(action for frame in frames for action in breakpoint.read(frame)[0]),
    )


def unreadable(place: Place, error: str) -> Review:
    """A paused thread whose state the server cannot give. It is listed so that it does not hide."""
    identity = review_id(place.thread_id, error)
    return Review(identity, **vars(place), kind="breakpoint", actions=(), error=error)


def frame_of(review: Review, frames: Sequence[Frame]) -> Frame:
    """The graph or subgraph in which the review's pause is."""
    if review.kind == "breakpoint":
        return next((frame for frame in frames if frame.held), frames[0])
    return next(f for f in frames if any(i["id"] == review.interrupt_id for i in f.interrupts))


def answer(review: Review, frames: Sequence[Frame], decisions: Sequence[Decision]) -> Plan:
    frame = frame_of(review, frames)
    kinds = [type(decision) for decision in decisions]
    if Close in kinds or (review.kind == "question" and kinds == [Reject]):
        return plan.ending(frames[0], [each for each in decisions if isinstance(each, Reject)])
    edits = [each for each in decisions if isinstance(each, Edit) and each.of_state]
    if edits and len(edits) == len(decisions):
        _check_editable(review, frame)
        changes = breakpoint.state_edit(review, frame, edits)
        return Plan("continue" if review.kind == "breakpoint" else "wait", state=changes)
    if review.kind != "breakpoint":
        need_one_each(review, decisions)
        return Plan("resume", _SHAPES[review.shape].answer(review, decisions))
    if sum(bool(frame.held) for frame in frames) > 1:
        if {decision.type for decision in decisions} not in ({"approve"}, {"reject"}):
            raise Invalid("Several subgraphs wait here together. Approve or reject them as one.")
        decisions = decisions[:1]
    return breakpoint.answer(review, frame, frames[0], decisions)


def state_changes(review: Review, frames: Sequence[Frame], choice: Choice) -> Json:
    """The new values of the state keys that the choice edits on purpose."""
    if not choice.edits_state:
        return {}
    edits = choice.decisions if choice.state_alone else [Edit.state(choice.state)]
    return answer(review, frames, edits).state


def after_edit(review: Review, frames: Sequence[Frame], changes: Mapping[str, Any]) -> Review:
    """With the calls and results that a state edit would leave. A breakpoint reads them from it."""
    if review.kind != "breakpoint":
        return review
    at = frame_of(review, frames)
    frames = [replace(f, values={**f.values, **changes}) if f is at else f for f in frames]
    after = read_breakpoint(Place(review.thread_id, review.graph, review.since), frames)
    return replace(review, actions=after.actions, results=after.results) if after else review


def check_answer(review: Review, wire: Any) -> Choice:
    """The decisions in another client's answer, or `Invalid` if a desk would not have sent them."""
    shape = _SHAPES[review.shape]
    decisions = shape.parse(wire)
    need_one_each(review, decisions)
    shape.answer(review, decisions)
    return Choice(tuple(decisions))


def _check_editable(review: Review, frame: Frame) -> None:
    if review.error:
        raise Invalid("The state of a failed step cannot be edited. Approve it, or reject it.")
    if WHOLE in frame.values or not frame.next:
        raise Invalid("The server gives no keys or no next step here, so nothing can be edited.")
