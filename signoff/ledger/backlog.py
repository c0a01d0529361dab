"""Counting what waits in the ledger, for the metrics."""

import time
from dataclasses import dataclass

import sqlalchemy as sa

from signoff.ledger.database import Transaction
from signoff.ledger.schema import cards, deliveries, outbox, queue, threads, webhooks

_LATE_SECONDS = 60


@dataclass(frozen=True)
class Backlog:
    waiting: int
    oldest_seconds: float
    needing_attention: int
    open_deliveries: int
    failing_webhooks: int
    late_notifications: int
    late_cards: int


def measure(tx: Transaction) -> Backlog:
    def count(table: sa.Table, *where: sa.ColumnElement[bool]) -> int:
        return int(tx.run(sa.select(sa.func.count()).select_from(table).where(*where)).scalar_one())

    now, oldest = time.time(), tx.run(sa.select(sa.func.min(queue.c.position))).scalar()
    return Backlog(
        waiting=count(queue),
        oldest_seconds=max(0.0, now - oldest / 1e6) if oldest else 0.0,
        needing_attention=count(threads, threads.c.troubled >= 0),
        open_deliveries=count(deliveries),
        failing_webhooks=count(webhooks, webhooks.c.failing_since.is_not(None)),
        late_notifications=count(outbox, outbox.c.due < now - _LATE_SECONDS),
        late_cards=count(cards, cards.c.due < now - _LATE_SECONDS),
    )
