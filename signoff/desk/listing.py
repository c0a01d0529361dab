"""Walking the queue."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from datetime import datetime
from typing import Any

from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import NotFoundError

from signoff.desk.threads import place_of, reviews_in
from signoff.reviews import Review, preview, shapes

PAGE = 100
_READS_AT_ONCE = 8

Row = Mapping[str, Any]


async def waiting(client: LangGraphClient, graph: str | None) -> AsyncIterator[Review]:
    reads = asyncio.Semaphore(_READS_AT_ONCE)
    async for rows in _pages(client, graph):
        for reviews in await asyncio.gather(*(_reviews(client, row, reads) for row in rows)):
            for review in reviews:
                yield review


async def _pages(client: LangGraphClient, graph: str | None) -> AsyncIterator[list[Row]]:
    """Every paused thread once, oldest first.

    The server pages by offset, and each decision shifts the later threads forward. So pages
    overlap, and one that starts beyond the last thread seen is fetched again from further back.
    """
    seen: set[str] = set()
    offset, reached = 0, None
    while True:
        rows: list[Any] = await client.threads.search(
            status="interrupted",
            metadata={"graph_id": graph} if graph else None,
            select=["thread_id", "updated_at", "metadata", "status", "interrupts"],
            extract={"previews": f"values.{preview.STATE_KEY}"},
            sort_by="updated_at",
            sort_order="asc",
            limit=PAGE,
            offset=offset,
        )
        if offset and reached and (not rows or _updated(rows[0]) > reached):
            offset = max(0, offset - PAGE + 1)
            continue
        yield [row for row in rows if row["thread_id"] not in seen]
        if len(rows) < PAGE:
            return
        seen.update(row["thread_id"] for row in rows)
        offset, reached = offset + PAGE - 1, _updated(rows[-1])


def _updated(row: Row) -> datetime:
    return datetime.fromisoformat(row["updated_at"])


async def _reviews(
    client: LangGraphClient, row: Row, reads: asyncio.Semaphore
) -> tuple[Review, ...]:
    listed = [item for task in (row.get("interrupts") or {}).values() for item in task]
    if len(listed) == 1:
        previews = (row.get("extracted") or {}).get("previews")
        return (shapes.read_interrupt(place_of(row), listed[0], previews),)
    # Of several interrupts the listing may show answered ones. At a breakpoint it shows none.
    async with reads:
        try:
            state = await client.threads.get_state(row["thread_id"], subgraphs=True)
        except NotFoundError:  # deleted since it was listed
            return ()
    return reviews_in(row, state)
