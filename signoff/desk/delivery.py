"""Delivering a decision to the pause that was seen, once."""

import asyncio
import json
import re
from collections.abc import Sequence
from typing import Any

from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import ConflictError

from signoff.desk import records, runs
from signoff.desk.claims import claim
from signoff.desk.editing import Editor
from signoff.desk.threads import Thread, read_thread
from signoff.errors import Invalid, SignoffError
from signoff.reviews import Decision, Review, shapes
from signoff.reviews.plan import Plan
from signoff.reviews.review import parse_id

_BUSY_SECONDS = 60


async def find(client: LangGraphClient, typed_id: str) -> tuple[Review, Thread, list[runs.RunRow]]:
    """The review as the server has it now. Raises `Stale` if it no longer waits."""
    review_id, thread_id = parse_id(typed_id)
    # Runs first: whatever happens after this line then shows as a run that is not in `rows`.
    rows = await runs.all_of(client, thread_id)
    thread = await read_thread(client, thread_id)
    review = thread.review(review_id)
    # A pause stays in the state until the run that answers it has got somewhere.
    if review is None or records.decision_on(review_id, thread, rows):
        raise await records.why_stale(client, review_id, thread)
    return review, thread, rows


async def deliver(
    client: LangGraphClient, typed_id: str, decisions: Sequence[Decision], by: str
) -> tuple[Review, Thread, runs.Run | None]:
    """Returns the review, its thread as it was, and the run that carries the decision."""
    refused_at = None
    while True:
        async with claim(client, parse_id(typed_id)[1]):
            review, thread, rows = await find(client, typed_id)
            plan = shapes.answer(review, thread.frames, decisions)
            _check_json([plan.answer, plan.state])
            if not (busy := runs.active(rows)):
                try:
                    record = records.new(review, decisions, by)
                    return (
                        review,
                        thread,
                        await _carry_out(client, review, thread, rows, plan, record),
                    )
                except ConflictError:
                    if refused_at == len(rows):  # not because another client's run got in first
                        raise
                    refused_at = len(rows)
        if busy:
            await _wait_for(client, busy)


async def _carry_out(
    client: LangGraphClient,
    review: Review,
    thread: Thread,
    rows: list[runs.RunRow],
    plan: Plan,
    record: records.Record,
) -> runs.Run | None:
    request = {"assistant_id": thread.assistant} | runs.origin(rows)
    if not await _edit(client, review, thread, plan, request):
        await client.threads.update(thread.id, metadata={records.IN_THREAD: record})
        return None
    if plan.then == "resume":
        # Keyed by interrupt id: a bare resume sent twice would approve the next call too.
        request["command"] = {"resume": {review.interrupt_id: plan.answer}}
    run = await runs.create(client, thread.id, **request, metadata={records.IN_RUN: record})
    if await _overtaken(client, run, review, len(rows)):
        raise await records.why_stale(client, review.id, await read_thread(client, thread.id))
    return run


async def _edit(
    client: LangGraphClient, review: Review, thread: Thread, plan: Plan, request: dict[str, Any]
) -> bool:
    """Make the plan's changes to the state. Returns whether a run should follow."""
    if plan.then == "end":
        await Editor(client, thread, thread.frames[0]).end(plan.state)
        return False
    editor = Editor(client, thread, shapes.frame_of(review, thread.frames))
    if plan.as_node:
        try:
            after = await editor.write(plan.state, plan.as_node)
        except Invalid as error:
            await editor.undo()
            raise Invalid(f"The response was not saved: {error}.") from None
        return not await editor.would_stop(plan.as_node, after, request)
    if plan.state:
        await editor.save(plan.state)
    return True


def _check_json(answer: Any) -> None:
    # The SDK would send NaN as null, which is not what the person gave.
    try:
        json.dumps(answer, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise Invalid(f"The decision holds a value that JSON cannot carry: {error}.") from None


async def _wait_for(client: LangGraphClient, run: runs.Run) -> None:
    """A thread takes one run at a time, and one for another of its reviews may be going."""
    try:
        async with asyncio.timeout(_BUSY_SECONDS):
            await client.runs.join(run.thread_id, run.id)
    except TimeoutError:
        raise SignoffError(
            f"The agent has been busy on this thread for {_BUSY_SECONDS} s, so the decision "
            "was not sent. Try again when it has finished."
        ) from None


async def _overtaken(client: LangGraphClient, run: runs.Run, review: Review, known: int) -> bool:
    """Whether a client that takes no claim ended the pause between our look and our run.

    The server then ignores our answer and still reports success.
    """
    for row in (await runs.all_of(client, run.thread_id))[known:]:
        if row["run_id"] == run.id:
            break
        resume: Any = (row["kwargs"].get("command") or {}).get("resume")
        keyed = isinstance(resume, dict) and all(re.fullmatch("[0-9a-f]{32}", k) for k in resume)
        if not keyed or review.interrupt_id in resume:
            return True
    return False
