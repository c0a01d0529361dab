"""Comparing what ran with what was decided."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from signoff.reviews.decisions import identical
from signoff.reviews.events import DecidedAction, Event
from signoff.reviews.json_values import digest
from signoff.reviews.messages import Call, Message
from signoff.text import as_text, one_line

Kind = Literal["differs", "cut off", "failed", "unseen", "pending", "as decided"]
"""How a call's result compares with the decision, worst first."""

_RUNS = ("approve", "edit")


@dataclass(frozen=True)
class Finding:
    """The result of the comparison for one action."""

    kind: Kind
    words: str = ""
    ran: Call | None = None
    """With "differs": the call that should not have run."""


def worst(findings: Sequence[Finding]) -> Finding:
    return min([*findings, Finding("as decided")], key=lambda each: get_args(Kind).index(each.kind))


def results_of(call_id: str, later: Sequence[Message]) -> list[Message]:
    """Find a call's results among the messages since the decision.

    It stops where a later turn gives another call the same id.
    """
    results: list[Message] = []
    for message in later:
        if results and any(call.id == call_id for call in message.calls):
            break
        if message.call and message.call.id == call_id:
            results.append(message)
    return results


def compare_results(
    decided: DecidedAction, results: Sequence[Message], *, still_open: bool, by_graph: bool
) -> Finding:
    """Compare a decided action with `results`, the messages that answer its call.

    `by_graph` says that the graph's own code read the decision, and writes an ordinary result
    whatever that was.
    """
    name, to_run = decided.name, decided.outcome in _RUNS
    if any(each.unknown for each in results):
        return Finding("cut off", f"the outcome of the call to {name} is unknown")
    if not results:
        return pending(name) if still_open else unseen(name)
    for result in (each for each in results if each.status in ("ok", "failed")):
        assert result.call
        same = to_run and identical([result.call.name, result.call.args], [name, decided.approved])
        if by_graph and not same:
            return unseen(name)
        if not same:
            agreed = "other arguments were approved" if to_run else "it was not approved"
            words = f"{result.call.name} ran with {_short_args(result.call)}, although {agreed}"
            return Finding("differs", words, result.call)
        if result.status == "failed":
            return Finding("failed", f"error: {name} failed: {one_line(result.text, 500)}")
    return Finding("as decided")


def reported(name: str, *, failed: bool) -> Finding:
    """Return the finding for an approved call that `Signoff()` has reported as ended."""
    return Finding("failed", f"error: {name} failed") if failed else Finding("as decided")


def pending(name: str) -> Finding:
    return Finding("pending", f"the run has paused again, before the end of {name}")


def unseen(name: str) -> Finding:
    return Finding("unseen", f"unknown: what came of {name} cannot be seen")


def ran_in_last_task(messages: Sequence[Message]) -> list[Call]:
    start = max((n for n, each in enumerate(messages) if each.role == "user"), default=0)
    return [each.call for each in messages[start:] if each.call and each.status == "ok"]


def undecided(ran: Sequence[Call], entries: Sequence[Event]) -> Iterator[Call]:
    """Yield the calls that no trail entry accounts for. An action accounts for one at most."""
    actions = [action for entry in entries for action in entry.actions]
    known = {(each.call_id, each.name, digest(each.proposed)) for each in actions if each.call_id}
    left = [action for action in actions if not action.call_id]

    def take(call: Call, *, exactly: bool) -> bool:
        for n, action in enumerate(left):
            same = any(identical(call.args, each) for each in (action.proposed, action.approved))
            if action.name == call.name and (same or not exactly):
                return bool(left.pop(n))
        return False

    # A graph may show a reviewer other arguments than the call's.
    unknown = (call for call in ran if (call.id, call.name, digest(call.args)) not in known)
    inexact = [call for call in unknown if not take(call, exactly=True)]
    return (call for call in inexact if not take(call, exactly=False))


def _short_args(call: Call) -> str:
    return one_line(as_text(call.args), 200)
