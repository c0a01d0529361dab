"""The server that the guard runs in."""

import asyncio
import contextlib
import logging
from collections.abc import Coroutine, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from langgraph_sdk import get_client

from signoff.settings import ServerSettings

settings = ServerSettings()
client = get_client(api_key=None)  # with no address, it calls this server in-process
log = logging.getLogger("signoff.guard")

_own = ContextVar("signoff_own_request", default=False)
_going: set[asyncio.Task[None]] = set()


@dataclass
class Answered(Exception):
    """The guard replies in the server's place. An exception is a handler's only way to."""

    words: str
    status: int = 202


@contextlib.contextmanager
def own_requests() -> Iterator[None]:
    """The client acts as the caller, and so meets the handlers again. They let these through."""
    token = _own.set(True)
    try:
        yield
    finally:
        _own.reset(token)


def is_own_request() -> bool:
    return _own.get()


async def row(thread_id: str) -> Mapping[str, Any]:
    """A thread's status and metadata. One that does not exist has no id."""
    select: Any = ["thread_id", "status", "metadata"]
    rows = await client.threads.search(ids=[thread_id], select=select)
    return rows[0] if rows else {"thread_id": "", "status": "idle", "metadata": {}}


def in_background(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    task = asyncio.create_task(work)
    _going.add(task)  # the loop holds its tasks only weakly
    task.add_done_callback(_going.discard)
    return task
