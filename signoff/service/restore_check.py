"""Detecting a restored backup, and stopping its pending work, which may have happened since."""

import asyncio
from datetime import UTC, datetime

from signoff.ledger import (
    clicks,
    deliveries,
    events,
    grants,
    idempotency,
    key_values,
    threads,
    trail,
    votes,
)
from signoff.ledger.database import Transaction
from signoff.ledger.head import Head
from signoff.reviews.events import Event
from signoff.reviews.ledger_notes import RESTORED
from signoff.service import grant_lifecycle
from signoff.service.context import Service, log
from signoff.service.takeover import courier_of
from signoff.translatable import stored


async def check(service: Service, *, declared: bool) -> datetime | None:
    """Detect a restore, at the start and before anything else.

    Returns when the last restore was, if there was one.
    """
    ledger, file = service.ledger, service.ledger.head_file
    kept = await asyncio.to_thread(file.read) if file else None

    def why(tx: Transaction) -> str:
        if declared:
            return "The server was started with --restored."
        if file and kept is None and tx.head.seq:
            return f"The ledger has been used, and {file.path} is missing."
        if events.contains_head(tx, kept or Head()):
            return ""
        return "The database lacks events that were written to it, as a restored backup does."

    if reason := await ledger.read(why):
        log.warning("%s %s", reason, RESTORED)
        await ledger.write(_stop_everything, service, reason)
    elif file:
        # So that a crash just after the first event is not taken for a restore.
        await asyncio.to_thread(file.write, ledger.head)
    at = await ledger.read(key_values.get, "restored")
    return datetime.fromisoformat(at) if at else None


def _stop_everything(tx: Transaction, service: Service, reason: str) -> None:
    key_values.put(tx, "restored", datetime.now(UTC))
    idempotency.forget(tx, older_than=0)
    events.skip_lost_numbers(tx)
    trail.add(tx, Event("restore", "applied", "signoff up", False, "", detail=reason))
    for held in deliveries.for_threads(tx).values():
        courier_of(service, held).in_doubt(tx, RESTORED)
    for thread_id, origin, ballot in votes.list_ballots(tx):
        votes.put(tx, thread_id, origin, ballot | {"votes": []})
    clicks.close_all(tx)
    for grant in grants.for_threads(tx):  # it may have been revoked since
        grant_lifecycle.end(tx, grant, stored("A backup was restored."))
    for thread_id in threads.active(tx):
        threads.touch(tx, thread_id, "decided", version="")
