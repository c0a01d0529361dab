"""Recording the results of the runs that decisions started."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from langgraph_sdk.errors import NotFoundError

from signoff.ledger import calls, deliveries, reviews, threads, trail
from signoff.ledger.database import Transaction
from signoff.reviews import (
    Message,
    Review,
    attribution,
    ballots,
    comparison,
    gates,
    serialization,
    shapes,
)
from signoff.reviews.comparison import Finding
from signoff.reviews.conversation import last_turn
from signoff.reviews.events import DecidedAction, Event
from signoff.reviews.messages import read_messages
from signoff.rules import Policy
from signoff.runtime import runs
from signoff.runtime.threads import Thread, active_run, read_thread
from signoff.service import alarms
from signoff.service.context import Service
from signoff.text import one_line


@dataclass(frozen=True)
class Awaited:
    """What is kept at a decision, to find its results once its run has ended."""

    after: str = ""
    """The id of the message that was the last at the decision."""
    calls: tuple[tuple[str, ...], ...] = ()
    """For each review, the ids of its own calls."""
    by_graph: bool = False
    """Whether the graph's own code reads the decision."""
    after_within: str = ""
    """The same as `after`, in the subgraph that paused."""
    entries: tuple[int, ...] = ()


NOTHING = Awaited()


@dataclass(frozen=True)
class _Ending:
    result: str
    unknown: bool = False
    said: Sequence[Message] = ()
    open_calls: Collection[str] = ()

    def results_of(self, call_ids: Collection[str]) -> list[Message]:
        return [
            m for each in dict.fromkeys(call_ids) for m in comparison.results_of(each, self.said)
        ]


def awaited(thread: Thread, decided: Sequence[Review]) -> Awaited:
    def ids_of(review: Review) -> tuple[str, ...]:
        frame = shapes.frame_of(review, thread.frames)
        raised = [each for each in frame.interrupts if each["id"] == review.interrupt_id]
        own = (
            gates.calls_of(raised[0], frame)
            if raised
            else last_turn(frame.values.get("messages"))[0]
        )
        if not own and (review.call_key or gates.is_graphs_own(review)):
            ids = (
                attribution.calls_for(each, thread.open_calls)
                for each in ballots.ballot_of(review).original.actions
            )
            return tuple(each[0] for each in ids if len(each) == 1)
        return tuple(call.id for call in own)

    last = thread.messages[-1].id if thread.messages else ""
    frames = (shapes.frame_of(review, thread.frames) for review in decided[:1])
    within = [m.id for frame in frames for m in read_messages(frame.values.get("messages"))[-1:]]
    by_graph = any(map(gates.is_graphs_own, decided))
    return Awaited(last, tuple(map(ids_of, decided)), by_graph, "".join(within))


async def collect(service: Service, thread_ids: Collection[str] | None = None) -> None:
    """Put on record the end of each run that has ended, on those threads or on any."""
    for run_id, thread_id, stored in await service.ledger.read(deliveries.awaited_runs):
        if thread_ids is None or thread_id in thread_ids:
            expected = serialization.loads(Awaited, stored)
            if ending := await _read_ending(service, run_id, thread_id, expected):
                await service.ledger.write(
                    _record, run_id, thread_id, expected, ending, service.noted_policy
                )


async def _read_ending(
    service: Service, run_id: str, thread_id: str, expected: Awaited
) -> _Ending | None:
    try:
        rows = await runs.list_runs(service.client, thread_id, "run_id", "thread_id", "status")
        row = next((row for row in rows if row["run_id"] == run_id), None)
        if row and active_run([row]):
            return None
        thread = await read_thread(service.client, thread_id)
    except NotFoundError:
        return _Ending("unknown: the thread was deleted", unknown=True)
    if not row:
        return _Ending("unknown: the server no longer has the run", unknown=True)
    ids = [message.id for message in thread.said]
    marks = (each for each in (expected.after_within, expected.after) if each and each in ids)
    later = thread.said[next((ids.index(each) + 1 for each in marks), 0) :]
    said = list(takewhile(lambda message: message.role != "user", later))
    if row["status"] == "error":
        why = thread.error if row is rows[-1] else None
        return _Ending(
            f"error: {one_line(why or 'the server has since forgotten why', 500)}", said=said
        )
    open_calls = {call.id for call in thread.open_calls}
    return _Ending(row["status"], row["status"] == "interrupted", said, open_calls)


