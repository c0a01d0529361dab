"""Listing a server's waiting reviews, and its threads that need attention, page by page."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar, cast

from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import APIStatusError, InternalServerError

from signoff.reviews import Review, ballots, preview, shapes, stored_pauses, summaries
from signoff.reviews.type_hints import leaves
from signoff.runtime import decision_records, runs
from signoff.runtime.constants import REHEARSAL, REPAIRED
from signoff.runtime.thread_rows import (
    COLUMNS,
    EXTRACT,
    UNREADABLE,
    Row,
    changed_at,
    last_decided,
    pause_location,
)
from signoff.runtime.threads import frames_in, read_thread, reviews_in

PAGE = 100
READS_AT_ONCE = 8
_DATE_TIME_OR_PATH = re.compile(r"\d{4}-\d\d-\d\d$|\d\d:\d\d:\d\d|/")
_CACHE_SIZE = 2000
PREVIEWS = EXTRACT | {"previews": f"values.{preview.STATE_KEY}"}
# For finding a review by its request: all the messages, or the two that most often are it.
WITH_MESSAGES = PREVIEWS | {"messages": "values.messages"}
WITH_REQUEST = PREVIEWS | {"first": "values.messages[0]", "last": "values.messages[-2]"}

T = TypeVar("T")


@dataclass(frozen=True)
class Trouble:
    """A thread that needs attention: its pause is jammed, or its run failed or was cancelled."""

    thread_id: str
    graph: str
    since: datetime
    error: str


@dataclass
class Queue:
    """Reads reviews and troubles from the server, and caches each until its thread changes."""

    client: LangGraphClient
    reads: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(READS_AT_ONCE))
    known: dict[tuple[str, str, str], Any] = field(default_factory=dict)

    async def waiting(self, graph: str | None, limit: int | None) -> AsyncIterator[Review]:
        seen: set[str] = set()
        paused = ThreadPager(self.client, "interrupted", graph, min(PAGE, max(2, limit or PAGE)))
        walks = [
            paused,
            # A thread is busy while one of its reviews is carried out, and its others still wait.
            ThreadPager(self.client, "busy", graph, PAGE),
            ThreadPager(self.client, "error", graph, PAGE, {REPAIRED: True}),
            paused,  # for those that were busy when their page was read, and no longer are
        ]
        for walk in walks:
            async for rows in walk.pages():
                for reviews in await asyncio.gather(*map(self.reviews, rows)):
                    for review in (review for review in reviews if review.id not in seen):
                        seen.add(review.id)
                        yield review
                        if len(seen) == limit:
                            return
            if limit and walk is walks[2]:  # a page is read again soon enough
                return

    async def attention(self, graph: str | None) -> AsyncIterator[Trouble]:
        for status in ("error", "interrupted"):
            async for rows in ThreadPager(self.client, status, graph, PAGE).pages():
                for found in await asyncio.gather(
                    *map(self.troubles, filter(may_need_attention, rows))
                ):
                    for trouble in found:
                        yield trouble

    async def troubles(self, row: Row) -> tuple[Trouble, ...]:
        return await self._cached(row, self._trouble)

    async def reviews(self, row: Row) -> tuple[Review, ...]:
        if (known := reviews_if_certain(row)) is not None:
            return known
        return await self.read(row)

    async def read(self, row: Row) -> tuple[Review, ...]:
        """Read a thread's reviews from its state."""
        try:
            untouched = row["status"] == "interrupted" and not last_decided(row)
            return await self._cached(row, self._paused if untouched else self._open)
        except APIStatusError as error:
            why = _why_unreadable(error)
            return (shapes.unreadable(pause_location(row), why),) if why else ()

    async def _paused(self, row: Row) -> tuple[Review, ...]:
        state = await self.client.threads.get_state(row["thread_id"], subgraphs=True)
        return await reviews_in(self.client, row, await frames_in(self.client, row, state))

    async def _open(self, row: Row) -> tuple[Review, ...]:
        thread = await read_thread(self.client, row["thread_id"])
        return decision_records.undecided(thread, await runs.list_runs(self.client, thread.id))

    async def _trouble(self, row: Row) -> tuple[Trouble, ...]:
        try:
            thread = await read_thread(self.client, row["thread_id"])
            last = (await runs.list_runs(self.client, thread.id))[-1:] if thread.error else []
        except APIStatusError as error:
            why = _why_unreadable(error)
            return (Trouble(**vars(pause_location(row)), error=why),) if why else ()
        resumed = any(runs.is_resume(run) for run in last)
        paused = any(frame.interrupts for frame in thread.frames)
        failed = thread.error and not thread.reviews and (resumed or paused)
        if thread.error and (failed or (thread.unreadable and thread.status == "error")):
            return (Trouble(**vars(pause_location(row)), error=thread.error),)
        return ()

    async def _cached(self, row: Row, read: Callable[[Row], Awaitable[T]]) -> T:
        """Return what `read` gives, cached until the thread changes."""
        key = (read.__name__, row["thread_id"], row["updated_at"])
        if key not in self.known:
            async with self.reads:
                self.known[key] = await read(row)
            if len(self.known) > _CACHE_SIZE:
                del self.known[next(iter(self.known))]
        return cast(T, self.known[key])


