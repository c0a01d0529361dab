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

from signoff.desk import runs

# The server may yet refuse a run that the guard admitted. It is waited for this long.
LANDING_SECONDS = 5.0

# For each thread, the runs that have been asked for, and until when each may still be stored.
_coming: dict[str, dict[str, float]] = {}


@contextlib.asynccontextmanager
async def take(
    client: LangGraphClient, thread_id: str, run_id: str, *, wait: bool
) -> AsyncIterator[None]:
    """With `wait`, the block begins once every earlier request has its run or has been refused."""
    _forget_old()
    asked = _coming.setdefault(thread_id, {})
    earlier, asked[run_id] = set(asked), math.inf
    try:
        while wait and (
            earlier := {key for key in earlier if asked.get(key, 0) > time.monotonic()}
        ):
            earlier -= {row["run_id"] for row in await runs.all_of(client, thread_id, "run_id")}
            await asyncio.sleep(0.02 if earlier else 0)
        yield
    except BaseException:
        asked[run_id] = 0
        raise
    asked[run_id] = time.monotonic() + LANDING_SECONDS


def _forget_old() -> None:
    now = time.monotonic()
    for thread_id, asked in list(_coming.items()):
        for run_id in [run_id for run_id, until in asked.items() if until < now]:
            del asked[run_id]
        if not asked:
            del _coming[thread_id]
