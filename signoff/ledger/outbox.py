"""The outbox: notifications, kept from when they are queued until their review stops waiting."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from signoff.ledger.database import Transaction
from signoff.ledger.schema import outbox

_DELETE_UNSENT = outbox.delete().where(
    outbox.c.origin == sa.bindparam("origin"), outbox.c.due.is_not(None)
)


@dataclass(frozen=True)
class Notification:
    address: str
    """The address's hash, since the address is a secret."""
    mark: str
    """A key for deduplication. No address is sent the same mark twice."""
    due: float
    notice: str


def put(tx: Transaction, origin: str, letters: Sequence[Notification]) -> None:
    """Replace a review's unsent notifications. Any of `letters` that was sent is not sent again."""
    tx.run(_DELETE_UNSENT, {"origin": origin})
    for letter in letters:
        same = {"address": letter.address, "mark": letter.mark}
        tx.put(outbox, **same if tx.find(outbox, **same) else vars(letter), origin=origin)


def remove(tx: Transaction, origin: str) -> None:
    tx.delete(outbox, origin=origin)


def addresses_due(tx: Transaction) -> list[str]:
    found = sa.select(outbox.c.address).where(outbox.c.due <= time.time()).distinct()
    return list(tx.run(found).scalars())


def due(tx: Transaction, address: str) -> dict[str, str]:
    """Return the notices that are due to an address, by their marks."""
    found = sa.select(outbox.c.mark, outbox.c.notice).filter_by(address=address)
    return {row.mark: row.notice for row in tx.run(found.where(outbox.c.due <= time.time()))}


def sent(tx: Transaction, address: str, marks: Collection[str]) -> None:
    """Record the notifications with these marks as sent."""
    done = outbox.update().where(outbox.c.address == address, outbox.c.mark == sa.bindparam("of"))
    tx.run(done.values(due=None, notice=None), [{"of": mark} for mark in marks])


def sent_before(tx: Transaction, address: str, mark: str) -> None:
    """Record a notification that an earlier release sent, for a review that may yet be found."""
    tx.put(outbox, address=address, mark=mark, origin="", due=None)
