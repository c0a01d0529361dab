"""Decisions on their way to a thread, and the runs that they have started."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from signoff.errors import SignoffError
from signoff.ledger import threads
from signoff.ledger.database import Transaction
from signoff.ledger.schema import deliveries, runs
from signoff.runtime import thread_locks
from signoff.translatable import words

Step = Literal["decided", "writing", "sending"]


class TakenOver(SignoffError):
    """The delivery's lease ran out, and another process has it now."""


@dataclass(frozen=True)
class Delivery:
    thread_id: str
    id: str
    holder: str
    until: float = 0.0
    plan: str = ""
    step: Step = "decided"
    progress: bytes = b""
    """The saved data that another process needs to resume the step."""


def begin(tx: Transaction, delivery: Delivery) -> None:
    tx.run(deliveries.insert(), vars(delivery) | _lease())
    threads.touch(tx, delivery.thread_id, "decided", "delivered")


def for_threads(tx: Transaction, thread_ids: Collection[str] | None = None) -> dict[str, Delivery]:
    """Return the open deliveries of those threads, or of all, by thread id."""
    return {row.thread_id: Delivery(*row) for row in tx.find_among(deliveries, thread_ids)}


def advance(tx: Transaction, /, delivery: Delivery, **columns: object) -> None:
    """Update a delivery and renew its lease. Raises `TakenOver` if its holder has changed."""
    _require_held(tx.run(deliveries.update().where(_held(delivery)).values(columns | _lease())))


def end(tx: Transaction, delivery: Delivery) -> None:
    _require_held(tx.run(deliveries.delete().where(_held(delivery))))
    threads.touch(tx, delivery.thread_id, "decided", "delivered", version="")


def await_run(tx: Transaction, run_id: str, thread_id: str, awaited: str) -> None:
    """Remember a run whose result is still to be recorded."""
    tx.put(runs, run_id=run_id, thread_id=thread_id, awaited=awaited)


def awaited_runs(tx: Transaction) -> list[tuple[str, str, str]]:
    return [(row.run_id, row.thread_id, row.awaited) for row in tx.run(runs.select())]


def run_ended(tx: Transaction, run_id: str) -> bool:
    """Stop awaiting a run. False if another process has already recorded its end."""
    return bool(tx.delete(runs, run_id=run_id))


def _held(delivery: Delivery) -> sa.ColumnElement[bool]:
    return (deliveries.c.id == delivery.id) & (deliveries.c.holder == delivery.holder)


def _lease() -> dict[str, object]:
    return {"until": time.time() + thread_locks.LEASE_SECONDS}


def _require_held(changed: sa.CursorResult[*tuple[object, ...]]) -> None:
    if not changed.rowcount:
        raise TakenOver(words("This took too long. Open the review again to see what came of it."))
