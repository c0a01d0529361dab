"""Loaded into a server beside its graphs. It stops each delivery for good before a given step.

`parking.json` gives that step for each thread. A step is a write to the ledger, or a request that
changes the thread. Each is noted in `steps.log`, so that one kill can meet every step at once.
"""

import asyncio
import json
from contextvars import ContextVar
from itertools import count
from pathlib import Path

import httpx
from theirs import stops as graph  # noqa: F401

from signoff.ledger.database import Ledger
from signoff.service.attempts import Attempt

thread, steps = ContextVar("thread", default=""), ContextVar("steps")
behind = ContextVar("behind")


def _look(thread_id, step):
    plan = json.loads(file.read_text()) if (file := Path("parking.json")).exists() else {}
    if thread_id in plan:
        with Path("steps.log").open("a") as log:
            log.write(f"{thread_id} {step}\n")
    return plan.get(thread_id) == step


async def before_step():
    if thread.get() and await asyncio.to_thread(_look, thread.get(), next(steps.get())):
        await asyncio.Event().wait()


def wrap(owner, name):
    def replace(wrapper):
        original = getattr(owner, name)
        setattr(owner, name, lambda *given, **named: wrapper(original, *given, **named))

    return replace


@wrap(Attempt, "in_turn")
async def _(in_turn, attempt, work):
    async def whole():
        try:
            return await work()
        finally:
            while behind.get():
                await attempt.service.ledger.write(behind.get().pop())

    token = thread.set(attempt.thread_id)
    steps.set(count(1))
    behind.set([])
    try:
        return await in_turn(attempt, whole)
    finally:
        thread.reset(token)


@wrap(Ledger, "write_behind")
def _(_, ledger, work):
    """It is made within the turn. Stopped on its own, it would hold up every other thread."""
    behind.get().append(work)


@wrap(Ledger, "write")
async def _(write, *given, **named):
    await before_step()
    return await write(*given, **named)


@wrap(httpx.ASGITransport, "handle_async_request")
async def _(handle, transport, request):
    path = request.url.path
    changes = request.method == "PATCH" or path.endswith(("/state", "/runs"))
    if changes and request.method != "GET" and thread.get() in path:
        await before_step()
    return await handle(transport, request)
