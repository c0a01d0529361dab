"""Searching and counting the reviews that wait."""

import contextlib
import functools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from signoff.errors import Invalid
from signoff.ledger import threads
from signoff.ledger.database import Transaction
from signoff.ledger.schema import queue, reviews
from signoff.ledger.text_index import QUEUE
from signoff.protocol import Page, Query, Window, WindowRequest
from signoff.reviews import Review, serialization
from signoff.reviews.review_ids import parse_uuid
from signoff.rules.queue_entries import Entry
from signoff.rules.standing import ASK_USER
from signoff.text import folded

_NEVER = 1e18
_MOST_AT_ONCE = 20_000


@dataclass(frozen=True)
class Search:
    query: Query
    viewer: threads.Viewer = None
    audience: Sequence[tuple[str, Sequence[str]]] = ()
    """The labels of the reviews meant for the caller, from `rules.audience.labels_for_person`."""


def labels_of(entry: Entry, review: Review, named: Sequence[str]) -> Iterator[str]:
    """Yield a review's labels for the index.

    `named` are the others who may see it, as `threads.named_person_key` gives them.
    """
    yield from (f"asker {name}" for name in named)
    yield from (f"graph {entry.graph}", f"kind {entry.kind}")
    yield from ["kind question"] * (ASK_USER in entry.tools)
    yield from (f"tool {tool}" for tool in entry.tools)
    yield from (f"asker {folded(name)}" for name in review.requesters)
    yield f"asker {threads.tenant_key(review.tenant)}"


def page(tx: Transaction, search: Search, after: int | None, limit: int) -> Page[Review]:
    """Return a page of the matching reviews, oldest first."""
    found, match = _filters(tx, search, queue.c.position, queue.c.id)
    found, rows = found.order_by(queue.c.position), list[Any]()
    if match is None or search.query.thread_id:
        found = _join_index(found, match)[0].limit(limit + 1)
        rows += tx.run(found if after is None else found.where(queue.c.position > after))
    else:
        count = limit + 1
        while len(rows) <= limit:  # some rows have the pieces of a word, and not the word
            likely = QUEUE.first(tx, match, after, count)
            rows += tx.run(found.where(queue.c.position.in_(likely)))
            if len(likely) < count:
                break
            after, count = likely[-1], min(count * 4, _MOST_AT_ONCE)
    wanted = reviews.c.id.in_([row.id for row in rows[:limit]])
    texts = {row.id: row.review for row in tx.run(reviews.select().where(wanted))}
    items = tuple(serialization.loads(Review, texts[row.id]) for row in rows[:limit])
    return Page(items, str(rows[limit - 1].position) if rows[limit:] else None)


def window(tx: Transaction, search: Search, span: WindowRequest) -> Window:
    """Return the slice of the queue that a console shows, with its counts."""
    found, position = _join_index(*_filters(tx, search, queue.c.entry))
    order = [position]
    if span.order == "deadline":
        order.insert(0, sa.func.coalesce(queue.c.deadline, _NEVER))
    rows = tx.run(found.order_by(*order).offset(span.offset).limit(span.limit)).scalars()
    entries = tuple(map(_entry, rows))
    count, everything = _count_matches(tx, search), Search(Query(), search.viewer)
    total = count if search == everything else _count_matches(tx, everything)
    result = Window(entries, span.offset, count, total)
    if span.find and (
        place := tx.run(found.with_only_columns(*order).where(queue.c.key == span.find)).first()
    ):
        result = replace(result, found=_count(tx, found.where(sa.tuple_(*order) < tuple(place))))
    if span.choices:
        visible = _join_index(*_filters(tx, everything, queue.c.graph, queue.c.tools))[0]
        pairs = tx.run(visible.distinct()).all()
        tools = {tool for _, listed in pairs for tool in json.loads(listed)}
        graphs = {graph for graph, _ in pairs}
        result = replace(result, graphs=tuple(sorted(graphs)), tools=tuple(sorted(tools)))
    return result


def _filters(
    tx: Transaction, search: Search, *columns: sa.ColumnElement[Any]
) -> tuple[sa.Select[Any], sa.ColumnElement[bool] | None]:
    """Build a query of the queue, and the condition for its full-text index."""
    query, found = search.query, sa.select(*columns).select_from(queue)
    words = folded(query.q).replace("\0", " ").split()
    if query.thread_id:
        found = found.where(queue.c.thread_id == query.thread_id)
    with contextlib.suppress(Invalid):
        named_thread = queue.c.thread_id == parse_uuid(query.q, "review")
        if tx.run(sa.select(queue.c.id).where(named_thread)).first():  # or it is in an argument
            found, words = found.where(named_thread), []
    found = found.where(*(queue.c.text.contains(word, autoescape=True) for word in words))
    named = {"graph": query.graph, "tool": query.tool, "kind": query.kind}
    labels = [f"{name} {value}" for name, value in named.items() if value]
    visible = [(f"asker {name}", ()) for name in search.viewer or ()]
    return found, QUEUE.match(tx, labels, words, visible, search.audience)


def _join_index(
    found: sa.Select[Any], match: sa.ColumnElement[bool] | None
) -> tuple[sa.Select[Any], sa.ColumnElement[Any]]:
    """Join a query with its index condition. Also returns the column that is cheap to order by."""
    if match is None:
        return found, queue.c.position
    indexed = QUEUE.table.c.rowid
    return found.join(QUEUE.table, indexed == queue.c.position).where(match), indexed


@functools.lru_cache(maxsize=1000)  # each console reads the same rows after each change
def _entry(text: str) -> Entry:
    return serialization.loads(Entry, text)


def _count_matches(tx: Transaction, search: Search) -> int:
    found, match = _filters(tx, search, queue.c.position)
    if match is not None and found.whereclause is None:  # the index alone can tell
        return _count(tx, QUEUE.table.select().select_from(QUEUE.table).where(match))
    return _count(tx, _join_index(found, match)[0])


def _count(tx: Transaction, found: sa.Select[Any]) -> int:
    return int(tx.run(found.with_only_columns(sa.func.count())).scalar_one())
