"""The `checkpointer`, the `store` and the `app` that the server is configured with."""

import asyncio
import contextlib
import importlib
import json
import logging
import re
import runpy
import uuid
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Any

from langgraph_sdk import get_client
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signoff.durable import databases, registry, restart, saver
from signoff.durable.databases import Database
from signoff.durable.registry import Registry
from signoff.errors import Unsaved
from signoff.settings import StateSettings

_FLUSH_SECONDS, _GRACE_SECONDS = 0.5, 5
_READS = re.compile("/store/|/(search|count|history|checkpoint)$")
_BY_POSITION = re.compile("^(DELETE|PATCH) .*/threads/[^/]+$|/threads/prune$")
_STORED = re.compile("/(store|state|history)(/|$)")
_THREAD = re.compile("/threads/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})", re.IGNORECASE)

log = logging.getLogger("signoff.durable")
_settings = StateSettings()
_theirs = json.loads(_settings.theirs)
_database: Database
_registry: Registry


def _load(path: str) -> Any:
    where, _, name = path.rpartition(":")
    found = runpy.run_path(where) if where.endswith(".py") else vars(importlib.import_module(where))
    return found[name]


@contextlib.asynccontextmanager
async def checkpointer() -> AsyncIterator[saver.Saver]:
    """The server opens this first, before it starts any run."""
    global _database, _registry
    if (index := _theirs.get("index")) and ".py:" in index["embed"]:
        index = index | {"embed": _load(index["embed"])}
    url, file = _settings.postgres, _settings.home / "state.db"
    async with (
        databases.postgres(url, index) if url else databases.sqlite(file, index) as _database,
        registry.opened(_database) as _registry,
    ):
        saver.serve_blocking_calls()
        yield saver.Saver(_database, _registry)


def store() -> Any:
    return _database.store


@contextlib.asynccontextmanager
async def _lifespan(app: Starlette) -> AsyncIterator[Any]:
    async with _their_lifespan(app) as state:
        await restart.reconcile(get_client(api_key=None), _database, _registry)
        flushing = asyncio.create_task(_keep_flushing())
        try:
            yield state
        finally:
            for _ in range(_GRACE_SECONDS * 10):
                if any(run["status"] == "running" for run in _registry.lists["runs"]):
                    await asyncio.sleep(0.1)
            flushing.cancel()
            with contextlib.suppress(_database.outage):
                await _registry.flush()


async def _keep_flushing() -> None:
    """For what no request does, such as ending a run."""
    while True:
        await asyncio.sleep(_FLUSH_SECONDS)
        try:
            await _registry.flush()
        except Exception as error:
            log.error("The threads cannot be saved: %s", error)


def _saving(inner: ASGIApp) -> ASGIApp:
    """No change is confirmed before it is in the database, and one that cannot be is taken back."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await inner(scope, receive, send)
        changes = scope["method"] not in ("GET", "OPTIONS") and not _READS.search(scope["path"])
        thread = _THREAD.search(scope["path"]) if changes else None
        undo = _registry.undoing(uuid.UUID(thread[1])) if thread else lambda: True
        replying = False

        async def once_saved(message: Message) -> None:
            nonlocal replying
            if changes and not replying:
                try:
                    await _registry.flush()
                except _database.outage:
                    if undo():
                        raise
            replying = True
            await send(message)

        try:
            if changes or _STORED.search(scope["path"]):
                await _refuse_while_failing()
            await inner(scope, receive, once_saved)
        except* _database.outage as errors:
            if replying:
                raise
            log.error("%s%s", Unsaved.LEAD, errors.exceptions[0])
            words = f"{Unsaved.LEAD}it is stopped or full. Nothing ran. Try again when it is back."
            await JSONResponse({"detail": words}, 507)(scope, receive, send)

    return serve


async def _refuse_while_failing() -> None:
    """Or each request would wait in line to learn it from the database itself."""
    for _ in range(10):
        if not _registry.failing:
            return
        await asyncio.sleep(_FLUSH_SECONDS / 5)
    raise _database.outage("It has not come back.")


def _in_turn(inner: ASGIApp) -> ASGIApp:
    """The server finds a thread's position in a list, calls any auth handler, and then changes or
    deletes what is at that position. So nothing may be deleted in between."""
    lock, inside = asyncio.Lock(), ContextVar("signoff_in_turn", default=False)

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if inside.get() or not _BY_POSITION.search(f"{scope.get('method')} {scope.get('path')}"):
            return await inner(scope, receive, send)
        async with lock:
            token = inside.set(True)  # a handler may make such a request itself
            try:
                return await inner(scope, receive, send)
            finally:
                inside.reset(token)

    return serve


app: Starlette = _load(_theirs["app"]) if _theirs.get("app") else Starlette()
_their_lifespan, app.router.lifespan_context = app.router.lifespan_context, _lifespan
app.add_middleware(_saving)
app.add_middleware(_in_turn)
