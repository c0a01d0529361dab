"""Lookups and ledger updates that the gate needs for requests that decide nothing."""

from collections.abc import Mapping
from typing import Any

from signoff.ledger import threads
from signoff.ledger.database import Transaction
from signoff.runtime.thread_rows import Row
from signoff.service import grant_lifecycle
from signoff.service.attempts import Attempt


async def find_thread_row(attempt: Attempt) -> Row | None:
    """Fetch the thread's status and metadata, or None if there is no such thread."""
    select: Any = ["thread_id", "status", "metadata"]
    rows = await attempt.service.client.threads.search(ids=[attempt.thread_id], select=select)
    return rows[0] if rows else None


async def name_requesters(attempt: Attempt, metadata: Mapping[str, Any], *, new: bool) -> None:
    def name(tx: Transaction) -> None:
        if new:
            grant_lifecycle.end_with_thread(tx, attempt.thread_id)
        threads.name_requesters(tx, attempt.thread_id, metadata, new=new)

    await attempt.service.ledger.write(name)


async def note_deleted(attempt: Attempt) -> None:
    """Record that the thread was deleted, which the server's listing does not show."""

    def note(tx: Transaction) -> None:
        grant_lifecycle.end_with_thread(tx, attempt.thread_id)
        threads.touch(tx, attempt.thread_id, version="")

    await attempt.service.ledger.write(note)
