"""Starting runs, following them, and reading what a thread's runs were."""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncIterator, Awaitable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import httpx
from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import NotFoundError

from signoff.errors import SignoffError, Unreachable, Unsaved
from signoff.reviews import Message, Review
from signoff.reviews.frames import Frame
from signoff.reviews.ids import new_id
from signoff.reviews.messages import HELD, read_messages
from signoff.runtime.connection import LOOKS, NO_ANSWER, UNCONFIRMED, reading_back, send_once
from signoff.runtime.constants import ORIGIN
from signoff.runtime.thread_rows import DECIDED, newest_first
from signoff.runtime.thread_rows import is_resume as is_resume
from signoff.runtime.threads import Run, Thread, active_run

RunRow = Mapping[str, Any]

MARK = "signoff_request"
_PAGE = 100
_FINAL_POLL_DELAYS = (0.05, 0.25, 1.0, 2.0)
CONFIG_KEYS = ("recursion_limit", "tags", "max_concurrency", "run_name")
# What we and the server add to a run's metadata.
_NOT_THE_CALLERS = re.compile("signoff|langgraph_|(assistant_id|graph_id|created_by|run_attempt)$")
CHECKPOINT_KEYS = ("checkpoint_id", "checkpoint_ns", "checkpoint_map")
NO_NODE = "__none__"
BREAKPOINTS = ("interrupt_before", "interrupt_after")


@dataclass(frozen=True)
class Token:
    """A piece of a message that the agent is still writing."""

    message_id: str
    text: str


async def create(client: LangGraphClient, thread_id: str, **request: Any) -> Run:
    """Start a run. It is found again by the `MARK` in its metadata, its own or a new one."""
    metadata = request["metadata"] = {MARK: new_id(), **request.get("metadata", {})}

    async def send() -> Run:
        made = await client.runs.create(
            thread_id,
            # A queued run would meet whatever pause comes next, which nobody has seen.
            multitask_strategy="reject",
            stream_mode=["messages-tuple", "updates"],
            stream_resumable=True,
            durability="sync",  # or a step could have its effect before the one before it is saved
            **request,
        )
        return Run(thread_id, made["run_id"])

    async def look() -> Run | None:
        return find_by_mark(await client.runs.list(thread_id), metadata[MARK])

    return await confirmed(client, thread_id, request, send_once(send, look))


async def confirmed(
    client: LangGraphClient, thread_id: str, request: Mapping[str, Any], starting: Awaitable[Run]
) -> Run:
    """Await the start of a run. After a 5xx, look whether it has started all the same.

    Raises `Unreachable` if that cannot be told, or if the request may still be on its way.
    """
    try:
        return await starting
    except Unreachable:
        raise
    except (httpx.HTTPStatusError, SignoffError) as error:
        status = error.status if isinstance(error, SignoffError) else error.response.status_code
        mark = (request.get("metadata") or {}).get(MARK)
        if status < 500 or status == Unsaved.status or not mark:
            raise
        for pause in LOOKS[:3]:
            await asyncio.sleep(pause)
            if run := await find_started(client, thread_id, mark):
                return run
        if status in NO_ANSWER:
            raise Unreachable(UNCONFIRMED) from error
        raise


async def find_started(client: LangGraphClient, thread_id: str, mark: str) -> Run | None:
    """Ask the server for the run that a request with this `MARK` has just started."""
    with reading_back(), contextlib.suppress(NotFoundError):
        return find_by_mark(await client.runs.list(thread_id), mark)
    return None


def find_by_mark(rows: Iterable[RunRow], mark: str) -> Run | None:
    """Find the run whose metadata has this `MARK`."""
    found = (row for row in rows if (row["metadata"] or {}).get(MARK) == mark)
    return next((Run(row["thread_id"], row["run_id"]) for row in found), None)


def one_step(
    thread: Thread, rows: Sequence[RunRow], nodes: Sequence[str], update: Mapping[str, Any] = {}
) -> dict[str, Any]:
    """Build a request that runs a step up to its interrupts, and no further if they do not come."""
    request: dict[str, Any] = resume_settings(rows, thread) | {
        "interrupt_after": sorted(set(nodes))
    }
    request["command"] = {"update": update} if update else None
    return request | {"metadata": {**request.get("metadata", {}), HELD: True}}


