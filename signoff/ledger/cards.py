"""Which cards are in which chat channels, and which of them may be out of date."""

import time
from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from signoff.ledger.database import Transaction
from signoff.ledger.schema import cards

_OUTDATE = cards.update().where(cards.c.thread_id == sa.bindparam("of"))


def request_cards(tx: Transaction, thread_id: str, origin: str, channels: Collection[str]) -> None:
    """Mark a review's card as due to be posted or updated in each of the channels."""
    for channel in channels:
        tx.put(cards, origin=origin, channel=channel, thread_id=thread_id, due=time.time())


def mark_outdated(tx: Transaction, thread_id: str) -> None:
    """Mark all of a thread's cards as due for an update."""
    tx.run(_OUTDATE, {"of": thread_id, "due": time.time()})


def get(tx: Transaction, origin: str, channel: str) -> Any:
    """Return the row of a review's card in a channel, or None."""
    return tx.find(cards, origin=origin, channel=channel)


def channels_due(tx: Transaction) -> list[str]:
    return list(tx.run(sa.select(cards.c.channel).where(cards.c.due >= 0).distinct()).scalars())


def due(tx: Transaction, channel: str, limit: int, *, posted: bool) -> Sequence[Any]:
    """Return the rows of a channel's due cards, posted or not yet posted, oldest first."""
    found = cards.select().filter_by(channel=channel).where(cards.c.due >= 0)
    found = found.where(cards.c.message.is_not(None) if posted else cards.c.message.is_(None))
    return tx.run(found.order_by(cards.c.due).limit(limit)).all()


def sent(tx: Transaction, row: Any, message: str, shown: str) -> None:
    """Record a card as sent.

    `row` is as `due` gave it. One that has been outdated again since stays so.
    """
    still = sa.case((cards.c.due != row.due, cards.c.due))
    own = cards.update().filter_by(origin=row.origin, channel=row.channel)
    tx.run(own.values(message=message, shown=shown, due=still))


def remove(tx: Transaction, row: Any) -> None:
    tx.delete(cards, origin=row.origin, channel=row.channel)
