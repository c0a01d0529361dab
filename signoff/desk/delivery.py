"""Delivering a decision to the pause that was seen, once."""

import asyncio
import contextlib
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import ConflictError

from signoff.desk import records, runs
from signoff.desk.claims import claim
from signoff.desk.editing import Editor
from signoff.desk.threads import REVISION, Run, Thread, active, read_thread
from signoff.errors import Invalid, SignoffError
from signoff.reviews import Decision, Review, limits, shapes
from signoff.reviews.plan import Plan
from signoff.reviews.review import parse_id

_BUSY_SECONDS = 60


@dataclass(frozen=True)
class Found:
    """A review as the server has it now."""

    review: Review
    thread: Thread
    rows: list[runs.RunRow]


async def find(client: LangGraphClient, typed_id: str, seen: Thread | None = None) -> Found:
    """Raises `Stale` if the review no longer waits."""
    review_id, thread_id = parse_id(typed_id)
    # Runs first: whatever happens after this line then shows as a run that is not in `rows`.
    rows = await runs.all_of(client, thread_id)
    # An answer names its interrupt. Nothing ties a run to a breakpoint, so that is read afresh.
    keyed = seen and (shown := seen.review(review_id)) and shown.interrupt_id
    thread = await read_thread(client, thread_id, seen if keyed else None)
    review = thread.review(review_id)
    # A pause stays in the state until the run that answers it has got somewhere.
    if review is None or records.decision_on(review_id, thread, rows):
        raise await records.why_stale(client, review_id, thread)
    return Found(review, thread, rows)


def plan_for(review: Review, thread: Thread, decisions: Sequence[Decision]) -> Plan:
    plan = shapes.answer(review, thread.frames, decisions)
    limits.check([plan.answer, plan.state], "The decision")
    if plan.then != "end":
        breakpoint_first(review, thread)
    return plan


def breakpoint_first(review: Review, thread: Thread) -> None:
    for first in thread.reviews[:1]:
        if first.kind == "breakpoint" and review.id != first.id:
            raise Invalid(
                "Any answer would also pass a breakpoint. "
                f"Decide that first: signoff show {first.id}"
            )


def check(found: Found, decisions: Sequence[Decision]) -> Plan:
    plan = plan_for(found.review, found.thread, decisions)
    return _in_mid_step(found, plan) if plan.state and plan.then != "end" else plan


def _in_mid_step(found: Found, plan: Plan) -> Plan:
    """A new checkpoint begins its step again. Where part has run, an edit must not make one."""
    frames, rows = found.thread.frames, found.rows
    frame = shapes.frame_of(found.review, frames)
    has_deeper = any(other.path[: len(frame.path)] == frame.path != other.path for other in frames)
    answered = runs.commands_since(rows, frame) or runs.unkeyed_since(rows, frames[0])
    if not (frame.half_done or has_deeper or (answered and plan.then == "wait")):
        return plan
    # A key takes one value in a step. Messages are the exception: they are merged by id.
    taken = (frame.finished_keys | runs.amended_keys(rows, frame)) - {"messages"}
    if frame.path or plan.then != "wait" or taken & plan.state.keys():
        what = ", ".join(taken & plan.state.keys()) or "The state"
        raise Invalid(
            f"{what} cannot be edited in the middle of this step, part of which has run. "
            "Decide the review, and edit at the next pause."
        )
    return replace(plan, then="amend")


async def deliver(
    client: LangGraphClient,
    typed_id: str,
    decisions: Sequence[Decision],
    by: str,
    *,
    stay: bool,
    seen: Thread | None = None,
) -> tuple[Found, Run | None]:
    """With `stay`, the decisions edit the state and the thread is left waiting."""
    refused_at = None
    while True:
        async with claim(client, parse_id(typed_id)[1]):
            found = await find(client, typed_id, seen)
            plan = check(found, decisions)
            if not (busy := active(found.rows)):
                try:
                    record = records.new(found.review, found.thread, decisions, by)
                    plan = replace(plan, then="wait") if stay and plan.then == "continue" else plan
                    return found, await _carry_out(client, found, plan, record)
                except ConflictError:
                    if refused_at == len(found.rows):  # not because another run got in first
                        raise
                    refused_at = len(found.rows)
        if busy:
            await _wait_for(client, busy)


async def _carry_out(
    client: LangGraphClient, found: Found, plan: Plan, record: records.Record
) -> Run | None:
    review, thread = found.review, found.thread
    request = runs.origin(found.rows, thread)
    root, in_run = thread.frames[0], {records.IN_RUN: record}
    if plan.then == "amend":
        with _unsaved():
            update = await Editor(client, thread, root).amendment(plan.state)
        await client.threads.update(thread.id, metadata={REVISION: uuid.uuid4().hex})
        return await runs.raise_again(client, thread, found.rows, root.next, in_run, update)
    with _unsaved():
        goes_on = await _edit(client, found, plan)
    if plan.then == "wait" and review.kind != "breakpoint":  # the edit dropped the interrupt
        return await runs.raise_again(client, thread, found.rows, root.next, in_run)
    if not goes_on:
        await client.threads.update(thread.id, metadata={records.IN_THREAD: record})
        return None
    if plan.then == "resume":
        # Keyed by interrupt id: a bare resume sent twice would approve the next call too.
        request["command"] = {"resume": {review.interrupt_id: plan.answer}}
    run = await runs.create(client, thread.id, **request, metadata=in_run)
    if await _overtaken(client, found, run):
        raise await records.why_stale(client, review.id, await read_thread(client, thread.id))
    return run


async def _edit(client: LangGraphClient, found: Found, plan: Plan) -> bool:
    """Make the plan's changes to the state. Returns whether the run goes on."""
    review, thread = found.review, found.thread
    if plan.then == "end":
        await Editor(client, thread, thread.frames[0]).end(plan.state)
        return False
    editor = Editor(client, thread, shapes.frame_of(review, thread.frames))
    if plan.as_node:
        return await editor.stand_in(plan.state, plan.as_node, runs.origin(found.rows, thread))
    if plan.state:
        await editor.save(plan.state)
    return plan.then != "wait"


@contextlib.contextmanager
def _unsaved() -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Invalid(f"Nothing was saved: {error}. The review is still open.") from None


async def _wait_for(client: LangGraphClient, run: Run) -> None:
    """A thread takes one run at a time, and one for another of its reviews may be going."""
    try:
        async with asyncio.timeout(_BUSY_SECONDS):
            await runs.finish(client, run)
    except TimeoutError:
        raise SignoffError(
            f"The agent has been busy on this thread for {_BUSY_SECONDS} s, so the decision "
            "was not sent. Try again when it has finished."
        ) from None


async def _overtaken(client: LangGraphClient, found: Found, run: Run) -> bool:
    """Whether a client that takes no claim ended the pause between our look and our run.

    The server then ignores our answer and still reports success.
    """
    if len(await runs.all_of(client, run.thread_id, "run_id")) == len(found.rows) + 1:
        return False
    for row in (await runs.all_of(client, run.thread_id))[len(found.rows) :]:
        if row["run_id"] == run.id:
            break
        answered = runs.answers(row)
        if (
            answered is None
            or found.review.interrupt_id in answered
            or not found.review.interrupt_id
        ):
            return True
    return False
