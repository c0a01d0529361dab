"""How far each webhook has got among the events, and whether it is failing."""

import time
from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from signoff.ledger.database import Transaction
from signoff.ledger.schema import events, webhooks


def begin(tx: Transaction, ids: Collection[str]) -> None:
    """Register any new webhooks. A new one is sent only what happens from now on."""
    for new in set(ids) - {row.id for row in tx.find_all(webhooks)}:
        tx.put(webhooks, id=new, after=tx.head.seq)


def keep_only(tx: Transaction, ids: Collection[str]) -> None:
    tx.run(webhooks.delete().where(webhooks.c.id.not_in(ids)))


def get(tx: Transaction, hook_id: str) -> Any:
    """Return a webhook's row, or None."""
    return tx.find(webhooks, id=hook_id)


def unsent(tx: Transaction, hook_id: str, types: Collection[str], limit: int) -> Sequence[Any]:
    """Return the rows of the events that a webhook has yet to be sent, oldest first."""
    found = events.select().where(_unsent(hook_id, types))
    return tx.run(found.order_by(events.c.seq).limit(limit)).all()


def count_unsent(tx: Transaction, hook_id: str, types: Collection[str]) -> int:
    return int(tx.run(sa.select(sa.func.count()).where(_unsent(hook_id, types))).scalar_one())


def sent(tx: Transaction, hook_id: str, seq: int) -> None:
    """Record all events up to `seq` as sent, and clear any failure."""
    behind = webhooks.update().filter_by(id=hook_id).where(webhooks.c.after < seq)
    tx.run(behind.values(after=seq, failing_since=None, error=None))


def failed(tx: Transaction, hook_id: str, error: str) -> None:
    since = sa.func.coalesce(webhooks.c.failing_since, time.time())
    tx.run(webhooks.update().filter_by(id=hook_id).values(failing_since=since, error=error))


def _unsent(hook_id: str, types: Collection[str]) -> sa.ColumnElement[bool]:
    after = sa.select(webhooks.c.after).filter_by(id=hook_id).scalar_subquery()
    return (events.c.seq > after) & events.c.type.in_(types)
