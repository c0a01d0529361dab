"""The whole queue in memory, for programs that want it so. The console reads only what it shows."""

from dataclasses import dataclass, replace
from operator import attrgetter

from signoff.desk.change_feed import ChangeFeed
from signoff.errors import SignoffError
from signoff.protocol import Backend, Query, Window, WindowRequest
from signoff.rules import Policy
from signoff.rules.queue_entries import Entry
from signoff.runtime.listing import Trouble

_PAGE, _MAX_TROUBLES, _FEW_THREADS = 1000, 100_000, 20


@dataclass(frozen=True)
class Snapshot:
    entries: tuple[Entry, ...] = ()
    """Oldest first."""
    troubles: tuple[Trouble, ...] = ()
    complete: bool = False
    """False while a long queue is still being read."""
    error: SignoffError | None = None
    """Why the last update failed. The rest is then as it was last seen."""
    policy: Policy | None = None


class Snapshots:
    def __init__(self) -> None:
        self.last, self._beat = Snapshot(), 0

    async def update(self, backend: Backend, pulse: ChangeFeed) -> None:
        if pulse.beat == self._beat:
            return
        changed = {key for key, beat in pulse.threads.items() if beat > self._beat}
        if (
            pulse.any_thread > self._beat
            or not 0 < len(changed) <= _FEW_THREADS
            or not self.last.complete
        ):
            kept, queries = {}, [Query()]
        else:
            kept = {each.id: each for each in self.last.entries if each.thread_id not in changed}
            queries = [Query(thread_id=each) for each in changed]
        for query in queries:
            offset, window = 0, Window(count=1)
            while offset < window.count:
                window = await backend.window(
                    query, WindowRequest(offset, _PAGE, troubles=_MAX_TROUBLES)
                )
                kept |= {each.id: each for each in window.entries}
                offset += _PAGE * 9 // 10  # pages overlap, since a decision shifts the later rows
        entries = tuple(sorted(kept.values(), key=attrgetter("since")))
        self.last = replace(
            self.last, entries=entries, troubles=window.troubles, complete=window.complete
        )
        self._beat = pulse.beat
