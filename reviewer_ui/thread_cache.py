"""The threads that a tab shows or is about to show, read ahead and kept up to date."""

import asyncio
import contextlib
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field

from cachetools import LRUCache

from reviewer_ui import session
from reviewer_ui.outbox import Outbox
from signoff import Desk, Review, SignoffError, Unreachable
from signoff.desk import ChangeFeed, Decided, Thread, in_background

_MAX_THREADS = 4


@dataclass(frozen=True)
class CachedThread:
    thread: Thread
    decided: tuple[Decided, ...]

    @property
    def waiting(self) -> list[Review]:
        """The thread's reviews that have no decision yet.

        An answered pause stays in the state until the run that answers it has made progress.
        """
        answered = {each.review_id for each in self.decided}
        return [review for review in self.thread.reviews if review.id not in answered]

    def undecided(self) -> list[Review]:
        """Return the waiting reviews, less those on which this tab has sent a decision."""
        return [review for review in self.waiting if not session.per_tab(Outbox).gone(review.id)]


@dataclass
class _CacheEntry:
    coming: Future[CachedThread]
    beat: int
    """The change feed's counter for the thread when that read began."""
    shown: CachedThread | None = None


@dataclass
class ThreadCache:
    kept: LRUCache[str, _CacheEntry] = field(default_factory=lambda: LRUCache(_MAX_THREADS))
    on_screen: str | None = None
    _progress: tuple[str | None, object] = ("", None)

    def has(self, thread_id: str) -> bool:
        kept = self.kept.get(thread_id)
        return bool(kept and (kept.shown or kept.coming.done()))

    def ahead(self, thread_id: str, pause: float = session.DRAWING_SECONDS) -> _CacheEntry:
        """Start reading a thread in the background, unless it is cached."""
        if thread_id not in self.kept:
            self.kept[thread_id] = _CacheEntry(
                _start_read(thread_id, pause), session.desk().pulse().of(thread_id)
            )
        return self.kept[thread_id]

    def show(self, thread_id: str, *, fresh: bool = False) -> CachedThread:
        """Return a thread, and note that it is on screen.

        It blocks only for a first or a `fresh` read. `redraw` tells when there is a newer one.
        """
        if fresh:
            self.forget(thread_id)
        self.on_screen, kept = thread_id, self.ahead(thread_id, 0)
        if kept.shown is None or kept.coming.done():
            try:
                kept.shown = kept.coming.result()
            except SignoffError as error:
                if not (kept.shown and isinstance(error, Unreachable)):
                    kept.shown = None
                    raise
        assert kept.shown
        return kept.shown

    def forget(self, thread_id: str) -> None:
        self.kept.pop(thread_id, None)

    def redraw(self, pulse: ChangeFeed, progress: object) -> bool:
        """Whether the thread on screen should be drawn again.

        `progress` is any value that changes as this tab's decisions on the thread advance.
        """
        if not self.on_screen:  # or not yet: the list may be drawn before it
            return False
        moved = self._progress[0] == self.on_screen and self._progress[1] != progress
        self._progress = (self.on_screen, progress)
        if moved and self.on_screen in self.kept:
            self.kept[self.on_screen].coming = _start_read(self.on_screen)
        return moved or self._outdated(pulse)

    def _outdated(self, pulse: ChangeFeed) -> bool:
        kept = self.kept.get(self.on_screen or "")
        if not self.on_screen or not kept or not kept.coming.done() or pulse.error:
            return False
        if error := kept.coming.exception():
            if kept.shown and not isinstance(error, Unreachable):
                return True
        elif kept.coming.result() != kept.shown:
            return True
        if isinstance(error, Unreachable) or pulse.of(self.on_screen) != kept.beat:
            kept.coming, kept.beat = _start_read(self.on_screen), pulse.of(self.on_screen)
        return False


def read_threads(thread_ids: Iterable[str]) -> dict[str, CachedThread]:
    """Read several threads afresh. One that fails is left out, unless the server is down."""
    coming, found = {thread_id: _start_read(thread_id) for thread_id in set(thread_ids)}, {}
    for thread_id, future in coming.items():
        if isinstance(error := future.exception(), Unreachable):
            raise error
        with contextlib.suppress(SignoffError):
            found[thread_id] = future.result()
    return found


def _start_read(thread_id: str, pause: float = 0) -> Future[CachedThread]:
    return in_background(_read(session.desk().desk, thread_id, pause))


async def _read(desk: Desk, thread_id: str, pause: float) -> CachedThread:
    await asyncio.sleep(pause)
    thread = await desk.thread(thread_id, with_context=True)
    return CachedThread(thread, tuple(await desk.decisions(thread)))
