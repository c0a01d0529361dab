"""Running one request at a time on a thread, and recording those that are refused or too late."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from signoff.errors import NotFound, SignoffError, Stale, Unsaved
from signoff.ledger import deliveries, reviews, threads, trail
from signoff.ledger.database import Transaction
from signoff.reviews import ballots
from signoff.reviews.events import Event, EventKind
from signoff.reviews.ledger_notes import Notes
from signoff.rules import Caller, Person
from signoff.runtime.delivery import wait_for
from signoff.runtime.threads import Run
from signoff.service import policy_changes, takeover, visibility
from signoff.service.context import Service
from signoff.text import one_line
from signoff.translatable import words

T = TypeVar("T")

_WAIT_SECONDS = 0.05


class Busy(Stale):
    """The thread has a run going. The review may still wait."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run


class _Overtaken(Exception):
    """Another process has voted or delivered since the thread was read."""


@dataclass
class Attempt:
    """One caller's request on one thread."""

    service: Service
    caller: Caller
    thread_id: str
    tried: list[Event] = field(default_factory=list)
    """The trail entries to record if it is refused, as far as they are known yet."""
    notes: Notes = field(default_factory=Notes)
    late: bool = False
    """Whether a delivery was open when it arrived, or has been since."""
    _turn: int | None = None
    _named: bool = False

    def event(self, kind: EventKind, detail: str = "") -> Event:
        return self.caller.event(kind, "admitted", self.thread_id, detail)

    def check_visible(self, metadata: Mapping[str, Any]) -> None:
        sees = self.caller.sees(ballots.requesters(metadata), ballots.tenant(metadata))
        if not (sees or self._named):
            raise not_found(self.thread_id)

    async def in_turn(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do the work while no delivery is open. It begins again if `commit` finds it outdated."""
        service, lock = self.service, self.service.lock(self.thread_id)
        if service.governed and replace(self.caller.policy, you=Person("")) != service.noted_policy:
            await policy_changes.load_and_record(service)  # which may void a proposal
        arrived = await service.ledger.read(self._read_ledger) if lock.locked() else None
        async with lock:
            while True:
                known, delivery, self.notes = now = await service.ledger.read(self._read_ledger)
                arrived = arrived or now
                self.late = bool(arrived[1]) or arrived[0].delivered != known.delivered
                if delivery and not takeover.has_lapsed(service, delivery):
                    await asyncio.sleep(_WAIT_SECONDS)
                    continue
                self._turn = known.decided
                with contextlib.suppress(_Overtaken):
                    async with service.claim(self.thread_id):
                        if not delivery:
                            return await work()
                        await takeover.take_over(service, delivery)

    async def once_idle(self, work: Callable[[], Awaitable[T]]) -> T:
        """`in_turn`, and again after the run whenever the work finds the thread `Busy`."""
        while True:
            try:
                return await self.in_turn(work)
            except Busy as busy:
                await wait_for(self.service.client, busy.run)

    async def commit(self, work: Callable[[Transaction], T]) -> T:
        """Write to the ledger, unless what was read in this turn is out of date."""

        def checked(tx: Transaction) -> T:
            if threads.get_stored(tx, [self.thread_id])[self.thread_id].decided != self._turn:
                raise _Overtaken
            return work(tx)

        result = await self.service.ledger.write(checked)
        self.tried = []
        return result

    async def record(self, *entries: Event) -> None:
        """Add trail entries for something that needs no delivery."""

        def add(tx: Transaction) -> None:
            for entry in entries:
                trail.add(tx, entry)
            threads.announce(tx)

        if entries:
            await self.service.ledger.write(add)
        self.tried = []

    @contextlib.asynccontextmanager
    async def recorded(self) -> AsyncIterator[None]:
        """Record on the trail why the block failed. With no gate, only if it came too late."""
        try:
            yield
        except SignoffError as error:
            lost = type(error) is Stale
            if self.tried and not isinstance(error, Unsaved) and (lost or self.caller.governed):
                said = str(error) if len(str(error)) <= 1000 else one_line(str(error), 1000)
                why = [replace(each, detail=said, outcome="lost") for each in self.tried]
                refused = (replace(each, kind="attempt", outcome="refused") for each in why)
                await self.record(*(why if lost else refused))
            raise

    def _read_ledger(
        self, tx: Transaction
    ) -> tuple[threads.StoredThread, deliveries.Delivery | None, Notes]:
        ids = [self.thread_id]
        known, delivery = (
            threads.get_stored(tx, ids)[ids[0]],
            deliveries.for_threads(tx, ids).get(ids[0]),
        )
        if not self.caller.reads_all:
            self._named = visibility.as_named(self.caller) in threads.viewer_names(
                tx, self.thread_id
            )
        return known, delivery, reviews.notes(tx, self.thread_id)


def not_found(thread_id: str) -> NotFound:
    """Build the error for a thread, which is the same whether it is missing or someone else's."""
    return NotFound(words("Thread {id} was not found, or is not yours to see.", id=thread_id))
