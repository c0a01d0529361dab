"""Recovery after a stop or a crash: brings each thread's row into line with its checkpoints.

A run that was cut off is never simply tried again. That would pass a breakpoint which it had just
reached, or repeat a step that may have had its effect.
"""

import asyncio
import uuid
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from typing import Any

import sqlalchemy as sa
from langgraph_sdk.client import LangGraphClient

from signoff.durable.databases import Database, Outage
from signoff.durable.registry import Registry, Row
from signoff.reviews.frames import Frame, read_frames, stops_at_breakpoint
from signoff.reviews.gates import OWN_NODE
from signoff.reviews.ledger_notes import RESTORED
from signoff.runtime import runs
from signoff.runtime.constants import FAILED_RUN, REPAIRED, UNFINISHED
from signoff.text import one_line
from signoff.translatable import words

CUT_OFF = words(
    "The server stopped during this step, so whether it had any effect is unknown. "
    "Check that first."
)
# The nodes by which an agent shows that it repeats no call.
_ONCE = ("Once.before_agent", OWN_NODE)
_CUTS, _MAX_CUTS = "signoff_cuts", 3  # it may be the run that kills the server
_MOMENT = timedelta(milliseconds=1)
_LATEST = sa.text("SELECT thread_id, max(checkpoint_id) FROM checkpoints GROUP BY thread_id")
_READING_SECONDS = 20

State = Mapping[str, Any]


async def reconcile(
    client: LangGraphClient, database: Database, registry: Registry, restored: datetime | None
) -> None:
    """Finish, requeue or fail the runs that were cut off, and update their threads.

    A run from before the database was `restored` is failed: it may have gone on, whatever is stored
    of it.
    """
    tables, latest = registry.tables, dict(await database.execute(_LATEST))
    left = [run for run in tables["runs"] if run["run_id"] in registry.left]
    stateless = {run["thread_id"] for run in left if run["kwargs"].get("temporary")}
    for kind in ("threads", "runs"):
        tables[kind].keep_only(row for row in tables[kind] if row["thread_id"] not in stateless)
    old = [run for run in left if restored and run["created_at"] < restored]
    for run in old:
        for row in registry.of_thread("threads", run["thread_id"]):
            _fail(row, run, RESTORED)
            row["updated_at"] = row["state_updated_at"] = datetime.now(UTC)
    cut = {
        run["thread_id"]: run
        for run in left
        if registry.left[run["run_id"]] == run["status"] == "running"
    }
    for row in list(tables["threads"]):
        run, checkpoint_id = cut.get(row["thread_id"]), latest.get(str(row["thread_id"]))
        if row["status"] == "busy" and not _is_running(registry, row):  # it was being cancelled
            run = max(
                registry.of_thread("runs", row["thread_id"]),
                key=itemgetter("created_at"),
                default=None,
            )
        made = checkpoint_id and _checkpoint_time(checkpoint_id)
        known = row.get("state_updated_at") or row["updated_at"]
        if run or (made and made > known):  # an edit reaches the checkpoints before the row
            try:
                async with asyncio.timeout(_READING_SECONDS):
                    await _recover_thread(client, row, run)
            except Outage:
                raise
            except Exception as error:  # a graph's own code runs, and a remote one may be down
                why = one_line(str(error), 200) or type(error).__name__
                _fail(row, run, f"{CUT_OFF} The thread could not be read at the start: {why}")
            since = max(row["updated_at"], made or row["updated_at"]) + _MOMENT
            row.update(updated_at=since, state_updated_at=since)
            if _is_running(registry, row):
                row["status"] = "busy"
    for run in left:
        if run["status"] == "running":  # it had not begun, or it may go on
            run["status"] = "pending"
    await registry.flush()


async def _recover_thread(client: LangGraphClient, row: Row, run: Row | None) -> None:
    """Update a thread's row from its state, and decide what becomes of its cut-off run."""
    state: Any = await client.threads.get_state(str(row["thread_id"]), subgraphs=True)
    if run:
        drawing = await client.assistants.get_graph(str(run["assistant_id"]), xray=True)
        moved = any(_was_written_by(run, each) for each in _states(state))
        if not await _had_ended(client, row, run, state, drawing, moved):
            once = any(node["id"] in _ONCE for node in drawing["nodes"])
            at_start = not runs.is_resume(run) and (not moved or state["next"] == ["__start__"])
            if not _prepare_to_continue(run, moved, harmless=once or at_start):
                _fail(row, run, CUT_OFF)
            return
        run["status"] = "success"
    raised = {task["id"]: task["interrupts"] for task in state["tasks"] if task["interrupts"]}
    status = "interrupted" if state["next"] else "idle"
    row.update(status=status, values=state["values"], interrupts=raised, error=None)


