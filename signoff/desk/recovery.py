"""Bringing a pause back: on a thread that failed, or in a new thread from an old checkpoint.

Neither runs anything that a person has not approved since.
"""

from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.desk import records, runs, writes
from signoff.desk.claims import claim
from signoff.desk.threads import FAILED_RUN, ORIGIN, REPAIRED, Thread, active, read_thread
from signoff.errors import Invalid
from signoff.reviews.frames import Frame
from signoff.reviews.history import Checkpoint, read_checkpoint


def needs_repair(thread: Thread, rows: list[runs.RunRow]) -> bool:
    """False where its review waits. Raises `Invalid` where none can be brought back."""
    if active(rows):
        raise Invalid("The thread is running. If its run fails, repair it then.")
    if thread.status != "idle" and records.undecided(thread, rows):
        return False
    if not thread.frames[0].next:
        raise Invalid("There is nothing to repair: no step of this thread is left to run.")
    return True


async def repair(client: LangGraphClient, thread_id: str) -> None:
    async with claim(client, thread_id):
        rows = await runs.all_of(client, thread_id)
        thread = await read_thread(client, thread_id)
        if not needs_repair(thread, rows):
            return
        frame = _restart_point(thread, rows)
        asked = any(each.interrupts for each in thread.frames)
        if frame is None or (thread.error and not asked):
            await _offer_retry(client, thread, rows[-1]["run_id"])
            return
        await writes.make(client, thread_id, frame, writes.COPY)
        request = runs.raising_again(thread, rows, thread.frames[0].next)
        run = await runs.create(client, thread_id, **request) if asked else None
    if run:
        await runs.finish(client, run)
        if (thread := await read_thread(client, thread_id)).error:
            await _offer_retry(client, thread, run.id)


def _restart_point(thread: Thread, rows: list[runs.RunRow]) -> Frame | None:
    """The graph or subgraph whose step can be begun again, if that repeats no finished work."""
    root, innermost = thread.frames[0], thread.frames[-1]
    if runs.amended_keys(rows, root):  # a new checkpoint would lose those edits
        return None
    in_a_line = len(thread.frames) == len(innermost.path) + 1
    if not in_a_line or any(
        frame.half_done or (frame.held and thread.error) for frame in thread.frames
    ):
        return None
    return root if runs.unkeyed_since(rows, root) else innermost


async def _offer_retry(client: LangGraphClient, thread: Thread, run_id: str) -> None:
    """Mark the failed step, so that it is read as a breakpoint. Its state is not touched."""
    if not thread.error:
        raise Invalid(
            "The run was cancelled in the middle of a step. Send the thread a new message."
        )
    await client.threads.update(thread.id, metadata={REPAIRED: True, FAILED_RUN: run_id})


async def history(
    client: LangGraphClient, thread_id: str, limit: int, before: str | None
) -> list[Checkpoint]:
    # The API documents the first spelling, and the development server reads the second.
    older: Any = before and {"checkpoint_id": before, "configurable": {"checkpoint_id": before}}
    states: list[Any] = await client.threads.get_history(thread_id, limit=limit + 1, before=older)
    by_id = {state["checkpoint"]["checkpoint_id"]: state for state in states}
    checkpoints = []
    for state in states[:limit]:
        parent = (state["parent_checkpoint"] or {}).get("checkpoint_id")
        if parent and parent not in by_id:
            by_id[parent] = await client.threads.get_state(thread_id, checkpoint_id=parent)
        checkpoints.append(read_checkpoint(state, by_id.get(parent)))
    return checkpoints


async def fork(client: LangGraphClient, thread_id: str, checkpoint_id: str) -> str:
    state = await client.threads.get_state(thread_id, checkpoint_id=checkpoint_id)
    if not state["created_at"]:
        raise Invalid(f"The thread has no such checkpoint. See: signoff history {thread_id}")
    source = await read_thread(client, thread_id)
    rows = [
        row
        for row in await runs.all_of(client, thread_id)
        if row["created_at"] <= state["created_at"]
    ]
    async with writes.copy_of(client, thread_id, keep=True) as fork_id:
        await client.threads.update(fork_id, metadata={ORIGIN: runs.origin(rows, source)})
        await client.threads.update_state(
            fork_id, None, as_node=writes.COPY.node, checkpoint_id=checkpoint_id
        )
        # Once more, or the thread's listing would describe the checkpoint that was named.
        root = await writes.make(client, fork_id, source.frames[0], writes.COPY)
        # Any other step waits as a breakpoint: it may be one that a gate had already let through.
        if state["tasks"] and all(task["interrupts"] for task in state["tasks"]):
            request = runs.raising_again(await read_thread(client, fork_id), [], root.next)
            await runs.finish(client, await runs.create(client, fork_id, **request))
    return fork_id
