"""The audit trail, a view of the events. One event begins an entry, and later ones amend it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from signoff import translatable
from signoff.ledger import events, threads
from signoff.ledger.database import Transaction
from signoff.ledger.schema import events as table
from signoff.ledger.text_index import TRAIL
from signoff.protocol import Page
from signoff.reviews import serialization
from signoff.reviews.events import Event
from signoff.reviews.json_values import Json
from signoff.text import folded

_SEARCHED_AT_ONCE = 500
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
    """Add an entry, and return its number. `more` goes into its event, and not onto the trail."""
    usual = "attempt.lost" if entry.outcome == "lost" else _BY_KIND.get(entry.kind)
    kind = event_type or usual or "review.decided"
    if isinstance(entry.detail, translatable.Text):
        entry = replace(entry, wording=translatable.dump(entry.detail))
    number, content = tx.head.seq + 1, entry.dump() | more if more else entry
    events.append(tx, kind, content, entry.thread_id, entry.review_id, entry=number, at=entry.at)
    _index(tx, number, entry)
    return number


def amend(tx: Transaction, number: int, event_type: str, /, **known: Any) -> Event:
    """Append what has become known of an entry."""
    before = get(tx, number)
    if "detail" in known:
        known["wording"] = translatable.dump(known["detail"])
    events.append(tx, event_type, known, before.thread_id, before.review_id, entry=number)
    if _labels(after := replace(before, **known)) != _labels(before):
        reindex(tx, number, after)
    return after


def reindex(tx: Transaction, number: int, entry: Event) -> None:
    TRAIL.remove(tx, number)
    _index(tx, number, entry)


def entry_at(tx: Transaction, row: Any) -> Json:
    """Return an event's data: for most types, its trail entry as that then stood."""
    return get(tx, row.entry, row.seq).dump() if row.entry else events.content_of(row)


def get(tx: Transaction, number: int, until: int | None = None) -> Event:
    """Return an entry. With `until`, as it stood at that event."""
    return _entries(tx, [number], until)[0]


def page(
    tx: Transaction,
    wanted: Mapping[str, str],
    since: datetime | None,
    limit: int,
    before: int | None,
) -> Page[Event]:
    """Return a page of entries, newest first. `wanted` is from `reviews.events.filters`, with any
    tenant as `asker`.

    With `q`, a page may have fewer entries than `limit`, and still a next.
    """
    words = wanted.get("q", "").replace("\0", " ").split()
    match = TRAIL.match(tx, (f"{name} {value}" for name, value in wanted.items() if name != "q"))
    count, found = max(limit + 1, _SEARCHED_AT_ONCE * bool(words)), list[Event]()
    if match is None:
        begun = (table.c.entry == table.c.seq) & (table.c.entry < (before or tx.head.seq + 1))
        likely = sa.select(table.c.entry).where(begun, *map(_may_contain, filter(_is_plain, words)))
        numbers = tx.run(likely.order_by(table.c.entry.desc()).limit(count)).scalars().all()
    else:
        numbers = TRAIL.first(tx, match, before, count, backwards=True)
    for place, entry in enumerate(_entries(tx, numbers[: count - 1])):
        if since and entry.at < since:
            return Page(tuple(found), None)
        if not words or entry.holds(words):
            found.append(entry)
        if len(found) == limit or place == count - 2:
            return Page(tuple(found), str(numbers[place]) if numbers[place + 1 :] else None)
    return Page(tuple(found), None)


def _is_plain(word: str) -> bool:
    """Whether a database finds it in JSON as `Event.holds` would, full-width forms apart."""
    return not set(word) & set('"\\') and all(c.isascii() or c == c.upper() for c in word)


def _may_contain(word: str) -> sa.ColumnElement[bool]:
    own = table.alias()
    has_it = own.c.content.icontains(word, autoescape=True)
    return sa.exists().where(own.c.entry == table.c.entry, has_it)


def _entries(tx: Transaction, numbers: Collection[int], until: int | None = None) -> list[Event]:
    found = table.select().order_by("seq")
    found = found.where(table.c.entry.in_(numbers), table.c.seq <= (until or tx.head.seq))
    whole: dict[int, Any] = {}
    for row in tx.run(found):
        begun = _erased_entry(row) if row.content is None else {}
        whole[row.entry] = whole.get(row.entry, begun) | events.content_of(row)
    return [serialization.load(Event, whole[number]) for number in numbers if number in whole]


def _erased_entry(row: Any) -> Json:
    """Return what is left of an erased entry: when, where, and the type of its first event."""
    left = {"at": row.at, "thread_id": row.thread_id, "review_id": row.review_id}
    left |= {"detail": row.type, "id": row.hash[:32]}
    return left | {"kind": "erased", "outcome": "applied", "by": "", "self_declared": False}


def _index(tx: Transaction, number: int, entry: Event) -> None:
    tenants = filter(threads.is_tenant, threads.viewer_names(tx, entry.thread_id))
    TRAIL.put(tx, number, [*_labels(entry), *(f"asker {tenant}" for tenant in tenants)])


def _labels(entry: Event) -> Iterable[str]:
    pairs = [(name, getattr(entry, name)) for name in ("thread_id", "graph", "kind", "outcome")]
    pairs += [("by", name) for name in (entry.by, *entry.approvers)]
    pairs += [("tool", action.name) for action in entry.actions]
    decided = entry.actions if entry.outcome in ("applied", "counted", "admitted") else ()
    pairs += [("decision", action.outcome) for action in decided]
    return {f"{name} {folded(value).strip()}" for name, value in pairs}
