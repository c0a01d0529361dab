"""A page of 25 from a long queue, against a bare `threads.search`."""

import asyncio
import statistics
import sys
import time
from collections.abc import Awaitable

from langgraph_sdk import get_client

from benchmarks import table
from benchmarks.seed import guarded
from signoff import Desk, Review
from tests.support import proxy

ROUNDS = 41
PAGE = 25


async def page(desk: Desk, limit: int | None = PAGE) -> list[Review]:
    return [review async for review in desk.waiting(limit=limit)]


async def milliseconds(work: Awaitable[object]) -> float:
    began = time.perf_counter()
    await work
    return (time.perf_counter() - began) * 1000


async def compare(url: str, size: int) -> None:
    with proxy.before(url) as counting:
        async with Desk(counting.url) as desk:
            assert len(await page(desk)) == PAGE
            first = len(counting.seen)
            await page(desk)
    later = len(counting.seen) - first
    async with Desk(url) as desk, get_client(url=url, api_key=None) as client:
        rounds = [
            (
                await milliseconds(client.threads.search(status="interrupted", limit=PAGE)),
                await milliseconds(page(desk)),
            )
            for _ in range(ROUNDS)
        ]
        began = time.perf_counter()
        assert len(await page(desk, None)) == size
    whole, where = time.perf_counter() - began, f"{size:,} waiting"
    bare, ours = map(statistics.median, zip(*rounds, strict=True))
    table.ratio(f"{where}: a page of {PAGE}, median of {ROUNDS}", "`threads.search`", bare, ours, 2)
    table.row(f"{where}: its requests", "1", f"{later} ({first} at first)", "3", later <= 3)
    table.row(f"{where}: walking them all", "", table.amount(whole, "s"))


def main() -> None:
    for size in map(int, sys.argv[1:] or [10_000]):
        with guarded(size) as server:
            asyncio.run(compare(server.url, size))


if __name__ == "__main__":
    main()