def _prepare_to_continue(run: Row, moved: bool, harmless: bool) -> bool:
    """Prepare the run to continue if that is safe, and return whether it is.

    LangGraph goes on from a checkpoint that has the same run's id.
    """
    asked = run["kwargs"]
    run["metadata"][_CUTS] = cuts = run["metadata"].get(_CUTS, 0) + 1
    # In any other mode, it may have got further than its checkpoints.
    sure = run["status"] == "running" and asked["durability"] == "sync" and cuts <= _MAX_CUTS
    if not (sure and harmless):
        return False
    if moved:  # its answer has been used, and must not meet another pause
        asked["command"] = None
        for key in runs.CHECKPOINT_KEYS:
            asked["config"]["configurable"].pop(key, None)
    return True


def _is_running(registry: Registry, row: Row) -> bool:
    own = registry.of_thread("runs", row["thread_id"])
    return any(run["status"] in UNFINISHED for run in own)


async def _had_ended(
    client: LangGraphClient,
    row: Row,
    run: Row,
    state: State,
    drawing: Mapping[str, Any],
    moved: bool,
) -> bool:
    """Whether the run had got to its end or to a new pause, and only that was not yet on record."""
    states, frames = list(_states(state)), list(read_frames(state))
    if not (moved or runs.is_resume(run)):
        return False
    if not state["tasks"]:
        return True
    if any(task.get("error") for each in states for task in each["tasks"]):
        return False
    waiting = {interrupt["id"] for frame in frames for interrupt in frame.interrupts}
    before = {each["id"] for task in (row.get("interrupts") or {}).values() for each in task}
    if not moved and waiting & (runs.answers(run) or before):
        return False
    by_namespace = {each["checkpoint"]["checkpoint_ns"]: each for each in states}
    held = [frame for frame in frames if frame.held]
    for frame in held:
        if not await _at_breakpoint(client, run, frame, by_namespace[frame.namespace], drawing):
            return False
    return bool(waiting or held) and not waiting & (runs.answers(run) or set())


async def _at_breakpoint(
    client: LangGraphClient, run: Row, frame: Frame, state: State, drawing: Mapping[str, Any]
) -> bool:
    if (
        not _was_written_by(run, state) or frame.half_done
    ):  # it is the breakpoint that this run passed
        return False
    parent: Any = state["parent_checkpoint"]
    earlier = parent and await client.threads.get_state(str(run["thread_id"]), checkpoint=parent)
    ran = [task["name"] for task in earlier["tasks"]] if earlier else []
    return stops_at_breakpoint(drawing, run["kwargs"], frame, ran)


def _fail(row: Row, run: Row | None, why: str) -> None:
    """Mark the thread and its run as failed. It then shows as a review, as after a repair."""
    row.update(status="error", error={"error": "ServerStopped", "message": str.__str__(why)})
    if run:
        run["status"] = "error"
        row["metadata"] |= {REPAIRED: True, FAILED_RUN: str(run["run_id"])}


def _states(state: State) -> Iterator[State]:
    yield state
    for task in state["tasks"]:
        if isinstance(inner := task.get("state"), dict) and inner.get("created_at"):
            yield from _states(inner)


def _was_written_by(run: Row, state: State) -> bool:
    made = state["metadata"] or {}
    return made.get("run_id") == str(run["run_id"]) and made.get("source") in ("input", "loop")


def _checkpoint_time(checkpoint_id: str) -> datetime:
    """Read a checkpoint's time from its id, which is a version 6 UUID."""
    digits = uuid.UUID(checkpoint_id).hex
    since_1582 = timedelta(microseconds=int(digits[:12] + digits[13:16], 16) // 10)
    return datetime(1582, 10, 15, tzinfo=UTC) + since_1582
