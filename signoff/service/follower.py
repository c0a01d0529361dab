"""Keeping the ledger's queue in line with the server's threads.

All that wait are read once, and from then on only the threads that changed: a pass that finds none
takes one small request.
"""

import asyncio
import time
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from signoff.ledger import threads
from signoff.runtime import listing
from signoff.runtime.listing import ThreadPager
from signoff.runtime.thread_rows import Row, changed_at, version_of
from signoff.service import results
from signoff.service.context import Service
from signoff.service.indexing import Indexer

# A database may commit a change a little after one with a later time.
_OVERLAP_SECONDS = 3.0
_FIRST_PAGE, _PAGE, _MOST_CHANGES = 26, 200, 1000
_COUNT_SECONDS = 3.0
_COUNTED: Any = ("interrupted", "error")


class Follower:
    def __init__(self, service: Service) -> None:
        self.complete = False
        """Whether all that waits has been read once."""
        self._service, self._client, self._ledger = service, service.client, service.ledger
        self._indexer = Indexer(service)
        self._newest: tuple[datetime, float] | None = None  # the latest change, and when we saw it
        self._recent: dict[str, Row] = {}
        self._lock = asyncio.Lock()
        self._passes, self._counted = 0, 0.0
        self._busy: set[str] = set()

    @property
    def restless(self) -> bool:
        """Whether a change is to be expected."""
        return self._service.stirred.is_set() or bool(self._busy or self._indexer.put_off)

    async def catch_up(self) -> None:
        """Update the queue, so that it shows whatever happened before this was called."""
        begun = self._passes
        async with self._lock:
            if self._passes <= begun:  # or a pass has begun and ended meanwhile
                self._passes += 1
                self._service.stirred.clear()
                try:
                    await self._sync()
                except BaseException:
                    self._service.stirred.set()
                    raise

    async def unless_still(self) -> None:
        """`catch_up`, unless nothing can have changed: one gate has seen every request."""
        if self.restless or self._lock.locked() or not (self.complete and self._service.alone):
            await self.catch_up()
        else:
            await self._indexer.follow_policy()

    async def follow_policy(self) -> None:
        await self._indexer.follow_policy()

    def start_afresh(self) -> None:
        """Have the next pass read everything, since the server may come back with other threads."""
        self._newest = None

    async def _sync(self) -> None:
        await self._indexer.follow_policy()
        if self._newest is None:
            await self._read_all()
        changed = await self._changed()
        changed |= (
            set(await self._ledger.read(threads.to_read_again)) | self._indexer.put_off.keys()
        )
        await self._read(changed)
        if time.monotonic() - self._counted < _COUNT_SECONDS:
            await results.collect(self._service, changed - self._busy)
            return
        self._counted = time.monotonic()
        await self._read(self._busy)
        await results.collect(self._service)
        # A deleted thread leaves no trace but the count. That of busy ones changes too fast.
        counts = [await self._client.threads.count(status=status) for status in _COUNTED]
        known = await self._ledger.read(lambda tx: [threads.count(tx, s) for s in _COUNTED])
        if counts != known and not self._indexer.put_off:
            if changed := await self._changed():
                await self._read(changed)
            else:
                await self._read_all()

    async def _read_all(self) -> None:
        latest = [*map(changed_at, await self._latest(1)), datetime.fromtimestamp(0, UTC)][0]
        began, unseen = time.monotonic(), await self._ledger.read(threads.active)
        walks = [self._walk(status, _PAGE) for status in (*_COUNTED, "busy")]
        if not unseen:  # so that a console has rows to draw at once
            async for rows in self._walk("interrupted", _FIRST_PAGE).pages():
                await self._index_listed_rows(rows)
                break
        for walk in walks:
            async for rows in walk.pages():
                await self._index_listed_rows(rows)
                unseen -= {row["thread_id"] for row in rows}
        await self._read(unseen)
        self._newest, self._recent = (latest, began), {}
        if not self.complete:
            self.complete = True
            await self._ledger.write(threads.announce)

    def _walk(self, status: str, size: int) -> ThreadPager:
        return ThreadPager(self._client, status, None, size, extract=listing.WITH_REQUEST)

    async def _changed(self) -> set[str]:
        """Return the threads that have changed since the last time, or went soon after a change."""
        assert self._newest
        newest, seen_at = self._newest
        floor = newest - timedelta(seconds=max(0.0, _OVERLAP_SECONDS - time.monotonic() + seen_at))
        limit = min(len(self._recent) + 4, _MOST_CHANGES)
        while len(rows := await self._latest(limit)) == limit and changed_at(rows[-1]) >= floor:
            if limit >= _MOST_CHANGES:
                await self._read_all()
                return set()
            limit = min(limit * 4, _MOST_CHANGES)
        before, self._recent = (
            self._recent,
            {r["thread_id"]: r for r in rows if changed_at(r) >= floor},
        )
        changed = {key for key, row in self._recent.items() if row != before.get(key)}
        if changed:
            self._newest = (max(newest, *map(changed_at, self._recent.values())), time.monotonic())
        gone = before.keys() - self._recent.keys()
        return changed | {key for key in gone if changed_at(before[key]) >= floor}

    async def _latest(self, limit: int) -> list[Any]:
        select: Any = ["thread_id", "updated_at", "status"]
        return await self._client.threads.search(
            sort_by="updated_at", sort_order="desc", limit=limit, select=select
        )

    async def _read(self, thread_ids: Collection[str]) -> None:
        ids = list(thread_ids)
        for start in range(0, len(ids), _PAGE):
            some = ids[start : start + _PAGE]
            known = await self._ledger.read(threads.get_stored, some)
            request = {"ids": some, "limit": len(some), "extract": listing.WITH_MESSAGES}
            rows = await listing.search(self._client, "interrupts", **request)
            gone = set(some).difference(row["thread_id"] for row in rows)
            self._note_busy(rows, gone)
            await self._indexer.take(rows, gone, known, live=True)

    async def _index_listed_rows(self, rows: Sequence[Row]) -> None:
        """Index rows that were listed before the ledger was read, and so may be the older."""
        known = await self._ledger.read(threads.get_stored, [row["thread_id"] for row in rows])
        self._note_busy(rows, ())
        differ = [r for r in rows if known[r["thread_id"]].version != version_of(r)]
        new = [r for r in differ if not known[r["thread_id"]].change]
        await self._indexer.take(new, (), known, live=False)
        await self._read([r["thread_id"] for r in differ if known[r["thread_id"]].change])

    def _note_busy(self, rows: Sequence[Row], gone: Collection[str]) -> None:
        self._busy -= {*gone, *(row["thread_id"] for row in rows)}
        self._busy |= {row["thread_id"] for row in rows if row["status"] == "busy"}
