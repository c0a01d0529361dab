"""A static breakpoint. It has no interrupt: all that it offers is read from the state."""

import re
from collections.abc import Sequence
from typing import Any

from signoff.errors import Invalid
from signoff.reviews import call_edits, conversation, langchain_format, plan
from signoff.reviews.actions import Action
from signoff.reviews.arguments import edited_args
from signoff.reviews.decisions import Approve, Decision, DecisionType, Edit, Reject, Respond
from signoff.reviews.frames import EDITED_CALLS, Frame
from signoff.reviews.ids import new_id
from signoff.reviews.json_values import Json
from signoff.reviews.messages import Message
from signoff.reviews.plan import Plan
from signoff.reviews.review import Review, check_decision_count
from signoff.translatable import words

_TOOLS_NODE = re.compile(r"((call|run|execute)_)?(tool|action)s?(_node)?", re.IGNORECASE)


def runs_tools(node: str) -> bool:
    """Whether the node, by its name, runs the pending calls. Any other may do anything."""
    return bool(_TOOLS_NODE.fullmatch(node.rpartition("/")[2]))


def only_calls(review: Review) -> bool:
    """Whether an approval runs the review's calls, and no step of another kind."""
    return bool(review.actions) and (
        review.kind != "breakpoint" or all(map(runs_tools, review.next))
    )


def read(frame: Frame) -> tuple[tuple[Action, ...], tuple[Message, ...]]:
    """The calls that are about to run, and the results that the model is about to read."""
    calls, results = conversation.last_turn(frame.values.get("messages"))
    allowed: tuple[DecisionType, ...] = ("approve", "edit", "reject", "respond")
    # A response stands in for the next node, so it is offered only where that node runs the tools.
    if len(set(frame.next)) != 1 or not runs_tools(frame.next[0]):
        allowed = allowed[:-1]
    actions = []
    for call in calls:
        # After an edit at the middleware, the message keeps the old call and the state has the new.
        match frame.values.get(EDITED_CALLS):
            case dict(edits) if isinstance(edit := edits.get(call.id), dict):
                actions.append(Action(edit["name"], edit["args"], ("approve", "reject")))
            case _:
                actions.append(Action(call.name, call.args, allowed))
    return tuple(actions), results


def answer(review: Review, frame: Frame, decisions: Sequence[Decision]) -> Plan:
    match decisions:
        case [Approve()]:
            return Plan("continue")
        case [Reject()]:
            return Plan("end")
    if not review.actions:
        raise Invalid(
            words(
                "No call is pending at this breakpoint. Approve it, reject it, or edit a result or "
                "the state."
            )
        )
    check_decision_count(review, decisions)
    if all(isinstance(each, Reject) for each in decisions):
        return Plan("end")
    return _plan_per_call(review, frame, decisions)


def state_edit(review: Review, frame: Frame, edits: Sequence[Edit]) -> Json:
    given: Json = {}
    for edit in edits:
        given |= edit.values
        if edit.text is not None:
            given["messages"] = _replace_result(
                review, (frame.values | given).get("messages"), edit
            )
    return plan.changed(frame.values, given)


def _replace_result(review: Review, messages: Any, edit: Edit) -> list[Json]:
    calls = [result.call for result in review.results if result.call]
    chosen = [call for call in calls if edit.call_id in (None, call.id)]
    if len(chosen) != 1:
        listed = ", ".join(f"{call.id} ({call.name})" for call in calls)
        raise Invalid(
            words("Name the call whose result to replace: {calls}.", calls=listed)
            if calls
            else words("There is no tool result to replace at this pause.")
        )
    last = max(i for i, m in enumerate(messages) if m.get("tool_call_id") == chosen[0].id)
    # The artifact, such as a picture, belonged to the old result.
    replacement: Json = {"content": edit.text, "status": "success", "artifact": None}
    replaced = conversation.with_marks(messages[last] | replacement, decision="edit")
    return [*messages[:last], replaced, *messages[last + 1 :]]


def _plan_per_call(review: Review, frame: Frame, decisions: Sequence[Decision]) -> Plan:
    messages = frame.values["messages"]
    calls, _ = conversation.last_turn(messages)
    to_run, results = [], []
    for call, action, decision in zip(calls, review.actions, decisions, strict=True):
        langchain_format.check_allowed(action, decision)
        if isinstance(decision, Reject | Respond):
            results.append(conversation.result_for(call, decision, may_have_run=frame.may_have_run))
        else:
            args = edited_args(action, decision) if isinstance(decision, Edit) else call.args
            to_run.append({"name": call.name, "args": args, "id": call.id, "type": "tool_call"})
    if not to_run:
        return Plan("continue", state={"messages": messages + results}, as_node=frame.next[0])
    if all(isinstance(decision, Approve) for decision in decisions):
        return Plan("continue")
    at = len(messages) - len(review.results) - 1
    turn, running = messages[at], {call["id"] for call in to_run}
    settled = [call for call in turn["tool_calls"] if call["id"] not in running]
    if not settled:
        return Plan(
            "continue", state={"messages": [*messages[:at], call_edits.with_calls(turn, to_run)]}
        )
    # A tools node runs every call of the last turn, so those that may run get a turn of their own.
    rest = call_edits.only_calls(turn, to_run) | {"id": new_id()}
    split = [call_edits.with_calls(turn, settled), *messages[at + 1 :], *results, rest]
    return Plan("continue", state={"messages": messages[:at] + split})
