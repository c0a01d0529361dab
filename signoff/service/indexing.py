"""Bringing the ledger's queue into line with some threads, or with a policy."""

import asyncio
import contextlib
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from langgraph_sdk.errors import APIStatusError

from signoff.ledger import deliveries, events, reviews, threads, trail, votes
from signoff.ledger.database import Transaction
from signoff.ledger.threads import GONE, StoredThread
from signoff.reviews import Review, ballots
from signoff.reviews.frames import Frame
from signoff.reviews.json_values import Json
from signoff.reviews.ledger_notes import CAME_BACK, CUT_SHORT, Notes
from signoff.rules import Policy
from signoff.runtime import decision_records, delivery, listing, runs
from signoff.runtime.constants import ORIGIN, REHEARSAL
from signoff.runtime.listing import Queue
from signoff.runtime.thread_rows import Row, changed_at, pause_location, version_of
from signoff.service import (
    alarms,
    grant_lifecycle,
    outside_decisions,
    policy_changes,
    ungated_calls,
)
from signoff.service.context import Service, log
from signoff.service.review_labels import build_queued_review, version
from signoff.service.tasks import with_task

# An edit is rehearsed on a copy, which looks like its original until it has been marked.
_UNMARKED_SECONDS = 2.0
_BATCH_SIZE = 200
_GATE_EVENT_TYPES = (
    "review.decided",
    "call.denied",
    "thread.debugged",
    "thread.repaired",
    "thread.cancelled",
)


@dataclass(frozen=True)
class _Reading:
    """What was read of one thread, ready to be stored."""

    thread_id: str
    version: str
    status: str
    graph: str = ""
    metadata: Json | None = None
    """The thread's metadata, only where a gate has vouched for it."""
    waiting: Sequence[reviews.QueuedReview] = ()
    closed: Sequence[outside_decisions.ClosedReview] = ()
    raised: Collection[str] | None = ()
    """The pauses that it holds, answered or not. None while a run hides them."""
    trouble: tuple[float, str] | None = None
    doubt: str = ""


@dataclass(frozen=True)
class _Before:
    waiting: Sequence[Review] = ()
    notes: Notes = Notes()  # noqa: RUF009 - it is frozen
    carried_out: Collection[str] = ()


