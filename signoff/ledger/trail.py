"""The trail: a view of the events. An entry begins with one, and later ones say what came of it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from signoff.ledger import events, threads
from signoff.ledger.database import Transaction
from signoff.ledger.schema import events as table
from signoff.ledger.terms import TRAIL
from signoff.protocol import Page
from signoff.reviews import wire
from signoff.reviews.events import Event
from signoff.reviews.review import Json
from signoff.text import folded

_BY_KIND = {
    "vote": "review.voted",
    "denial": "call.denied",
    "unapproved": "call.unapproved",
    "attempt": "attempt.refused",
    "cancellation": "thread.cancelled",
    "repair": "thread.repaired",
    "debugging": "thread.debugged",
    "configuration": "policy.changed",
    "restore": events.RESTORED,
    "comment": "review.commented",
    "escalation": "review.escalated",
    "grant": "grant.given",
    "revocation": "grant.ended",
    "erasure": events.ERASED,
}


def add(tx: Transaction, entry: Event, event_type: str = "", **more: Any) -> int:
    """Returns the entry's number. `more` goes into its event, and not onto the trail."""
    usual = "attempt.lost" if entry.outcome == "lost" else _BY_KIND.get(entry.kind)
    kind = event_type or usual or "review.decided"
    number, content = tx.head.seq + 1, entry.dump() | more if more else entry
    events.append(tx, kind, content, entry.thread_id, entry.review_id, entry=number, at=entry.at)
    _index(tx, number, entry)
    return number


def amend(tx: Transaction, number: int, event_type: str, /, **known: Any) -> Event:
    """Append what has become known of an entry."""
    before = get(tx, number)
    events.append(tx, event_type, known, before.thread_id, before.review_id, entry=number)
    if _labels(after := replace(before, **known)) != _labels(before):
        index_anew(tx, number, after)
    return after


def index_anew(tx: Transaction, number: int, entry: Event) -> None:
    TRAIL.remove(tx, number)
    _index(tx, number, entry)


def entry_at(tx: Transaction, row: Any) -> Json:
    """What an event's row says: for most types, its entry as that then stood."""
    return get(tx, row.entry, row.seq).dump() if row.entry else events.content_of(row)


def get(tx: Transaction, number: int, until: int | None = None) -> Event:
    """With `until`, as it stood at that event."""
    return _entries(tx, [number], until)[0]


def page(
    tx: Transaction,
    wanted: Mapping[str, str],
    since: datetime | None,
    limit: int,
    before: int | None,
) -> Page[Event]:
    """Newest first. `wanted` is from `reviews.events.filters`, with any tenant as `asker`."""
    if (match := TRAIL.match(tx, (f"{name} {value}" for name, value in wanted.items()))) is None:
        begun = (table.c.entry == table.c.seq) & (table.c.entry < (before or tx.head.seq + 1))
        found = sa.select(table.c.entry).where(begun).order_by(table.c.entry.desc())
        numbers = tx.run(found.limit(limit + 1)).scalars().all()
    else:
        numbers = TRAIL.first(tx, match, before, limit + 1, backwards=True)
    entries = [each for each in _entries(tx, numbers[:limit]) if not since or each.at >= since]
    more = len(numbers) > limit == len(entries)
    return Page(tuple(entries), str(numbers[limit - 1]) if more else None)


def _entries(tx: Transaction, numbers: Collection[int], until: int | None = None) -> list[Event]:
    found = table.select().order_by("seq")
    found = found.where(table.c.entry.in_(numbers), table.c.seq <= (until or tx.head.seq))
    whole: dict[int, Any] = {}
    for row in tx.run(found):
        begun = _erased(row) if row.content is None else {}
        whole[row.entry] = whole.get(row.entry, begun) | events.content_of(row)
    return [wire.load(Event, whole[number]) for number in numbers if number in whole]


def _erased(row: Any) -> Json:
    """What is left of an entry: when, where, and the type of its first event."""
    left = {"at": row.at, "thread_id": row.thread_id, "review_id": row.review_id}
    left |= {"detail": row.type, "id": row.hash[:32]}
    return left | {"kind": "erased", "outcome": "applied", "by": "", "self_declared": False}


def _index(tx: Transaction, number: int, entry: Event) -> None:
    tenants = filter(threads.is_tenant, threads.askers(tx, entry.thread_id))
    TRAIL.put(tx, number, [*_labels(entry), *(f"asker {tenant}" for tenant in tenants)])


def _labels(entry: Event) -> Iterable[str]:
    pairs = [(name, getattr(entry, name)) for name in ("thread_id", "graph", "kind", "outcome")]
    pairs += [("by", name) for name in (entry.by, *entry.approvers)]
    pairs += [("tool", action.name) for action in entry.actions]
    return {f"{name} {folded(value).strip()}" for name, value in pairs}
