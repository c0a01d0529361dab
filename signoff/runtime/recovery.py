"""Bringing a review back: on a thread that failed, or in a new thread from an old checkpoint.

Neither starts a run. What they offer runs when somebody decides it.
"""

import contextlib
import uuid
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import BadRequestError

from signoff.errors import Invalid
from signoff.reviews import gates, shapes, stored_pauses, warnings
from signoff.reviews.frames import Frame, read_frames
from signoff.reviews.history import Checkpoint, read_checkpoint
from signoff.reviews.json_values import Json
from signoff.reviews.shapes import REVISION
from signoff.runtime import decision_records, runs, state_writes
from signoff.runtime.connection import tolerating_500
from signoff.runtime.constants import FAILED_RUN, ORIGIN, REPAIRED
from signoff.runtime.thread_rows import UNREADABLE
from signoff.runtime.threads import Thread, active_run, read_thread
from signoff.translatable import words


def needs_repair(thread: Thread, rows: list[runs.RunRow]) -> bool:
    """Whether a thread needs a repair: False where its review waits.

    Raises `Invalid` where none can be brought back.
    """
    if active_run(rows):
        raise Invalid(words("The thread is running. If its run fails, repair it then."))
    if thread.status != "idle" and decision_records.undecided(thread, rows):
        return False
    if not thread.frames[0].next:
        raise Invalid(words("There is nothing to repair: no step of this thread is left to run."))
    if not thread.error:
        raise Invalid(
            words("The run stopped in the middle of a step. Send the thread a new message.")
        )
    return True


async def mend(client: LangGraphClient, thread: Thread, rows: list[runs.RunRow]) -> None:
    """Offer the failed step as a breakpoint, or else its pause anew. The state is not touched."""
    marks = {REPAIRED: True, FAILED_RUN: rows[-1]["run_id"], stored_pauses.KEPT: None}
    if asked := _pause_to_offer(thread, rows):
        marks |= stored_pauses.keep({}, thread.frames[-1], asked, {}) | {REVISION: uuid.uuid4().hex}
    with tolerating_500(when=thread.error == UNREADABLE):  # only its reply fails
        await client.threads.update(thread.id, metadata=marks)


def _pause_to_offer(thread: Thread, rows: list[runs.RunRow]) -> list[Json]:
    """Return the interrupts to ask anew, if the answer may have failed and no work is lost."""
    frame, in_a_line = thread.frames[-1], len(thread.frames) == len(thread.frames[-1].path) + 1
    if not in_a_line or thread.status != "error":
        return []
    if gates.holds_all(frame):
        return list(frame.interrupts) if _no_call_began(thread, frame, rows) else []
    worked = frame.half_done or (frame.exactness and frame.exactness.worked)
    asked_first = len(frame.next) == len(frame.interrupts) and all(
        i["first"] for i in frame.interrupts
    )
    if (
        worked
        or not (asked_first and runs.commands_since(rows, frame))
        or runs.amended_keys(rows, thread.frames[0])
    ):
        return []
    told = {"error": thread.error, "warnings": [warnings.STARTS_AGAIN]}
    return [interrupt | told for interrupt in frame.interrupts]


def _no_call_began(thread: Thread, frame: Frame, rows: list[runs.RunRow]) -> bool:
    """Whether it is certain that none of the gated calls has started.

    A per-call gate is in the tool's own step, and lets it begin on any answer that fits.
    """
    if not gates.is_per_call(frame.interrupts[0]):
        return True
    place = shapes.PauseLocation(thread.id, thread.graph, datetime.now(UTC))
    for row in runs.commands_since(rows, frame):
        for interrupt in frame.interrupts:
            given, ids = runs.last_answers([row]), runs.answers(row)
            try:
                wire = given if ids is None else given.get(interrupt["id"])
                shapes.check_answer(shapes.read_interrupt(place, interrupt, None, {}), wire)
            except Invalid:
                continue
            return False
    return bool(rows[-1]["kwargs"].get("command"))


