"""Turning decisions on a review of any shape into a plan."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from signoff.errors import Invalid
from signoff.reviews import gates, state_edits
from signoff.reviews.actions import Action
from signoff.reviews.choices import Choice
from signoff.reviews.decisions import (
    Approve,
    Decision,
    DecisionType,
    Edit,
    Reject,
    Respond,
    identical,
)
from signoff.reviews.frames import WHOLE, Frame
from signoff.reviews.json_values import Json
from signoff.reviews.plan import Plan
from signoff.reviews.review import Review, check_decision_count
from signoff.reviews.shapes import breakpoint
from signoff.reviews.shapes.reading import SHAPES, PauseLocation, read_breakpoint, read_interrupt
from signoff.translatable import words


def frame_of(review: Review, frames: Sequence[Frame]) -> Frame:
    """The graph or subgraph in which the review's pause is."""
    if review.kind == "breakpoint":
        return next((frame for frame in frames if frame.held), frames[0])
    return next(f for f in frames if any(i["id"] == review.interrupt_id for i in f.interrupts))


def interrupt_of(review: Review, frames: Sequence[Frame]) -> Json:
    return next(i for f in frames for i in f.interrupts if i["id"] == review.interrupt_id)


def answer(review: Review, frames: Sequence[Frame], decisions: Sequence[Decision]) -> Plan:
    """Check the decisions on a review, and return the plan that carries them out."""
    frame = frame_of(review, frames)
    if any(isinstance(decision, Reject) and decision.stop for decision in decisions):
        return Plan("end")
    if review.only_rejection and {decision.type for decision in decisions} != {"reject"}:
        raise Invalid(review.warnings[0] if review.warnings else str(review.error))
    edits = [each for each in decisions if isinstance(each, Edit) and each.of_state]
    if edits and len(edits) == len(decisions):
        _check_editable(review, frames)
        changes = breakpoint.state_edit(review, frame, edits)
        state_edits.check_calls(review, frame, changes)
        return Plan("continue" if review.kind == "breakpoint" else "wait", state=changes)
    if review.kind != "breakpoint":
        check_decision_count(review, decisions)
        return _plan_for_interrupt(review, frames, decisions)
    if sum(bool(frame.held) for frame in frames) > 1:
        if {decision.type for decision in decisions} not in ({"approve"}, {"reject"}):
            raise Invalid(
                words("Several subgraphs wait here together. Approve or reject them as one.")
            )
        decisions = decisions[:1]
    return breakpoint.answer(review, frame, decisions)


def _plan_for_interrupt(
    review: Review, frames: Sequence[Frame], decisions: Sequence[Decision]
) -> Plan:
    rejects = all(isinstance(decision, Reject) for decision in decisions)
    if rejects and review.kind == "question":
        return Plan("end")
    wire = SHAPES[review.shape].answer(review, decisions)
    if rejects and ends_run(review, frames):
        return Plan("end")
    for action, decision in zip(review.actions, decisions, strict=False):
        if why := refusal(review, frames, decision.type, action):
            raise Invalid(why)
    approves = all(isinstance(decision, Approve) for decision in decisions)
    at_gate = gates.calls_of(interrupt_of(review, frames), frame_of(review, frames))
    return Plan("settle" if at_gate and not approves else "resume", wire)


def ends_run(review: Review, frames: Sequence[Frame]) -> bool:
    """Whether a rejection of all that the review asks ends the run, and reaches no agent."""
    if review.kind != "actions":
        return True
    interrupt, frame = interrupt_of(review, frames), frame_of(review, frames)
    # To hear the rejection, a step that has failed or was forked would have to begin again.
    begins_again = frame.on_server and (review.error or not frame.on_server.interrupts)
    unsafe = review.only_rejection or begins_again or _may_ignore_answer(review, interrupt)
    return bool(unsafe) and not gates.calls_of(interrupt, frame)


def refusal(
    review: Review, frames: Sequence[Frame], kind: DecisionType, action: Action
) -> str | None:
    """Why the decision on this action cannot be made to hold while the run goes on."""
    # A tool that cannot be approved, such as `ask_user`, is there only to be answered.
    harmless = kind == Approve.type or (kind == Respond.type and "approve" not in action.allowed)
    if harmless or review.kind != "actions":
        return None
    interrupt = interrupt_of(review, frames)
    in_reach = gates.calls_of(interrupt, frame_of(review, frames))
    return gates.OUT_OF_REACH if _may_ignore_answer(review, interrupt) and not in_reach else None


def _may_ignore_answer(review: Review, interrupt: Json) -> bool:
    """Whether the gate may run a call without reading its answer.

    The stock gate may. `Signoff()` always looks first.
    """
    return gates.is_middleware(interrupt, review.shape) and not review.call_key


def rests_on_middleware(review: Review, frames: Sequence[Frame], choice: Choice) -> bool:
    """Whether only `Signoff()` would keep the call from running as it was proposed."""
    if not review.call_key or all(isinstance(each, Approve) for each in choice.decisions):
        return False
    return answer(review, frames, choice.decisions).then == "resume"


def state_changes(review: Review, frames: Sequence[Frame], choice: Choice) -> Json:
    """The new values of the state keys that the choice edits on purpose."""
    if not choice.edits_state:
        return {}
    edits = choice.decisions if choice.state_alone else [Edit.state(choice.state)]
    return answer(review, frames, edits).state


def after_edit(review: Review, frames: Sequence[Frame], changes: Mapping[str, Any]) -> Review:
    """Return the review with the calls and results that a state edit would leave."""
    place = PauseLocation(review.thread_id, review.graph, review.since)
    if review.kind != "breakpoint":
        if not (frames and review.actions and "messages" in changes):
            return review
        asked = state_edits.interrupts_after(frame_of(review, frames), changes)
        interrupt = next(each for each in asked if each["id"] == review.interrupt_id)
        now = read_interrupt(place, interrupt, None, {}).actions
        pairs = zip(review.actions, now, strict=True)
        return replace(
            review, actions=tuple(a if identical(a.args, b.args) else b for a, b in pairs)
        )
    at = frame_of(review, frames)
    frames = [replace(f, values={**f.values, **changes}) if f is at else f for f in frames]
    after = read_breakpoint(place, frames)
    return replace(review, actions=after.actions, results=after.results) if after else review


def check_answer(review: Review, wire: Any) -> Choice:
    """Parse another client's answer into a choice. Raises `Invalid` if a desk would not send it."""
    shape = SHAPES[review.shape]
    decisions = shape.parse(wire)
    check_decision_count(review, decisions)
    shape.answer(review, decisions)
    return Choice(tuple(decisions))


def is_mendable(review: Review, frames: Sequence[Frame]) -> bool:
    """Whether a failed step can start from an edited state: it is plain, with no call or pause.

    Only the saver of `signoff up` tells that no `@task` of it has finished.
    """
    root = frames[0]
    plain = not (frames[1:] or root.interrupts or root.half_done or root.sent)
    plain = plain and bool(root.exactness and not root.exactness.worked)
    return plain and review.kind == "breakpoint" and not (review.retried or review.only_rejection)


def _check_editable(review: Review, frames: Sequence[Frame]) -> None:
    frame = frame_of(review, frames)
    if review.error and not is_mendable(review, frames):
        raise Invalid(
            words("The state of this failed step cannot be edited. Approve it, or reject it.")
        )
    if WHOLE in frame.values or not frame.next:
        raise Invalid(
            words("The server gives no keys or no next step here, so nothing can be edited.")
        )
