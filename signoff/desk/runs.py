"""Starting runs, following them, and reading what a thread's runs were."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.reviews import Message
from signoff.reviews.messages import read_messages

RunRow = Mapping[str, Any]

_PAGE = 100
_BREAKPOINTS = ("interrupt_before", "interrupt_after")


@dataclass(frozen=True)
class Run:
    thread_id: str
    id: str


@dataclass(frozen=True)
class Token:
    """A piece of a message that the agent is still writing."""

    message_id: str
    text: str


async def create(client: LangGraphClient, thread_id: str, **request: Any) -> Run:
    row = await client.runs.create(
        thread_id,
        # A queued run would meet whatever pause comes next, which nobody has seen.
        multitask_strategy="reject",
        stream_mode=["messages-tuple", "updates"],
        stream_resumable=True,
        **request,
    )
    return Run(thread_id, row["run_id"])


async def all_of(client: LangGraphClient, thread_id: str) -> list[RunRow]:
    """A thread's runs, oldest first."""
    rows: list[RunRow] = []
    while True:
        page = await client.runs.list(thread_id, limit=_PAGE, offset=len(rows))
        rows += page
        if len(page) < _PAGE:
            return rows[::-1]


async def in_progress(client: LangGraphClient, thread_id: str) -> Run | None:
    return active(await client.runs.list(thread_id, select=["run_id", "thread_id", "status"]))


def active(rows: Sequence[RunRow]) -> Run | None:
    unfinished = (row for row in rows if row["status"] in ("pending", "running"))
    return next((Run(row["thread_id"], row["run_id"]) for row in unfinished), None)


def origin(rows: Sequence[RunRow]) -> dict[str, Any]:
    """What a resume must ask for again to be the same run: the server carries none of it over.

    Values given as `configurable` are in the context too, and go back the same way.
    """
    first = max(
        (i for i, row in enumerate(rows) if row["kwargs"].get("input") is not None), default=0
    )
    if not rows:
        return {}
    asked = rows[first]["kwargs"]
    config = {
        k: v for k, v in (asked.get("config") or {}).items() if k in ("recursion_limit", "tags")
    }
    request = {
        "assistant_id": rows[first]["assistant_id"],
        "context": asked.get("context"),
        "config": config,
    }
    for row in rows[first:]:  # a debugger may have set breakpoints along the way
        request |= {key: row["kwargs"][key] for key in _BREAKPOINTS if row["kwargs"].get(key)}
    return {key: value for key, value in request.items() if value}


async def follow(
    client: LangGraphClient, run: Run, earlier: Iterable[Message]
) -> AsyncIterator[Token | Message]:
    """Everything the run says, from its start."""
    known = list(earlier)
    async for part in client.runs.join_stream(run.thread_id, run.id, last_event_id="0"):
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
