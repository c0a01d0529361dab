"""Each review that has waited, and the queue of those that still do."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from signoff.ledger import (
    cards,
    comments,
    events,
    grants,
    key_values,
    outbox,
    threads,
    trail,
    votes,
)
from signoff.ledger.database import Transaction
from signoff.ledger.schema import queue, requesters, reviews
from signoff.ledger.text_index import QUEUE
from signoff.protocol import Record
from signoff.reviews import Review, ballots, serialization
from signoff.reviews.events import DecidedAction
from signoff.reviews.ledger_notes import Notes, call_mark
from signoff.reviews.review_ids import parse_id
from signoff.rules.queue_entries import Entry

_AGES = sa.select(reviews.c.thread_id, reviews.c.origin, reviews.c.since, reviews.c.approved).where(
    reviews.c.thread_id.in_(sa.bindparam("ids", expanding=True))
)


@dataclass(frozen=True)
class QueuedReview:
    """A waiting review, with what the queue stores about it under a policy."""

    review: Review
    entry: Entry
    text: str
    labels: tuple[str, ...]
    due: float | None
    policy: str
    letters: Sequence[outbox.Notification]
    named: Sequence[str] = ()
    """The people whom its rules name, as `threads.named_person_key` gives them."""
    channels: Collection[str] = ()
    """The chat channels that are to have its card."""


def put(tx: Transaction, listed: QueuedReview) -> None:
    """Add a review to the queue or update it, with its search terms, cards and notifications."""
    review, entry, origin = (
        listed.review,
        listed.entry,
        ballots.ballot_of(listed.review).original.id,
    )
    old = tx.find(queue, thread_id=review.thread_id, origin=origin)
    row = {"id": review.id, "origin": origin, "thread_id": review.thread_id}
    waiting = {
        "since": review.since.isoformat(),
        "review": serialization.dumps(review),
        "outcome": None,
    }
    tx.put(reviews, **row, **waiting, entry=None, results=None)
    threads.add_viewers(tx, review.thread_id, listed.named)
    if not old:
        about = {"graph": entry.graph, "kind": entry.kind, "tools": entry.tools}
        about |= {"by": entry.requester}
        events.append(tx, "review.created", about, review.thread_id, origin)
    elif old.id != review.id:
        tx.run(reviews.update().filter_by(id=old.id).values(outcome="changed"))
    position = old.position if old else _free_position(tx, review.since)
    labels, text = serialization.dumps(sorted(listed.labels)), _storable(listed.text)
    if not old or (old.labels, old.text) != (labels, text):
        if old:
            QUEUE.remove(tx, position)
        QUEUE.put(tx, position, listed.labels, text)
    row |= {
        "key": entry.key,
        "graph": _storable(entry.graph),
        "tools": serialization.dumps(entry.tools),
    }
    row |= {
        "entry": serialization.dumps(entry),
        "text": text,
        "labels": labels,
        "policy": listed.policy,
    }
    deadline = entry.deadline and entry.deadline.timestamp()
    tx.put(queue, **row, position=position, deadline=deadline, due=listed.due)
    cards.request_cards(tx, review.thread_id, origin, listed.channels)
    if old:
        cards.mark_outdated(tx, review.thread_id)
    if old or listed.letters:
        outbox.put(tx, origin, listed.letters)


def ensure(
    tx: Transaction, waiting: Sequence[Review], listed: Callable[[Review], QueuedReview]
) -> None:
    """Queue any of the reviews that are missing: one may be decided before the follower sees it."""
    for review in waiting:
        if not tx.find(queue, thread_id=review.thread_id, id=review.id):
            put(tx, listed(review))


def close(
    tx: Transaction,
    review: Review,
    outcome: str,
    entry: int | None = None,
    decided: Sequence[DecidedAction] = (),
) -> None:
    """Take a review out of the queue, and record its outcome."""
    approved = " ".join(
        call_mark(a.name, a.approved) for a in decided if a.outcome in ("approve", "edit")
    )
    origin = ballots.ballot_of(review).original.id
    gone = queue.delete().filter_by(thread_id=review.thread_id, origin=origin)
    for position, review_id in tx.run(gone.returning(queue.c.position, queue.c.id)).all():
        QUEUE.remove(tx, position)
        tx.run(
            reviews.update()
            .filter_by(id=review_id)
            .values(outcome=outcome, entry=entry, approved=approved)
        )
    outbox.remove(tx, origin)
    cards.mark_outdated(tx, review.thread_id)


def note_results(tx: Transaction, entry: int, thread_id: str, results: Any) -> None:
    settled = reviews.update().filter_by(thread_id=thread_id, entry=entry)
    tx.run(settled.values(results=serialization.dumps(results)))
    cards.mark_outdated(tx, thread_id)


def get(tx: Transaction, review_id: str) -> Any:
    """Return a review's row, or None if it has none or has been erased."""
    row = tx.find(reviews, id=review_id)
    return row if row and row.review else None


