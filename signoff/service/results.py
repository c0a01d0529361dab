"""What came of the runs that decisions started."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from langgraph_sdk.errors import NotFoundError

from signoff.ledger import deliveries, reviews, trail
from signoff.ledger.database import Transaction
from signoff.reviews import Message, Review, gates, shapes, wire
from signoff.reviews.conversation import last_turn
from signoff.runtime import runs
from signoff.runtime.threads import Thread, active, read_thread
from signoff.service.context import Service
from signoff.text import one_line


@dataclass(frozen=True)
class Awaited:
    after: str = ""
    """The id of the message that was the last at the decision."""
    calls: tuple[tuple[str, ...], ...] = ()
    """For each review, the ids of its own calls."""
    entries: tuple[int, ...] = ()


NOTHING = Awaited()


@dataclass(frozen=True)
class _Ending:
    result: str
    unknown: bool = False
    said: Sequence[Message] = ()


def awaited(thread: Thread, decided: Sequence[Review]) -> Awaited:
    def calls(review: Review) -> tuple[str, ...]:
        frame = shapes.frame_of(review, thread.frames)
        raised = [each for each in frame.interrupts if each["id"] == review.interrupt_id]
        own = (
            gates.calls_of(raised[0], frame)
            if raised
            else last_turn(frame.values.get("messages"))[0]
        )
        return tuple(call.id for call in own)

    return Awaited(thread.messages[-1].id if thread.messages else "", tuple(map(calls, decided)))


async def collect(service: Service, thread_ids: Collection[str] | None = None) -> None:
    """Put on record the end of each run that has ended, on those threads or on any."""
    for run_id, thread_id, stored in await service.ledger.read(deliveries.awaited_runs):
        if thread_ids is None or thread_id in thread_ids:
            expected = wire.loads(Awaited, stored)
            if ending := await _ending(service, run_id, thread_id, expected):
                await service.ledger.write(_record, run_id, thread_id, expected, ending)


async def _ending(
    service: Service, run_id: str, thread_id: str, expected: Awaited
) -> _Ending | None:
    try:
        rows = await runs.all_of(service.client, thread_id, "run_id", "thread_id", "status")
        row = next((row for row in rows if row["run_id"] == run_id), None)
        if row and active([row]):
            return None
        thread = await read_thread(service.client, thread_id)
    except NotFoundError:
        return _Ending("unknown: the thread was deleted", unknown=True)
    if not row:
        return _Ending("unknown: the server no longer has the run", unknown=True)
    ids = [message.id for message in thread.said]
    later = thread.said[ids.index(expected.after) + 1 if expected.after in ids else 0 :]
    said = list(takewhile(lambda message: message.role != "user", later))
    if row["status"] == "error":
        why = thread.error if row is rows[-1] else None
        return _Ending(
            f"error: {one_line(why or 'the server has since forgotten why', 500)}", said=said
        )
    return _Ending(row["status"], unknown=row["status"] == "interrupted", said=said)


def _record(
    tx: Transaction, run_id: str, thread_id: str, expected: Awaited, ending: _Ending
) -> None:
    if not deliveries.run_ended(tx, run_id):
        return
    answer = next((m.text for m in reversed(ending.said) if m.role == "agent" and m.text), None)
    for position, number in enumerate(expected.entries):
        calls = expected.calls[position] if position < len(expected.calls) else ()
        own = [message for message in ending.said if message.call and message.call.id in calls]
        known = _judged(ending, own)
        trail.amend(
            tx, number, "run.finished" if known["result"] == "success" else "run.failed", **known
        )
        told = [{"name": m.call.name, "status": m.status, "text": m.text} for m in own if m.call]
        reviews.note_results(tx, number, thread_id, {"tool_results": told, "answer": answer})


def _judged(ending: _Ending, own: Sequence[Message]) -> dict[str, Any]:
    """A run succeeds even if its tool fails, since the agent is told and goes on."""
    for message in sorted(own, key=lambda message: not message.unknown):
        assert message.call
        if message.unknown:
            name = message.call.name
            return {"result": f"the outcome of the call to {name} is unknown", "unknown": True}
        if message.status == "failed" and ending.result == "success":
            return {"result": f"error: {message.call.name} failed: {one_line(message.text, 500)}"}
    return {"result": ending.result, "unknown": ending.unknown}
