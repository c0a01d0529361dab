"""Applying `retention`: erasing old content, and under `signoff up` deleting finished threads."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from signoff.ledger import erasing
from signoff.protocol import Erasure
from signoff.rules import Caller, Person, Policy
from signoff.rules.people import ADMIN
from signoff.runtime.thread_rows import changed_at
from signoff.service import erasure
from signoff.service.attempts import Attempt
from signoff.service.context import Service
from signoff.translatable import stored

_PAGE = 100
_OLDEST_IDLE: Any = {"status": "idle", "sort_by": "updated_at", "sort_order": "asc"}
_OLDEST_IDLE |= {"select": ["thread_id", "updated_at"]}


async def apply(service: Service, policy: Policy, seconds: float) -> bool:
    """Delete and erase what is older than that. False means that there is more to do."""
    caller = Caller(replace(policy, you=Person("retention", (ADMIN,))), True, every_tenant=True)
    before = datetime.now(UTC) - timedelta(seconds=seconds)
    if service.owns_threads and not await _delete_finished_threads(service, caller, before):
        return False
    await erasure.forget(service, caller, Erasure(before=before))
    return True


async def _delete_finished_threads(service: Service, caller: Caller, before: datetime) -> bool:
    """Delete up to a page of them, so that a stop waits no longer. True once none is left."""
    kept = 0
    while True:
        page = await service.client.threads.search(limit=_PAGE, offset=kept, **_OLDEST_IDLE)
        if not (old := [row["thread_id"] for row in page if changed_at(row) < before]):
            return True
        if deleted := sum([await _delete(Attempt(service, caller, each), before) for each in old]):
            said = stored("Finished threads were deleted: {count}.", count=deleted)
            await Attempt(service, caller, "").record(caller.event("erasure", "applied", "", said))
            return deleted == len(old) < _PAGE
        kept += len(old)


async def _delete(attempt: Attempt, before: datetime) -> bool:
    """Delete the thread, unless it has been used meanwhile or something still depends on it."""
    service, thread_id = attempt.service, attempt.thread_id

    async def in_turn() -> bool:
        client = service.client
        rows = await client.threads.search(ids=[thread_id], **_OLDEST_IDLE)
        if not (rows and changed_at(rows[0]) < before):
            return False
        if await service.ledger.read(erasing.waiting_among, [thread_id]):
            return False
        if await client.crons.search(thread_id=thread_id, limit=1):
            return False
        await client.threads.delete(thread_id)
        return True

    return await attempt.in_turn(in_turn)