def mark_as_decision(
    request: Mapping[str, Any], thread: Thread, review: Review, metadata: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the request, marked as the one that carries out a decision on the review."""
    config = request.get("config", {}) | {"metadata": {DECIDED: thread.mark_for(review)}}
    return {**request, "config": config, "metadata": {**request.get("metadata", {}), **metadata}}


async def finish(client: LangGraphClient, run: Run) -> str:
    """Wait for the run to pause or end. Returns its status."""
    while True:
        # The server cuts this reply short for some graphs, and a proxy may for a long run.
        with contextlib.suppress(httpx.TransportError, json.JSONDecodeError):
            await client.runs.join(run.thread_id, run.id)
        row = await client.runs.get(run.thread_id, run.id)
        if not active_run([row]):
            return row["status"]
        await asyncio.sleep(0.5)


async def last_status(client: LangGraphClient, run: Run) -> str:
    """Like `finish`, for a run that is known to be ending, without downloading the values."""
    for pause in _FINAL_POLL_DELAYS:
        await asyncio.sleep(pause)
        for row in await list_runs(client, run.thread_id, "run_id", "thread_id", "status"):
            if row["run_id"] == run.id and not active_run([row]):
                return str(row["status"])
    return await finish(client, run)


async def list_runs(client: LangGraphClient, thread_id: str, *fields: Any) -> list[RunRow]:
    """List a thread's runs, oldest first. Without `fields`, each holds all of its input."""
    rows: list[RunRow] = []
    while True:
        page = await client.runs.list(
            thread_id, limit=_PAGE, offset=len(rows), select=list(fields) or None
        )
        rows += page
        if len(page) < _PAGE:
            return newest_first(rows)[::-1]


def task_of(rows: Sequence[RunRow]) -> RunRow | None:
    """Return the run that gave the agent its present task."""
    return next((row for row in reversed(rows) if not is_resume(row)), None)


def settings_of_task(rows: Sequence[RunRow]) -> Mapping[str, Any]:
    """Return the present task's `configurable`, in which the server notes who made the request."""
    task = task_of(rows)
    return (task["kwargs"].get("config") or {}).get("configurable", {}) if task else {}


def is_held(row: RunRow) -> bool:
    """Whether the run is held to one step."""
    return bool(row["metadata"].get(HELD))


def steps_over(row: RunRow) -> bool:
    """Whether the run was made with its breakpoints switched off, to step over one."""
    return bool(row["kwargs"].get("interrupt_before") == [NO_NODE])


def last_answers(rows: Sequence[RunRow]) -> Any:
    """Return the resume value of the latest run that had one."""
    return next((each for each in map(_resume, reversed(rows)) if each is not None), None)


def answers(row: RunRow) -> set[str] | None:
    """Return the ids of the interrupts that a run answers.

    None if it names none, and so takes any.
    """
    resume = _resume(row)
    keyed = isinstance(resume, dict) and all(re.fullmatch("[0-9a-f]{32}", key) for key in resume)
    return set(resume) if keyed else None


def commands_since(rows: Sequence[RunRow], frame: Frame) -> list[RunRow]:
    """Return the runs whose answers and updates are saved with the frame's checkpoint."""
    made = datetime.fromisoformat(frame.created_at)
    later = (row for row in rows if datetime.fromisoformat(row["created_at"]) > made)
    return [row for row in later if row["kwargs"].get("command")]


def amended_keys(rows: Sequence[RunRow], root: Frame) -> set[str]:
    """Return the state keys that runs have updated by command since the checkpoint."""
    updates = (row["kwargs"]["command"].get("update") or {} for row in commands_since(rows, root))
    return {key for update in updates for key in dict(update)}


def unkeyed_since(rows: Sequence[RunRow], root: Frame) -> bool:
    """Whether a run since the checkpoint gave an answer that names no interrupt.

    Such an answer stays with the root, where any subgraph finds it again.
    """
    return any(
        _resume(row) is not None and answers(row) is None for row in commands_since(rows, root)
    )


def _resume(row: RunRow) -> Any:
    return (row["kwargs"].get("command") or {}).get("resume")


def resume_settings(rows: Sequence[RunRow], thread: Thread) -> dict[str, Any]:
    """Return the settings that a resume must repeat, since the server carries none over.

    Values given as `configurable` are in the context too, and go back the same way.
    """
    return {"assistant_id": thread.assistant} | task_request(rows, thread.metadata)


def task_request(rows: Sequence[RunRow], metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings of the thread's present task. `metadata` is the thread's."""
    # A fork has no runs of its own, so it is given its origin when it is made.
    request = dict(metadata.get(ORIGIN) or {})
    for number, row in enumerate(rows):
        asked = row["kwargs"]
        if not is_resume(row) or (number == 0 and ORIGIN not in metadata):
            config = {k: v for k, v in (asked.get("config") or {}).items() if k in CONFIG_KEYS}
            context = asked.get("context") or {}
            request = {
                "assistant_id": row["assistant_id"],
                "context": {k: v for k, v in context.items() if k not in CHECKPOINT_KEYS},
                "config": config,
                "metadata": {
                    k: v for k, v in row["metadata"].items() if not _NOT_THE_CALLERS.match(k)
                },
            }
        if not is_held(row):  # a debugger may have set breakpoints along the way
            request |= {key: asked[key] for key in BREAKPOINTS if asked.get(key)}
    return {key: value for key, value in request.items() if value}


async def follow(
    client: LangGraphClient, run: Run, earlier: Iterable[Message], *, tokens: bool = True
) -> AsyncIterator[Token | Message]:
    """Stream the run's tokens and messages, from its start."""
    known = list(earlier)
    parts = client.runs.join_stream(
        run.thread_id, run.id, last_event_id="-1", stream_mode=None if tokens else "updates"
    )
    async for part in parts:
        event: tuple[str, Any] = (part.event, part.data)
        match event:
            case "messages", [{"type": "AIMessageChunk"} as chunk, _]:
                (piece,) = read_messages([chunk])
                if piece.text:
                    yield Token(piece.id, piece.text)
            case "updates", dict(updates):
                for update in updates.values():
                    if isinstance(update, dict):
                        for message in read_messages(update.get("messages"), known):
                            known.append(message)
                            yield message
