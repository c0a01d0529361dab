"""The grants that are in force. Ended ones are only on the trail."""

import time
from collections.abc import Collection, Iterable
from typing import Any

from signoff.ledger import threads
from signoff.ledger.database import Transaction
from signoff.ledger.schema import grants
from signoff.reviews import serialization
from signoff.reviews.grants import Grant
from signoff.text import folded


def put(tx: Transaction, grant: Grant) -> None:
    """Store a grant. It replaces its giver's earlier one for the same thing."""
    row = {"id": grant.id, "thread_id": grant.thread_id, "giver": folded(grant.by)}
    tx.put(grants, **row, until=grant.until.timestamp(), content=serialization.dumps(grant))
    threads.touch(tx, grant.thread_id, "decided", version="")


def remove(tx: Transaction, grant: Grant) -> None:
    tx.delete(grants, id=grant.id)
    threads.touch(tx, grant.thread_id, "decided", version="")


def for_threads(tx: Transaction, thread_ids: Collection[str] | None = None) -> list[Grant]:
    """Return the unexpired grants of these threads, or of all."""
    now = time.time()
    return _loaded(row for row in tx.find_among(grants, thread_ids) if row.until > now)


def visible_to(tx: Transaction, viewer: threads.Viewer) -> list[Grant]:
    live = grants.select().where(grants.c.until > time.time())
    return _loaded(tx.run(threads.only_visible(live, grants.c.thread_id, viewer)))


def given_by(tx: Transaction, name: str) -> list[Grant]:
    return _loaded(tx.find_all(grants, giver=folded(name)))


def lapsed(tx: Transaction) -> list[Grant]:
    return _loaded(tx.run(grants.select().where(grants.c.until <= time.time())))


def _loaded(rows: Iterable[Any]) -> list[Grant]:
    """Parse rows into grants, the first to expire first."""
    return sorted(
        (serialization.loads(Grant, row.content) for row in rows), key=lambda g: (g.until, g.id)
    )
