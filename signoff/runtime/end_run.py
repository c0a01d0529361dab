"""Ending a run where it waits, so that nothing more runs and the thread takes a new task."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.errors import Invalid, SignoffError
from signoff.reviews import Reject, attribution, open_calls, plan, stored_pauses
from signoff.reviews.frames import Frame
from signoff.reviews.json_values import Json
from signoff.runtime import breakpoints, runs, state_writes
from signoff.runtime.connection import tolerating_500
from signoff.runtime.state_writes import END, Write
from signoff.runtime.thread_rows import UNREADABLE, row_of
from signoff.runtime.threads import Thread
from signoff.translatable import joined, words


async def end_run(
    client: LangGraphClient, thread: Thread, origin: Mapping[str, Any], rejections: Sequence[Reject]
) -> None:
    """End a paused run, and close its open tool calls.

    The run ends first, so that nothing is left to run if the rest is cut short.
    """
    if thread.unreadable:
        return await _end_unreadable(client, thread.id)
    # A subgraph with a memory would find its open calls again at the next task.
    remembering = [frame for frame in thread.frames if frame.has_memory]
    results = [
        await _closing_results(client, thread, origin, frame, rejections) for frame in remembering
    ]
    ended = [await state_writes.finish(client, thread.id, frame) for frame in remembering]
    # The root last: the server describes a thread by the graph that was last written to.
    for frame, now, closed in reversed(list(zip(remembering, ended, results, strict=True))):
        wrote = bool(closed) and await _close(client, thread.id, now, frame.next[0], closed)
        if wrote or (remembering[1:] and not frame.path):
            ended[remembering.index(frame)] = await state_writes.finish(client, thread.id, now)
    if not ended[0].next and (await row_of(client, thread.id))["status"] == "interrupted":
        # LangGraph.js goes on listing the pause until a run has found nothing to do.
        await runs.finish(client, await runs.create(client, thread.id, **origin))
    if thread.metadata.get(stored_pauses.KEPT):
        await client.threads.update(thread.id, metadata={stored_pauses.KEPT: None})
    return None


async def _closing_results(
    client: LangGraphClient,
    thread: Thread,
    origin: Mapping[str, Any],
    frame: Frame,
    rejections: Sequence[Reject],
) -> list[Json]:
    if not (frame.next and open_calls.results_for(frame, rejections)):
        return []
    begun = await breakpoints.has_begun(client, thread, origin, frame)
    results = open_calls.results_for(replace(frame, begun=begun), rejections)
    return attribution.as_reviewed(results, thread.reviews, thread.open_calls)


async def _close(
    client: LangGraphClient, thread_id: str, frame: Frame, node: str, results: list[Json]
) -> bool:
    """Add the results to the messages, whatever their reducer. False if the graph takes none."""
    wanted = {"messages": [*frame.values["messages"], *results]}
    for messages in (results, {"__overwrite__": wanted["messages"]}):
        with contextlib.suppress(Invalid):
            write = Write(node, {"messages": messages})
            if not plan.mismatched_keys(
                (await state_writes.rehearse(client, thread_id, frame, write)).values, wanted
            ):
                await state_writes.make(client, thread_id, frame, write)
                return True
    return False


async def _end_unreadable(client: LangGraphClient, thread_id: str) -> None:
    """The server makes the write, and then fails to put the state into its reply."""
    for _ in range(state_writes.MOST_ENDS):
        with tolerating_500():
            await client.threads.update_state(thread_id, None, as_node=END.node)
        if (await row_of(client, thread_id))["status"] == "idle":
            return
    raise SignoffError(
        joined([words("The run could not be ended, so delete the thread."), UNREADABLE])
    )
