"""Events: appended, never changed, and each chained to the one before by a hash."""

import hashlib
import json
import secrets
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from signoff.ledger.database import Transaction
from signoff.ledger.head import Head
from signoff.ledger.schema import events, requesters
from signoff.protocol import Verification
from signoff.reviews import wire

_CHAINED = ("seq", "type", "at", "thread_id", "review_id", "entry", "digest")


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
    """Returns its number."""
    text, salt = wire.dumps(content), secrets.token_hex(16)
    row = {"seq": tx.head.seq + 1, "type": kind, "at": (at or datetime.now(UTC)).isoformat()}
    row |= {"thread_id": thread_id, "review_id": review_id, "entry": entry}
    # The chain covers only this digest, so that the content can be erased.
    row |= {"content": text, "salt": salt, "digest": _sha256(salt + text)}
    tx.head = replace(tx.head, seq=tx.head.seq + 1, hash=_hash(tx.head.hash, row))
    tx.run(events.insert(), row | {"hash": tx.head.hash})
    return tx.head.seq


def after(tx: Transaction, seq: int, thread_id: str, asker: str | None, limit: int) -> list[Any]:
    """Oldest first. With an `asker`, only what became of that person's own requests."""
    found = events.select().where(events.c.seq > seq).order_by(events.c.seq).limit(limit)
    if thread_id:
        found = found.where(events.c.thread_id == thread_id)
    if asker is not None:
        own = (requesters.c.thread_id == events.c.thread_id) & (events.c.seq > requesters.c.after)
        found = found.join(requesters, own & (requesters.c.name == asker))
        found = found.where(events.c.type.like("review.%") | events.c.type.like("run.%"))
    return list(tx.run(found))


def holds(tx: Transaction, head: Head) -> bool:
    """Whether the ledger has got as far as that head, by the same way."""
    found = tx.run(sa.select(events.c.hash).filter_by(seq=head.seq)).scalar()
    return (found or "") == head.hash


def verify(tx: Transaction, known_hash: str) -> Verification:
    """`known_hash` is a head that was noted earlier. Without one, a rewritten chain passes."""
    sound, met = Verification(0, ""), not known_hash
    every = events.select().order_by(events.c.seq).execution_options(yield_per=500)
    for row in tx.run(every):
        if flaw := _flaw(row, sound, tx.head):
            return replace(sound, problem=flaw, seq=min(row.seq, sound.events + 1))
        sound, met = Verification(row.seq, row.hash), met or row.hash == known_hash
    if (sound.events, sound.head) != (tx.head.seq, tx.head.hash):
        last = sound.events + (sound.events < tx.head.seq)
        done = "removed" if last > sound.events else "changed"
        return replace(sound, problem=f"Event {last} was {done}.", seq=last)
    if not met:
        why = "Events were removed from the end, or the chain was written anew."
        return replace(sound, problem=f"No event has the hash {known_hash}. {why}")
    return sound


def _flaw(row: Any, sound: Verification, head: Head) -> str:
    which = f"Event {row.seq} ({row.type}, {row.at})"
    if row.seq > head.seq or row.seq <= sound.events:
        return f"{which} was inserted."
    if row.seq > sound.events + 1:
        return f"Event {sound.events + 1} was removed."
    if _sha256(f"{row.salt}{row.content}") != row.digest:
        return f"{which} was changed."
    if _hash(sound.head, row._asdict()) != row.hash:
        return f"{which} was changed or inserted, or the one before it was written anew."
    return ""


def _hash(before: str, row: dict[str, Any]) -> str:
    return _sha256(json.dumps([before, *(row[column] for column in _CHAINED)]))


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
