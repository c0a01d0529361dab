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
}


def add(tx: Transaction, entry: Event, event_type: str = "") -> int:
    """Returns the entry's number."""
    usual = "attempt.lost" if entry.outcome == "lost" else _BY_KIND.get(entry.kind)
    kind = event_type or usual or "review.decided"
    number = tx.head.seq + 1
    events.append(tx, kind, entry, entry.thread_id, entry.review_id, entry=number, at=entry.at)
    _index(tx, number, entry)
    return number


def amend(tx: Transaction, number: int, event_type: str, /, **known: Any) -> Event:
    """Append what has become known of an entry."""
    before = get(tx, number)
    events.append(tx, event_type, known, before.thread_id, before.review_id, entry=number)
    if _labels(after := replace(before, **known)) != _labels(before):
        TRAIL.remove(tx, number)
        _index(tx, number, after)
    return after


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
    found = sa.select(table.c.seq, table.c.entry, table.c.content).order_by("seq")
    found = found.where(table.c.entry.in_(numbers), table.c.seq <= (until or tx.head.seq))
    whole: dict[int, Any] = {}
    for row in tx.run(found):
        whole[row.entry] = whole.get(row.entry, {}) | events.content_of(row)
    return [wire.load(Event, whole[number]) for number in numbers if number in whole]


def _index(tx: Transaction, number: int, entry: Event) -> None:
    tenants = filter(threads.is_tenant, threads.askers(tx, entry.thread_id))
    TRAIL.put(tx, number, [*_labels(entry), *(f"asker {tenant}" for tenant in tenants)])


def _labels(entry: Event) -> Iterable[str]:
    pairs = [(name, getattr(entry, name)) for name in ("thread_id", "graph", "kind", "outcome")]
    pairs += [("by", name) for name in (entry.by, *entry.approvers)]
    pairs += [("tool", action.name) for action in entry.actions]
    return {f"{name} {folded(value).strip()}" for name, value in pairs}
