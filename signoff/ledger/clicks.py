"""Clicks on cards, stored from before each is acknowledged until it has been processed."""

import time
from collections.abc import Sequence
from typing import Any

from signoff.ledger.database import Transaction
from signoff.ledger.idempotency import KEPT_SECONDS
from signoff.ledger.schema import clicks


def add(tx: Transaction, click_id: str, content: str) -> None:
    """Store a click. One whose id is already stored is a replay, and is ignored."""
    if not tx.find(clicks, id=click_id):
        tx.put(clicks, id=click_id, at=(now := time.time()), due=now, content=content)


def list_unprocessed(tx: Transaction, limit: int) -> Sequence[Any]:
    """Return the rows of the unprocessed clicks, oldest first."""
    return tx.run(clicks.select().where(clicks.c.due >= 0).order_by(clicks.c.at).limit(limit)).all()


def put_off(tx: Transaction, click_id: str, seconds: float) -> None:
    tx.put(clicks, id=click_id, due=time.time() + seconds)


def close(tx: Transaction, click_id: str) -> None:
    """Mark a click as processed. Its id stays, so that a replay is recognised."""
    tx.put(clicks, id=click_id, due=None, content=None)


def close_all(tx: Transaction) -> None:
    tx.run(clicks.update().values(due=None, content=None))


def forget(tx: Transaction) -> None:
    """Delete the processed clicks that are older than `KEPT_SECONDS`."""
    old = clicks.c.at < time.time() - KEPT_SECONDS
    tx.run(clicks.delete().where(old, clicks.c.due.is_(None)))
