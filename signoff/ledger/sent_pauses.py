"""Which pauses each caller has been sent. A mark is any id by which a reply gave one away."""

from collections.abc import Collection, Iterable

import sqlalchemy as sa

from signoff.ledger.database import Transaction
from signoff.ledger.schema import shown, threads


def put(tx: Transaction, marks: Iterable[tuple[str, str, str]]) -> None:
    for thread_id, name, mark in marks:
        tx.put(shown, thread_id=thread_id, name=name, mark=mark)


def has_any(tx: Transaction, thread_id: str, name: str, marks: Collection[str]) -> bool:
    found = shown.select().filter_by(thread_id=thread_id, name=name).where(shown.c.mark.in_(marks))
    return bool(tx.run(found).first())


def forget_with_their_threads(tx: Transaction) -> None:
    tx.run(shown.delete().where(shown.c.thread_id.not_in(sa.select(threads.c.thread_id))))
