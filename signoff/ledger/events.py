"""Events: appended, never changed, and each chained to the one before by a hash."""

import contextlib
import hashlib
import json
import secrets
import time
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import sqlalchemy as sa

from signoff.errors import SignoffError
from signoff.ledger import telemetry, threads
from signoff.ledger.database import Transaction
from signoff.ledger.head import Head
from signoff.ledger.schema import events, requesters
from signoff.ledger.threads import Viewer
from signoff.protocol import Verification
from signoff.reviews import serialization

RESTORED, ERASED = "ledger.restored", "ledger.erased"
_TYPES_FOR_REQUESTERS = ("review", "call", "run", "grant")
_HASHED_COLUMNS = ("seq", "type", "at", "thread_id", "review_id", "entry", "digest")


def append(
    tx: Transaction,
    kind: str,
    content: Any,
    thread_id: str = "",
    review_id: str = "",
    *,
    entry: int | None = None,
    at: datetime | None = None,
) -> int:
    """Append an event to the chain, and return its number."""
    text, salt = serialization.dumps(content), secrets.token_hex(16)
    row = {"seq": tx.head.seq + 1, "type": kind, "at": (at or datetime.now(UTC)).isoformat()}
    row |= {"thread_id": thread_id, "review_id": review_id, "entry": entry}
    # The chain covers only this digest, so that the content can be erased.
    row |= {"content": text, "salt": salt, "digest": _sha256(salt + text)}
    tx.head = replace(tx.head, seq=tx.head.seq + 1, hash=_hash(tx.head.hash, row))
    tx.run(events.insert(), row | {"hash": tx.head.hash})
    tx.on_commit.append(partial(telemetry.report_event, tx.head.seq, kind, thread_id, review_id))
    return tx.head.seq


def skip_lost_numbers(tx: Transaction) -> None:
    """Skip ahead in the numbering, before a `RESTORED` event.

    Readers may have seen numbers that the backup lacks, so go on from the time in milliseconds,
    which no ledger has reached.
    """
    tx.head = replace(tx.head, seq=max(tx.head.seq, round(time.time() * 1000)))


def after(tx: Transaction, seq: int, thread_id: str, viewer: Viewer, limit: int) -> list[Any]:
    """Return the events after `seq`, oldest first.

    A viewer gets only a tenant's, or what became of the requests that they see.
    """
    found = events.select().where(events.c.seq > seq).order_by(events.c.seq).limit(limit)
    if thread_id:
        found = found.where(events.c.thread_id == thread_id)
    if viewer is not None:
        own = (requesters.c.thread_id == events.c.thread_id) & (events.c.seq > requesters.c.after)
        found = found.where(sa.exists().where(own, requesters.c.name.in_(viewer)))
    if viewer is not None and not any(map(threads.is_tenant, viewer)):
        found = found.where(
            sa.or_(*(events.c.type.like(f"{of}.%") for of in _TYPES_FOR_REQUESTERS))
        )
    return list(tx.run(found))


def any_since_review_created(
    tx: Transaction, thread_id: str, review_id: str, types: Collection[str]
) -> bool:
    """Whether the thread has had an event of one of those types since the review was made."""
    own = events.c.thread_id == thread_id
    made = (
        sa.select(sa.func.max(events.c.seq))
        .where(own)
        .filter_by(type="review.created", review_id=review_id)
    )
    later = events.c.seq > (tx.run(made).scalar() or 0)
    return bool(tx.run(sa.select(events.c.seq).where(own, later, events.c.type.in_(types))).first())


def content_of(row: Any) -> dict[str, Any]:
    """Parse an event's content. It is empty once it has been erased."""
    if row.content is None:
        return {}
    try:
        return dict(json.loads(row.content))
    except (ValueError, TypeError):
        raise SignoffError(
            f"Event {row.seq} in the ledger is damaged. See: signoff trail --verify"
        ) from None


def contains_head(tx: Transaction, head: Head) -> bool:
    """Whether the ledger contains that head: an event with the same number and hash."""
    found = tx.run(sa.select(events.c.hash).filter_by(seq=head.seq)).scalar()
    return (found or "") == head.hash


def verify(tx: Transaction, known_hash: str) -> Verification:
    """Check the hash chain.

    `known_hash` is a head that was noted earlier. Without one, a rewritten chain passes.
    """
    sound, last, met = Verification(0, ""), 0, not known_hash
    why = "Events were removed from the end, or the chain was written anew."
    every = events.select().order_by(events.c.seq).execution_options(yield_per=500)
    erased = _erased(tx)
    for row in tx.run(every):
        if flaw := _find_problem(row, Head(last, sound.head), tx.head, erased):
            return replace(sound, problem=flaw, seq=min(row.seq, last + 1))
        sound, last = Verification(sound.events + 1, row.hash), row.seq
        met = met or row.hash == known_hash
        if row.type == RESTORED:
            why = f"A backup was restored at {row.at}, which lost any events after it was taken."
    if (last, sound.head) != (tx.head.seq, tx.head.hash):
        seq, done = (last + 1, "removed") if last < tx.head.seq else (last, "changed")
        return replace(sound, problem=f"Event {seq} was {done}.", seq=seq)
    if not met:
        return replace(sound, problem=f"No event has the hash {known_hash}. {why}")
    return sound


def _erased(tx: Transaction) -> set[int]:
    """Return the event numbers that erasures name. Each erasure is verified in its turn."""
    numbers: set[int] = set()
    for row in tx.run(events.select().filter_by(type=ERASED)):
        with contextlib.suppress(SignoffError, TypeError):
            numbers.update(content_of(row).get("events", ()))
    return numbers


def _find_problem(row: Any, sound: Head, head: Head, erased: Collection[int]) -> str:
    which = f"Event {row.seq} ({row.type}, {row.at})"
    if row.seq > head.seq or row.seq <= sound.seq:
        return f"{which} was inserted."
    chained = _hash(sound.hash, row._asdict()) == row.hash
    if row.seq > sound.seq + 1 and not (row.type == RESTORED and chained):
        return f"Event {sound.seq + 1} was removed."
    emptied = row.content is None and row.seq in erased and row.type != ERASED
    if not emptied and _sha256(f"{row.salt}{row.content}") != row.digest:
        return f"{which} was changed."
    if not chained:
        return f"{which} was changed or inserted, or the one before it was written anew."
    return ""


def _hash(before: str, row: dict[str, Any]) -> str:
    return _sha256(json.dumps([before, *(row[column] for column in _HASHED_COLUMNS)]))


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
