"""Delivering a decision to the pause that was seen, once."""

import asyncio
import json
import re
from collections.abc import Sequence
from typing import Any

from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import ConflictError

from signoff.desk import records, runs
from signoff.desk.threads import Thread, read_thread
from signoff.errors import Invalid, SignoffError
from signoff.reviews import Decision, Review, shapes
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
    if review is None or records.decision_on(review_id, rows):
        raise await records.why_stale(client, review_id, thread)
    return review, thread, rows


async def deliver(
    client: LangGraphClient, typed_id: str, decisions: Sequence[Decision], by: str
) -> tuple[Review, Thread, runs.Run]:
    """Returns the review, its thread as it was, and the run that carries the decision."""
    refused_at = None
    while True:
        review, thread, rows = await find(client, typed_id)
        answer = shapes.answer(review, decisions)
        _check_json(answer)
        if busy := runs.active(rows):
            await _wait_for(client, busy)
            continue
        assistant, context = runs.origin(rows) or (review.graph, None)
        try:
            run = await runs.create(
                client,
                thread.id,
                assistant,
                # Keyed by interrupt id: a bare resume sent twice would approve the next call too.
                command={"resume": {review.interrupt_id: answer}},
                context=context or None,
                metadata=records.write(review, decisions, by),
            )
        except ConflictError:
            if refused_at == len(rows):  # not because another run got in first
                raise
            refused_at = len(rows)
            continue
        if await _overtaken(client, run, review, len(rows)):
            raise await records.why_stale(client, review.id, await read_thread(client, thread.id))
        return review, thread, run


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
    """Whether another run ended the pause between our look and our run.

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
