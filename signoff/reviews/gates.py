"""Decisions at the gate of LangChain's middleware, made to hold whatever that gate does later.

At a resume the gate works out again which calls need a decision. If a flag or a release has
changed its mind, it never reads the answer, and the call runs as the agent proposed it. So only an
approval is sent as an answer. Any other decision is written into the state, where no gate is asked.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from signoff.reviews import call_edits, conversation
from signoff.reviews.decisions import Decision, Edit, Reject, Respond, identical
from signoff.reviews.frames import EDITED_CALLS, Frame
from signoff.reviews.json_values import Json
from signoff.reviews.messages import Call
from signoff.reviews.review import Review
from signoff.translatable import words

OUT_OF_REACH = words(
    "This call waits where Signoff cannot change it, as in a subagent. If its gate were turned off "
    "meanwhile, it would run as the agent proposed it. Approve it, or reject it and say what to do "
    "instead: that ends the run."
)
# The node by which an agent shows that it has `Signoff()`.
OWN_NODE = "Signoff.before_agent"
_REQUESTS = ("action_requests", "actionRequests")


def is_per_call(interrupt: Mapping[str, Any]) -> bool:
    return isinstance(interrupt["value"], dict) and "tool_call_id" in interrupt["value"]


def is_middleware(interrupt: Mapping[str, Any], shape: str) -> bool:
    """Whether the middleware raised it, and not a node that uses the same shape."""
    by_a_node = interrupt.get("own") and not _is_hook(interrupt)
    return shape in ("per_call", "own") or (shape in ("batched", "camel") and not by_a_node)


def is_graphs_own(review: Review) -> bool:
    """Whether the graph's own code reads the decisions on its actions, and writes the results."""
    by_a_node = review.shape in ("batched", "camel") and not _is_hook({"node": review.node})
    return review.shape == "inbox" or by_a_node


def calls_of(interrupt: Mapping[str, Any], frame: Frame) -> tuple[Call, ...]:
    """Return the frame's calls that the middleware asks about. Empty if they are out of reach."""
    pending = list(conversation.last_turn(frame.values.get("messages"))[0])
    if is_per_call(interrupt):
        # The others are sent to the tools again, which would start a subagent among them anew.
        gated = [_call_for(each, pending) for each in frame.interrupts]
        alone = len(frame.next) == len(pending) == len(gated) and all(gated)
        return tuple(filter(None, [_call_for(interrupt, pending)])) if alone else ()
    found = []
    for request in _requests(interrupt) if _is_hook(interrupt) else ():
        same = (
            c
            for c in pending
            if identical([c.name, c.args], [request.get("name"), request.get("args")])
        )
        if not (call := next(same, None)):
            return ()
        pending.remove(call)
        found.append(call)
    return tuple(found)


def holds_all(frame: Frame) -> bool:
    """Whether all that waits in the frame are calls at the gate, none of which has begun."""
    return bool(frame.interrupts) and all(calls_of(each, frame) for each in frame.interrupts)


def state_with_decisions(frame: Frame, decided: Sequence[tuple[Call, Decision]]) -> Json:
    """The state in which no rejected, answered or edited call can run as it was proposed."""
    messages = list(frame.values["messages"])
    at = -len(conversation.last_turn(messages)[1]) - 1
    edits = {call.id: how.args for call, how in decided if isinstance(how, Edit)}
    messages[at] = call_edits.with_args(messages[at], edits)
    skipped = [(call, how) for call, how in decided if isinstance(how, Reject | Respond)]
    results = [conversation.result_for(*each, may_have_run=frame.may_have_run) for each in skipped]
    return {"messages": messages + results}


def middleware_state(
    shape: str, decided: Sequence[tuple[Call, Decision]], left: Sequence[Call]
) -> Json:
    """Return the state that the middleware would write for itself. `left` are the calls to run."""
    if shape == "camel":  # in JavaScript, the agent would otherwise end without a word
        return {} if left else {"jumpTo": "model"}
    if shape != "batched":
        return {}
    # From this, it tells the model that a person edited the call. Only we read `added`.
    edits = {
        call.id: {"name": call.name, "args": how.args, "added": sorted(how.args.keys() - call.args)}
        for call, how in decided
        if isinstance(how, Edit)
    }
    return {EDITED_CALLS: edits}


def rewrite_interrupt(interrupt: Json, before: Sequence[Call], after: Mapping[str, Call]) -> Json:
    """Rewrite the interrupt as the gate would raise it for the changed calls. `after` is by id."""

    def restated(request: Json, call: Call) -> Json:
        args = after[call.id].args  # the description was of the old ones, and so was any preview
        return (
            request if identical(args, call.args) else request | {"args": args, "description": ""}
        )

    value = interrupt["value"]
    if not _requests(interrupt):
        return interrupt | {"value": restated(value, before[0])}
    key = next(key for key in _REQUESTS if key in value)
    return interrupt | {"value": value | {key: list(map(restated, value[key], before))}}


def call_asked(interrupt: Mapping[str, Any]) -> list[Any]:
    """Return the id, name and arguments of the call that a per-call interrupt asks about."""
    request = (*_requests(interrupt), interrupt["value"])[0]
    return [interrupt["value"]["tool_call_id"], request.get("name"), request.get("args")]


def _is_hook(interrupt: Mapping[str, Any]) -> bool:
    return str(interrupt.get("node")).endswith(".after_model")


def _requests(interrupt: Mapping[str, Any]) -> list[Json]:
    value = interrupt["value"] if isinstance(interrupt["value"], dict) else {}
    given: list[Any] = next(
        (value[key] for key in _REQUESTS if isinstance(value.get(key), list)), []
    )
    return given if all(isinstance(request, dict) for request in given) else []


def _call_for(interrupt: Mapping[str, Any], pending: Sequence[Call]) -> Call | None:
    asked = interrupt["value"] if is_per_call(interrupt) else {}
    wanted = asked.get("tool_call_id"), (*_requests(interrupt), asked)[0].get("name")
    return next((call for call in pending if (call.id, call.name) == wanted), None)
