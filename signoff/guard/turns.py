"""Requests for runs on one thread take turns.

A handler runs before its run is stored, and none runs after. So of two requests at once, the
second would see a thread that still waits, and be queued behind the first for the next pause.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator

from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import NotFoundError

from signoff.desk import runs
from signoff.desk.threads import active

# The server may yet refuse a run that the guard admitted. It is waited for this long.
LANDING_SECONDS = 5.0

# For each thread, the runs that have been asked for, and until when each may still be stored.
_coming: dict[str, dict[str, float]] = {}


@contextlib.asynccontextmanager
async def take(client: LangGraphClient, thread_id: str, run_id: str) -> AsyncIterator[bool]:
    """The block begins once every earlier request has its run or has been refused.

    It is told whether a run was going, or began, in the meantime.
    """
    _forget_old()
    asked = _coming.setdefault(thread_id, {})
    earlier, asked[run_id] = set(asked), math.inf
    moved, counts = False, set[int]()
    try:
        while earlier := {key for key in earlier if asked.get(key, 0) > time.monotonic()}:
            rows = await _runs_of(client, thread_id)
            counts.add(len(rows))
            moved = moved or len(counts) > 1 or bool(active(rows))
            earlier -= {row["run_id"] for row in rows}
            await asyncio.sleep(0.02 if earlier else 0)
        yield moved
    except BaseException:
        asked[run_id] = 0
        raise
    asked[run_id] = time.monotonic() + LANDING_SECONDS


async def _runs_of(client: LangGraphClient, thread_id: str) -> list[runs.RunRow]:
    try:
        return await runs.all_of(client, thread_id, "run_id", "thread_id", "status")
    except NotFoundError:  # a run may be about to create it
        return []


def _forget_old() -> None:
    now = time.monotonic()
    for thread_id, asked in list(_coming.items()):
        for run_id in [run_id for run_id, until in asked.items() if until < now]:
            del asked[run_id]
        if not asked:
            del _coming[thread_id]