class Indexer:
    def __init__(self, service: Service) -> None:
        self.put_off: dict[str, float] = {}
        """The threads that may be rehearsals, and since when."""
        self._service, self._queue = service, Queue(service.client)
        self._policy: Policy | None = None
        self._judged_at = -1
        self._judging = asyncio.Lock()

    async def follow_policy(self) -> None:
        """Look again at each review that was listed under another policy."""
        service, ledger = self._service, self._service.ledger
        async with self._judging:
            policy = await policy_changes.load_and_record(service)
            if not policy or (policy == self._policy and self._judged_at == ledger.head.change):
                return
            while True:
                seen_at = ledger.head.change
                if not await ledger.read(reviews.listed_under_other_policy, version(policy), 1):
                    break
                await ledger.write(self._judge_again, policy)
            self._policy, self._judged_at = policy, seen_at

    def _judge_again(self, tx: Transaction, policy: Policy) -> None:
        for review, forked in reviews.listed_under_other_policy(tx, version(policy), _BATCH_SIZE):
            reviews.put(
                tx,
                build_queued_review(review, policy, governed=self._service.governed, forked=forked),
            )
            if policy.reads_runs and review.metadata is None:
                threads.touch(tx, review.thread_id, version="")
        threads.announce(tx)

    async def take(
        self,
        rows: Sequence[Row],
        gone: Collection[str],
        known: Mapping[str, StoredThread],
        *,
        live: bool,
    ) -> None:
        """Update the queue from these rows, and from the ids of the threads that are `gone`.

        `known` was read before the rows were. A thread that has moved on since is read again.
        `live` says that these have changed while the ledger was there to know of any decision.
        """
        ledger = self._service.ledger
        for thread_id in gone:
            self.put_off.pop(thread_id, None)
        rows = [row for row in rows if known[row["thread_id"]].version != version_of(row)]
        rows = [row for row in rows if _should_index(row) and not self._is_put_off(row)]
        gone = [each for each in gone if known[each].change and known[each].version != GONE]
        if not (ids := [*gone, *(row["thread_id"] for row in rows)]):
            return
        before = await ledger.read(_read_stored, [each for each in ids if known[each].change], ids)
        readings = await asyncio.gather(
            *(self._read(row, before[row["thread_id"]]) for row in rows)
        )
        for thread_id in gone:
            closed = [outside_decisions.deleted(review) for review in before[thread_id].waiting]
            readings.append(_Reading(thread_id, GONE, GONE, closed=closed))
        policy = self._policy if self._service.governed else None
        await ledger.write(_store, readings, known, policy)
        for row in rows if live else ():
            if policy and row["status"] != "busy" and not row["metadata"].get(REHEARSAL):
                with contextlib.suppress(APIStatusError):  # it has been deleted, or cannot be read
                    await ungated_calls.check(self._service, policy, row)

    def _is_put_off(self, row: Row) -> bool:
        thread_id, made = (
            row["thread_id"],
            datetime.fromisoformat(row.get("created_at") or row["updated_at"]),
        )
        never_ran = "created_at" in row and abs((changed_at(row) - made).total_seconds()) < 0.002
        if never_ran and row["status"] in ("interrupted", "error"):
            since = self.put_off.setdefault(thread_id, time.monotonic())
            if time.monotonic() - since < _UNMARKED_SECONDS:
                return True
        self.put_off.pop(thread_id, None)
        return False

    async def _read(self, row: Row, before: _Before) -> _Reading:
        reading = _Reading(
            row["thread_id"], version_of(row), row["status"], pause_location(row).graph
        )
        if self._service.governed:  # no request has named a fork's requesters, or a cron's
            reading = replace(reading, metadata=row["metadata"])
        try:
            return await self._complete_reading(reading, row, before)
        except APIStatusError as error:
            if error.status_code != 404:
                raise
            return replace(reading, version="", raised=None)  # it has just been deleted
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
            log.exception("Thread %s cannot be read", reading.thread_id)  # the others still can
            why = "Signoff cannot read this thread. Its log has the details."
            return replace(reading, raised=None, trouble=(changed_at(row).timestamp(), why))

    async def _complete_reading(self, reading: _Reading, row: Row, before: _Before) -> _Reading:
        service, notes = self._service, before.notes
        if row["metadata"].get(REHEARSAL):
            return reading
        if row["status"] == "busy":
            closed = await outside_decisions.being_answered(
                service, row["thread_id"], before.waiting
            )
            return replace(reading, closed=closed, raised=None)
        waiting, raised, frames = await self._reviews(row, notes)
        if any(review.id in before.carried_out for review in waiting):
            notes = replace(notes, doubt=notes.doubt or CAME_BACK, ballots={})
            raised = []  # so the votes by which it ran are gone
        forked, policy = ORIGIN in row["metadata"], self._policy
        if waiting and policy and policy.reads_runs:
            rows = await runs.list_runs(service.client, row["thread_id"])
            notes = with_task(notes, rows, row["metadata"])
        shown = [notes.on(review, frames) for review in waiting]
        still = {review.id for review in waiting}
        left = [each for each in before.waiting if ballots.ballot_of(each).original.id not in still]
        troubles = await self._queue.troubles(row) if listing.may_need_attention(row) else ()
        trouble = next(((each.since.timestamp(), each.error) for each in troubles), None)
        if not trouble and shown and notes.doubt == CUT_SHORT:
            trouble = (changed_at(row).timestamp(), CUT_SHORT)
        return replace(
            reading,
            waiting=[
                build_queued_review(r, policy, governed=service.governed, forked=forked)
                for r in shown
            ],
            closed=await outside_decisions.ended(service, row["thread_id"], left),
            raised=raised,
            trouble=trouble,
            doubt=notes.doubt if shown else "",
        )

    async def _reviews(
        self, row: Row, notes: Notes
    ) -> tuple[Sequence[Review], list[str], Sequence[Frame]]:
        """Return a thread's waiting reviews as raised, all its pauses' ids, and its frames."""
        sure = () if row["status"] == "idle" else listing.reviews_if_certain(row)
        # A row does not say which node asks, and a rule may.
        placed = not self._service.governed or all(each.kind == "actions" for each in sure or ())
        if notes.ballots and row["status"] != "idle":
            async with self._queue.reads:
                thread, rows = await delivery.read(self._service.client, row["thread_id"], notes)
            waiting = [
                ballots.ballot_of(each).original
                for each in decision_records.undecided(thread, rows)
            ]
            return (
                waiting,
                [ballots.ballot_of(each).original.id for each in thread.reviews],
                thread.frames,
            )
        found = sure if sure is not None and placed else await self._queue.read(row)
        return found, [], ()


