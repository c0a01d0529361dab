"""Taking content out of the ledger. Each event keeps its place and its digest in the chain."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from signoff.ledger import cards, deliveries, threads, trail
from signoff.ledger.database import Transaction
from signoff.ledger.events import ERASED
from signoff.ledger.schema import (
    calls,
    comments,
    events,
    outbox,
    queue,
    replies,
    requesters,
    reviews,
    shown,
    votes,
)
from signoff.reviews import serialization
from signoff.text import folded

NO_THREAD = ""
"""The thread id of the events that are about the configuration."""
_BATCH_SIZE = 500
_ERASABLE = events.c.salt.is_not(None) & (events.c.type != ERASED)


@dataclass(frozen=True)
class Scope:
    """Which part of a thread's content to erase. By default, all of it."""

    before: datetime | None = None
    author: str = ""
    """If set, only this person's comments are erased."""


def threads_with_content(tx: Transaction, before: datetime) -> set[str]:
    found = sa.select(events.c.thread_id).where(_ERASABLE, events.c.at < _utc_iso(before))
    return set(tx.run(found.distinct()).scalars())


def threads_of(tx: Transaction, name: str) -> set[str]:
    """Return the ids of the threads on which the person is a requester."""
    found = set(threads.seen_by(tx, [folded(name)]))
    # With no gate, or once a thread's id has been used again, only the events say.
    made = sa.select(events.c.thread_id, events.c.content).filter_by(type="review.created")
    for thread_id, content in tx.run(made.where(_ERASABLE)):
        if folded(json.loads(content)["by"]) == folded(name):
            found.add(thread_id)
    return found


def commented_on(tx: Transaction, name: str) -> set[str]:
    return {row.thread_id for row in tx.find_all(comments, author=folded(name))}


def waiting_among(tx: Transaction, thread_ids: Collection[str]) -> set[str]:
    """Return those of the threads that are still in use.

    Such a thread has a review, an open delivery or a run going, or needs attention.
    """
    waiting = threads.active(tx) | {row.thread_id for row in tx.run(sa.select(queue.c.thread_id))}
    waiting |= {thread_id for _, thread_id, _ in deliveries.awaited_runs(tx)}
    return (waiting | deliveries.for_threads(tx).keys() | threads.troubled(tx)).intersection(
        thread_ids
    )


def events_in(tx: Transaction, thread_id: str, scope: Scope) -> Sequence[Any]:
    """Return `seq` and `entry` of each event in the scope.

    A trail entry is included whole, by the time at which it began.
    """
    found = sa.select(events.c.seq, events.c.entry).filter_by(thread_id=thread_id).where(_ERASABLE)
    if scope.author:
        own = sa.select(comments.c.entry).filter_by(author=folded(scope.author))
        found = found.where(events.c.seq.in_(own))
    elif scope.before:
        old = events.alias()
        begun = sa.select(old.c.seq).filter_by(thread_id=thread_id)
        begun = begun.where(old.c.at < _utc_iso(scope.before))
        found = found.where(sa.func.coalesce(events.c.entry, events.c.seq).in_(begun))
    return tx.run(found).all()


def erase(tx: Transaction, thread_id: str, scope: Scope) -> list[int]:
    """Erase a thread's content within the scope. Returns the numbers of the emptied events."""
    rows = events_in(tx, thread_id, scope)
    numbers = [row.seq for row in rows]
    for start in range(0, len(numbers), _BATCH_SIZE):
        some = numbers[start : start + _BATCH_SIZE]
        tx.run(events.update().where(events.c.seq.in_(some)).values(content=None, salt=None))
        for table in (comments, replies, calls):
            own = [table.c.thread_id == thread_id] if "thread_id" in table.c else []
            tx.run(table.delete().where(table.c.entry.in_(some), *own))
        tx.run(outbox.delete().where(outbox.c.origin.in_([f"alarm {each}" for each in some])))
    for number in (row.seq for row in rows if row.seq == row.entry):
        trail.reindex(tx, number, trail.get(tx, number))
    for row in tx.find_all(reviews, thread_id=thread_id):
        if row.review:
            tx.put(reviews, id=row.id, **_columns_after_erasure(row, scope))
    if not scope.author:
        cards.mark_outdated(tx, thread_id)
        tx.delete(votes, thread_id=thread_id)
    return numbers


def forget_people(tx: Transaction, thread_id: str) -> None:
    """Delete the names linked to a thread that the server no longer has.

    Its tenant stays, with what is left of the thread.
    """
    tx.delete(shown, thread_id=thread_id)
    for name in threads.viewer_names(tx, thread_id):
        if not threads.is_tenant(name):
            tx.delete(requesters, thread_id=thread_id, name=name)


def _columns_after_erasure(row: Any, scope: Scope) -> dict[str, str | None]:
    """Return a review's columns as they are after the erasure.

    The row stays, so that a review which comes back is known to have been decided.
    """
    if not (scope.author or (scope.before and datetime.fromisoformat(row.since) >= scope.before)):
        return {"review": None, "results": None, "approved": None}
    # Its comments are read from their own table.
    review = json.loads(row.review) | {"comments": []}
    if review["ballot"]:
        review["ballot"]["original"]["comments"] = []
    return {"review": serialization.dumps(review)}


def _utc_iso(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat()
