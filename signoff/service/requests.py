"""What the gate has the service note about a request that decides nothing."""

from collections.abc import Mapping
from typing import Any

from signoff.ledger import threads
from signoff.runtime.rows import Row
from signoff.service.turns import Attempt


async def row_of(attempt: Attempt) -> Row | None:
    """The thread's status and metadata, if there is one."""
    select: Any = ["thread_id", "status", "metadata"]
    rows = await attempt.service.client.threads.search(ids=[attempt.thread_id], select=select)
    return rows[0] if rows else None


async def name_requesters(attempt: Attempt, metadata: Mapping[str, Any], *, new: bool) -> None:
    await attempt.service.ledger.write(
        threads.name_requesters, attempt.thread_id, metadata, new=new
    )


async def read_again(attempt: Attempt) -> None:
    """For a change that the server's listing does not show, as when the thread is deleted."""
    await attempt.service.ledger.write(threads.touch, attempt.thread_id, version="")