def reviews_in_row(row: Row) -> tuple[Review, ...]:
    """Parse a row's interrupts as reviews.

    Of several, some may be answered. A breakpoint has none.
    """
    extracted, values = row.get("extracted") or {}, row.get("values")
    previews = extracted.get("previews")
    messages = values.get("messages") if isinstance(values, dict) else extracted.get("messages")
    messages = messages or [extracted.get("first"), extracted.get("last")]
    raised = [item for task in (row.get("interrupts") or {}).values() for item in task]
    reviews = (
        shapes.read_interrupt(pause_location(row), item, previews, row["metadata"])
        for item in stored_pauses.interrupts_in(row["metadata"]) or raised
    )
    return tuple(
        ballots.attach_requesters(summaries.with_request(r, messages), row["metadata"])
        for r in reviews
    )


def reviews_if_certain(row: Row) -> tuple[Review, ...] | None:
    """Return a thread's reviews if its row is enough to tell, or else None."""
    if row["metadata"].get(REHEARSAL):
        return ()
    reviews = reviews_in_row(row)
    if row["status"] == "busy" and len(reviews) < 2:
        return ()
    if (
        row["status"] != "interrupted"
        or len(reviews) != 1
        or row["metadata"].get(stored_pauses.KEPT)
    ):
        return None
    if reviews[0].only_rejection or _may_differ_in_state(reviews[0]):
        return None
    decided = last_decided(row)
    return None if decided and decided[0] == ballots.ballot_of(reviews[0]).original.id else reviews


def _may_differ_in_state(review: Review) -> bool:
    """Whether the review's values could look different in the state than in the row.

    A row gives a Decimal as a number and a date as text, where the state may give text and a list.
    Only a graph's own code can put those into an interrupt: a model's arguments are JSON.
    """
    own = [review.value, *(action.args for action in review.actions if review.shape == "inbox")]
    return any(
        type(leaf) in (int, float) or (isinstance(leaf, str) and _DATE_TIME_OR_PATH.match(leaf))
        for _, leaf in leaves(own)
    )


def may_need_attention(row: Row) -> bool:
    """Whether a thread must be read to tell if it needs attention.

    A row does not show that the run of its last decision was cancelled.
    """
    doubtful = (
        row["status"] == "interrupted" and last_decided(row) and reviews_if_certain(row) is None
    )
    return bool(row["status"] == "error" or doubtful)


async def search(client: LangGraphClient, column: str, **request: Any) -> list[Any]:
    """Search for rows with one of the large columns, and what `extract` names."""
    select: Any = [*COLUMNS, "created_at", column]
    try:
        return await client.threads.search(**request, select=select)
    except InternalServerError:  # one value that it cannot serialise fails the whole page
        request.pop("extract", None)
        return await client.threads.search(**request, select=select[:-1])


def _why_unreadable(error: APIStatusError) -> str | None:
    """Say why a thread cannot be read, or None if it has been deleted since.

    One thread must not break the queue, nor be hidden.
    """
    if error.status_code not in (400, 404, 422, 500):
        raise error
    gone = error.status_code == 404 and "thread" in str(error).lower()
    if error.status_code == 500:
        return UNREADABLE
    return None if gone else f"The server cannot read this thread's state: {error}"


@dataclass
class ThreadPager:
    """Pages through threads with a status, oldest first. A second walk resumes where it ended.

    The server pages by offset, and each decision shifts the later threads forward. So pages
    overlap, and one that starts beyond the last thread seen is fetched again from further back.
    """

    client: LangGraphClient
    status: Any
    graph: str | None
    size: int
    metadata: Mapping[str, Any] = field(default_factory=dict)
    extract: Mapping[str, str] = field(default_factory=PREVIEWS.copy)
    offset: int = 0
    reached: datetime | None = None
    seen: set[tuple[str, str]] = field(default_factory=set)

    async def pages(self) -> AsyncIterator[list[Row]]:
        while True:
            rows = await self._search()
            if self.offset and self.reached and (not rows or changed_at(rows[0]) > self.reached):
                self.offset = max(0, self.offset - self.size + 1)
                continue
            yield [row for row in rows if (row["thread_id"], row["updated_at"]) not in self.seen]
            self.seen.update((row["thread_id"], row["updated_at"]) for row in rows)
            if rows:
                self.reached = changed_at(rows[-1])
            if len(rows) < self.size:
                return
            self.offset += self.size - 1

    async def _search(self) -> list[Any]:
        return await search(
            self.client,
            "interrupts",
            status=self.status,
            metadata={**self.metadata, **({"graph_id": self.graph} if self.graph else {})},
            sort_by="updated_at",
            sort_order="asc",
            limit=self.size,
            offset=self.offset,
            extract=self.extract,
        )