def record_of(tx: Transaction, row: Any) -> Record | None:
    if not row:
        return None
    written = tuple(comments.for_threads(tx, [row.thread_id]).get(row.origin, ()))
    review = replace(serialization.loads(Review, row.review), comments=written)
    decision = trail.get(tx, row.entry) if row.entry else None
    return Record(review, row.outcome, decision, json.loads(row.results or "null"))


def latest(tx: Transaction, thread_id: str, origin: str) -> Record | None:
    """Return a review's record under the last id that it has had. None once it is erased."""
    rows = [row for row in tx.find_all(reviews, thread_id=thread_id, origin=origin) if row.review]
    last = min(rows, key=lambda row: (row.outcome == "changed", not row.entry), default=None)
    return record_of(tx, last)


def asked_by(tx: Transaction, name: str, offset: int, limit: int) -> Sequence[Any]:
    """Return the rows of a requester's reviews: waiting ones first, and each group newest first."""
    own = sa.select(requesters.c.thread_id).filter_by(name=name)
    found = reviews.select().where(reviews.c.thread_id.in_(own), reviews.c.review.is_not(None))
    found = found.where(reviews.c.outcome.is_distinct_from("changed"))
    found = found.order_by(reviews.c.outcome.is_not(None), reviews.c.since.desc(), reviews.c.id)
    return tx.run(found.offset(offset).limit(limit)).all()


def is_forked(tx: Transaction, review_id: str) -> bool:
    """Whether a waiting review was listed as being on a fork."""
    return bool(json.loads(tx.find(queue, id=review_id).entry)["forked"])


def waiting_on(tx: Transaction, thread_ids: Collection[str]) -> list[Review]:
    found = sa.select(reviews.c.review).join(queue, queue.c.id == reviews.c.id)
    texts = tx.run(found.where(queue.c.thread_id.in_(thread_ids))).scalars()
    return [serialization.loads(Review, text) for text in texts]


def settled_ids(tx: Transaction, thread_ids: Collection[str]) -> set[str]:
    """Return the original ids of those threads' reviews that a decision has settled."""
    found = sa.select(reviews.c.origin).where(reviews.c.thread_id.in_(thread_ids))
    return set(tx.run(found.where(reviews.c.entry.is_not(None))).scalars())


def notes(tx: Transaction, thread_id: str) -> Notes:
    return notes_of(tx, [thread_id])[thread_id]


def notes_of(tx: Transaction, thread_ids: Collection[str]) -> dict[str, Notes]:
    """Collect each thread's ballots, grants, comments and other notes, by thread id."""
    restored = (at := key_values.get(tx, "restored")) and datetime.fromisoformat(at)
    every = {
        thread_id: Notes(doubt=known.doubt or "", restored=restored)
        for thread_id, known in threads.get_stored(tx, thread_ids).items()
    }
    for thread_id, origin, ballot in votes.list_ballots(tx, thread_ids):
        every[thread_id].ballots[origin] = ballot
        if "since" in ballot:  # from format 1, until its review has a row
            every[thread_id].since[origin] = datetime.fromisoformat(ballot["since"])
    for grant in grants.for_threads(tx, thread_ids):
        every[grant.thread_id].grants.append(grant)
    for origin, written in comments.for_threads(tx, thread_ids).items():
        every[parse_id(origin)[1]].comments[origin] = written
    for thread_id, origin, since, approved in tx.run(_AGES, {"ids": list(thread_ids)}):
        every[thread_id].approved.extend((approved or "").split())
        every[thread_id].since[origin] = datetime.fromisoformat(since)
    return every


def listed_under_other_policy(
    tx: Transaction, policy: str, limit: int
) -> list[tuple[Review, bool]]:
    """Return the waiting reviews last listed under another policy, each with its `forked`."""
    found = sa.select(reviews.c.review, queue.c.entry).join(queue, queue.c.id == reviews.c.id)
    rows = tx.run(found.where((queue.c.policy < policy) | (queue.c.policy > policy)).limit(limit))
    return [
        (serialization.loads(Review, text), json.loads(entry)["forked"]) for text, entry in rows
    ]


def due(tx: Transaction, now: float, limit: int) -> list[str]:
    """Return the ids of the reviews that a rule is to decide by now.

    The newest come first: someone may be waiting.
    """
    found = sa.select(queue.c.id).where(queue.c.due <= now).order_by(queue.c.due.desc())
    return list(tx.run(found.limit(limit)).scalars())


def _free_position(tx: Transaction, since: datetime) -> int:
    position = round(since.timestamp() * 1e6)
    while tx.find(queue, position=position):
        position += 1
    return position


def _storable(text: str) -> str:
    return text.replace("\0", " ").encode(errors="replace").decode()