def _should_index(row: Row) -> bool:
    """Whether to index a thread. One that has never run, such as a desk's claim, is skipped."""
    return bool(row["status"] != "idle" or pause_location(row).graph)


def _read_stored(
    tx: Transaction, met: Collection[str], every: Collection[str]
) -> dict[str, _Before]:
    """Read what the ledger has on each thread.

    `met` are those of the threads that the ledger has a row for.
    """
    waiting, done = reviews.waiting_on(tx, met), reviews.settled_ids(tx, every)
    return {
        thread_id: _Before([r for r in waiting if r.thread_id == thread_id], notes, done)
        for thread_id, notes in reviews.notes_of(tx, every).items()
    }


def _store(
    tx: Transaction,
    readings: Sequence[_Reading],
    known: Mapping[str, StoredThread],
    policy: Policy | None,
) -> None:
    """Write the readings to the ledger. `policy` is given only for a server with a gate."""
    ids = [reading.thread_id for reading in readings]
    now, held = threads.get_stored(tx, ids), deliveries.for_threads(tx, ids)
    for reading in readings:
        thread_id = reading.thread_id
        if thread_id in held:  # its end marks the thread to be read again
            continue
        if now[thread_id].change != known[thread_id].change:
            threads.touch(tx, thread_id, version="")
            continue
        metadata = reading.metadata
        if metadata is not None and (ORIGIN in metadata or not threads.viewer_names(tx, thread_id)):
            threads.name_requesters(tx, thread_id, metadata)
        for closed in reading.closed:
            if policy and not policy.stands_aside and _was_passed(tx, closed, reading):
                alarms.raise_undecided(tx, policy, closed.review)
            _close(tx, closed)
        for each in reading.waiting:
            reviews.put(tx, each)
        columns: dict[str, Any] = {
            "version": reading.version,
            "status": reading.status,
            "graph": reading.graph,
        }
        if reading.raised is not None:
            votes.keep_only(tx, thread_id, reading.raised)
            columns["doubt"] = reading.doubt
        if reading.status == GONE:  # the trail has it still
            grant_lifecycle.end_with_thread(tx, thread_id)
            columns |= {"alarm": None, "troubled": None, "trouble": None}
        elif not (threads.get_stored(tx, [thread_id]) if reading.closed else now)[thread_id].alarm:
            columns["troubled"], columns["trouble"] = reading.trouble or (None, None)
        threads.touch(tx, thread_id, **columns)


def _was_passed(tx: Transaction, closed: outside_decisions.ClosedReview, reading: _Reading) -> bool:
    """Whether a review went with nothing done through the gate, as by a server's retry."""
    review = ballots.ballot_of(closed.review).original
    renamed = any(each.review.asks == review.asks for each in reading.waiting) and bool(
        review.actions
    )
    if closed.entry or review.error or renamed:
        return False
    return not events.any_since_review_created(tx, review.thread_id, review.id, _GATE_EVENT_TYPES)


def _close(tx: Transaction, closed: outside_decisions.ClosedReview) -> None:
    review = closed.review
    entry = trail.add(tx, closed.entry, f"review.{closed.outcome}") if closed.entry else None
    if not entry:
        events.append(tx, "review.closed", {}, review.thread_id, review.id)
    reviews.close(tx, review, closed.outcome, entry)
