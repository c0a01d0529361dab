"""Each thread's status when it was last read, and its requesters."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from signoff.ledger.database import Transaction
from signoff.ledger.schema import requesters, reviews, threads
from signoff.protocol import Change
from signoff.reviews import ballots
from signoff.reviews.json_values import digest
from signoff.runtime.listing import Trouble
from signoff.text import folded

GONE = "gone"
_TENANT, _NAMED = "tenant\t", "named\t"
_RESTING = ("idle", GONE)
_REMEMBERED_SECONDS = 3600
_MOST_NAMED = 200


Viewer = tuple[str, ...] | None
"""The names under which a caller stands among the requesters of what they may see. None for all."""


@dataclass(frozen=True)
class StoredThread:
    version: str | None = ""
    status: str | None = ""
    doubt: str | None = ""
    change: int | None = 0
    decided: int | None = None
    """A counter that changes with any vote or delivery, but not when the thread is first listed."""
    delivered: int | None = None
    alarm: str | None = None


_KNOWN = attrgetter(*vars(StoredThread()))


def get_stored(tx: Transaction, thread_ids: Collection[str]) -> dict[str, StoredThread]:
    """Return what is stored about each thread, with defaults for one that has no row."""
    found = {
        row.thread_id: StoredThread(*_KNOWN(row)) for row in tx.find_among(threads, thread_ids)
    }
    return dict.fromkeys(thread_ids, StoredThread()) | found


def touch(tx: Transaction, /, thread_id: str, *counters: str, **columns: Any) -> None:
    """Record a change of the thread, which its consoles then hear of.

    `counters` are set to the new change number, and `version=""` has the follower read the thread
    again.
    """
    announce(tx)
    numbers = dict.fromkeys(("change", *counters), tx.head.change)
    tx.put(threads, thread_id=thread_id, changed_at=time.time(), **numbers, **columns)


def announce(tx: Transaction) -> None:
    """Increase the head's change number, so that consoles refresh."""
    tx.head = replace(tx.head, change=tx.head.change + 1)


def to_read_again(tx: Transaction) -> list[str]:
    unread = (threads.c.version == "") | threads.c.version.is_(None)
    return list(tx.run(sa.select(threads.c.thread_id).where(unread)).scalars())


def active(tx: Transaction) -> set[str]:
    found = sa.select(threads.c.thread_id).where(threads.c.status.not_in(_RESTING))
    return set(tx.run(found).scalars())


def troubled(tx: Transaction) -> set[str]:
    """Return the ids of the threads that need attention."""
    return set(tx.run(sa.select(threads.c.thread_id).where(threads.c.troubled >= 0)).scalars())


def count(tx: Transaction, status: str) -> int:
    return int(tx.run(sa.select(sa.func.count()).where(threads.c.status == status)).scalar_one())


def delete_old_idle(tx: Transaction) -> None:
    """Delete the rows of idle or deleted threads with no alarm and no recent change."""
    old = threads.c.changed_at < time.time() - _REMEMBERED_SECONDS
    tx.run(threads.delete().where(old, threads.c.status.in_(_RESTING), threads.c.alarm.is_(None)))


def changed_since(tx: Transaction, number: int, viewer: Viewer) -> Change:
    found = sa.select(threads.c.thread_id).where(threads.c.change > number)
    found = only_visible(found, threads.c.thread_id, viewer)
    ids = tuple(tx.run(found.limit(_MOST_NAMED + 1)).scalars())
    return Change(tx.head.change, ids if len(ids) <= _MOST_NAMED else None)


def troubles(
    tx: Transaction, viewer: Viewer, graph: str, offset: int, limit: int
) -> tuple[tuple[Trouble, ...], int]:
    """Return a page of the threads that need attention, oldest first, and their total."""
    found = only_visible(
        threads.select().where(threads.c.troubled >= 0), threads.c.thread_id, viewer
    )
    found = found.where(threads.c.graph == graph) if graph else found
    total = tx.run(sa.select(sa.func.count()).select_from(found.subquery())).scalar_one()
    rows = tx.run(found.order_by("troubled", "thread_id").offset(offset).limit(limit))
    listed = (
        Trouble(r.thread_id, r.graph, datetime.fromtimestamp(r.troubled, UTC), r.trouble)
        for r in rows
    )
    return tuple(listed), total


def tenant_key(tenant: str) -> str:
    """Return the name under which a tenant is stored as a requester. No person can have it."""
    return _TENANT + digest(tenant)[:24]


def named_person_key(name: str, tenant: str) -> str:
    """Return the name under which a person whom a rule names is stored as a requester.

    It holds only within the thread's tenant.
    """
    return _NAMED + digest([folded(name), tenant])[:24]


def add_viewers(tx: Transaction, thread_id: str, names: Collection[str]) -> None:
    """Add names to those who may see a thread."""
    for name in set(names) - viewer_names(tx, thread_id) if names else ():
        tx.put(requesters, name=name, thread_id=thread_id, after=tx.head.seq)


def is_tenant(asker: str) -> bool:
    return asker.startswith(_TENANT)


def name_requesters(
    tx: Transaction, thread_id: str, metadata: Mapping[str, Any], *, new: bool = False
) -> None:
    """Store a thread's requesters and tenant, from its metadata. `new` drops earlier ones."""
    if new:
        tx.delete(requesters, thread_id=thread_id)
    names = {*ballots.requesters(metadata), tenant_key(ballots.tenant(metadata))}
    before = viewer_names(tx, thread_id)
    for name in filter(is_tenant, before - names):
        tx.delete(requesters, thread_id=thread_id, name=name)
    add_viewers(tx, thread_id, names - before)


def viewer_names(tx: Transaction, thread_id: str) -> set[str]:
    """Return the stored names of all who may see a thread: requesters, tenant and named people."""
    return {row.name for row in tx.find_all(requesters, thread_id=thread_id)}


def seen_by(tx: Transaction, names: Collection[str]) -> list[str]:
    """Return the ids of the threads that any of these names may see."""
    found = sa.select(requesters.c.thread_id).where(requesters.c.name.in_(names)).distinct()
    return list(tx.run(found).scalars())


def viewer_names_by_thread(tx: Transaction, thread_ids: Collection[str]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {thread_id: set() for thread_id in thread_ids}
    for row in tx.find_among(requesters, thread_ids):
        found[row.thread_id].add(row.name)
    return found


def have_stopped(tx: Transaction, thread_ids: Collection[str]) -> bool:
    """Whether each of the threads has ever had a review, or needs attention."""
    return all(
        tx.find(reviews, thread_id=each)
        or getattr(tx.find(threads, thread_id=each), "troubled", None)
        for each in thread_ids
    )


def only_visible(
    found: sa.Select[Any], thread_id: sa.ColumnElement[str], viewer: Viewer
) -> sa.Select[Any]:
    """Restrict a query to the threads that the viewer may see."""
    theirs = sa.select(requesters.c.thread_id).where(requesters.c.name.in_(viewer or ()))
    return found if viewer is None else found.where(thread_id.in_(theirs))