def _record(
    tx: Transaction,
    run_id: str,
    thread_id: str,
    expected: Awaited,
    ending: _Ending,
    policy: Policy | None,
) -> None:
    if not deliveries.run_ended(tx, run_id):
        return
    threads.touch(tx, thread_id)
    answer = next((m.text for m in reversed(ending.said) if m.role == "agent" and m.text), None)
    for position, number in enumerate(expected.entries):
        ids = expected.calls[position] if position < len(expected.calls) else ()
        own = ending.results_of(ids)
        entry = trail.get(tx, number)
        row = reviews.get(tx, entry.review_id) if position < len(expected.calls) else None
        findings = []
        if row:
            review = ballots.ballot_of(serialization.loads(Review, row.review)).original
            findings = _findings(tx, review, entry, ids, ending, by_graph=expected.by_graph)
            for ran in (each.ran for each in findings if each.ran):
                alarms.raise_not_as_decided(tx, policy, review, ran)
        kind, known = _result_event(ending, findings)
        trail.amend(tx, number, kind, **known)
        told = [{"name": m.call.name, "status": m.status, "text": m.text} for m in own if m.call]
        reviews.note_results(tx, number, thread_id, {"tool_results": told, "answer": answer})


def _findings(
    tx: Transaction,
    review: Review,
    entry: Event,
    ids: Sequence[str],
    ending: _Ending,
    *,
    by_graph: bool,
) -> list[Finding]:
    def of(decided: DecidedAction, call_id: str) -> Finding:
        results = ending.results_of([call_id])
        known = calls.get(tx, review.thread_id, review.call_key)
        if known and (known.state in ("ran", "skipped") or not results):
            return _reported(decided, known.state)
        is_open = call_id in ending.open_calls
        return comparison.compare_results(decided, results, still_open=is_open, by_graph=by_graph)

    if review.actions and (review.kind == "actions" or not entry.state):
        aligned = ids if len(ids) == len(entry.actions) else [""] * len(entry.actions)
        return list(map(of, entry.actions, aligned))
    # A state edit at a breakpoint, or a step that is tried again, gives nothing to compare with.
    ran = (each.call for each in ending.results_of(ids) if each.call)
    return [of(DecidedAction(c.name, "", c.args, c.args, outcome="approve"), c.id) for c in ran]


def _reported(decided: DecidedAction, state: calls.State) -> Finding:
    """Judge a call by the state that `Signoff()` reported.

    That works even in a subagent, whose conversation cannot be read.
    """
    name = decided.name
    if state in ("ran", "failed"):
        return comparison.reported(name, failed=state == "failed")
    if state == "skipped" and decided.outcome not in ("approve", "edit"):
        return Finding("as decided")
    return comparison.pending(name) if state == "paused" else comparison.unseen(name)


def _result_event(ending: _Ending, findings: Sequence[Finding]) -> tuple[str, dict[str, Any]]:
    """Return the event's type and content.

    A run succeeds even if its tool fails: the agent goes on.
    """
    worst, succeeded = comparison.worst(findings), ending.result == "success"
    known = {"result": ending.result, "unknown": ending.unknown}
    if worst.kind in ("differs", "cut off") or (succeeded and worst.words):
        known = {"result": worst.words, "unknown": worst.kind in ("cut off", "unseen")}
    failed = worst.kind in ("differs", "cut off", "failed") or not succeeded
    return "run.failed" if failed else "run.finished", known