async def history(
    client: LangGraphClient, thread_id: str, limit: int, before: str | None
) -> list[Checkpoint]:
    row = await client.threads.get(thread_id)
    metadata = row["metadata"] or {}
    decisions = await decision_records.list_delivered(client, thread_id, metadata)
    # The API documents the first spelling, and the development server reads the second.
    older: Any = before and {"checkpoint_id": before, "configurable": {"checkpoint_id": before}}
    states: list[Any] = await client.threads.get_history(thread_id, limit=limit + 1, before=older)
    by_id = {state["checkpoint"]["checkpoint_id"]: state for state in states}

    async def state_at(checkpoint_id: str | None) -> Any:
        if checkpoint_id and checkpoint_id not in by_id:
            found = await client.threads.get_state(thread_id, checkpoint_id=checkpoint_id)
            by_id[checkpoint_id] = found
        return by_id.get(checkpoint_id)

    async def parent_of(state: Any) -> Any:
        return state and await state_at((state["parent_checkpoint"] or {}).get("checkpoint_id"))

    def inherited(state: Any) -> bool:
        made, copied = (datetime.fromisoformat(str(each["created_at"])) for each in (state, row))
        return ORIGIN in metadata and made < copied

    shown = [state for state in states[:limit] if not inherited(state)]
    if len(shown) < len(states[:limit]):
        # A fork has a copy of every checkpoint. Only those that led to it are its past.
        last = shown[-1] if shown else await state_at(before)
        while len(shown) < limit and (last := await parent_of(last)):
            shown.append(last)
    return [
        replace(
            read_checkpoint(state, await parent_of(state), decisions), inherited=inherited(state)
        )
        for state in shown
    ]


async def fork(client: LangGraphClient, thread_id: str, checkpoint_id: str) -> str:
    """Copy a thread into a new one that waits at the checkpoint. Returns the new thread's id."""
    state = await client.threads.get_state(thread_id, checkpoint_id=checkpoint_id)
    if not state["created_at"]:
        raise Invalid(
            words(
                "The thread has no such checkpoint. See: signoff history {thread}", thread=thread_id
            )
        )
    source = await read_thread(client, thread_id)
    rows = [
        row
        for row in await runs.list_runs(client, thread_id)
        if row["created_at"] <= state["created_at"]
    ]
    async with state_writes.copy_of(client, thread_id, keep=True) as fork_id:
        marks = {ORIGIN: runs.resume_settings(rows, source), stored_pauses.KEPT: None}
        await client.threads.update(fork_id, metadata=marks)
        await client.threads.update_state(
            fork_id, None, as_node=state_writes.COPY.node, checkpoint_id=checkpoint_id
        )
        # Once more, or the thread's listing would describe the checkpoint that was named.
        root = await state_writes.make(client, fork_id, source.frames[0], state_writes.COPY)
        await _check_subgraphs(client, fork_id, state)
        if asked := _pause_at(state):
            await client.threads.update(fork_id, metadata=stored_pauses.keep({}, root, asked, {}))
    return fork_id


async def _check_subgraphs(client: LangGraphClient, fork_id: str, state: Any) -> None:
    """Raise `Invalid` if the server cannot run the step's subgraphs in the fork.

    In a copy, plain `langgraph dev` fails on any namespace that the original did not have.
    """
    unnamed = {**state, "tasks": [task for task in state["tasks"] if not task["checkpoint"]]}
    with tolerating_500():
        await client.threads.get_state(fork_id, subgraphs=True)
        if not all(each["own"] for each in _before_results(unnamed).interrupts):  # a subagent's
            with contextlib.suppress(BadRequestError):  # what a sound server says
                new: Any = {"checkpoint_ns": "new"}
                await client.threads.get_state(fork_id, checkpoint=new)
        return
    raise Invalid(
        words(
            "This step runs a subgraph, which plain `langgraph dev` cannot do in a copy of a "
            "thread. No fork was made. Serve the graph with `signoff up`, or send the task again."
        )
    )


def _before_results(state: Any) -> Frame:
    return next(
        read_frames({**state, "tasks": [{**task, "result": None} for task in state["tasks"]]})
    )


def _pause_at(state: Any) -> list[Json]:
    """Return what an old checkpoint's step asked, if each of its tasks begins by asking.

    Any other step waits as a breakpoint: it may hold a subgraph, or be one that a gate let through.
    """
    then = _before_results(state)
    if len(then.interrupts) != len(state["tasks"]) or not all(i["first"] for i in then.interrupts):
        return []
    told = [] if gates.holds_all(then) else [warnings.STARTS_AGAIN]
    return [interrupt | {"warnings": told} for interrupt in then.interrupts]
