"""ASGI middleware that makes the development server's requests durable, ordered and fast."""

import asyncio
import contextlib
import json
import logging
import re
import uuid
from contextvars import ContextVar
from typing import Any

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signoff.durable.databases import Outage
from signoff.durable.registry import Registry
from signoff.durable.tables import only_threads
from signoff.errors import Unsaved
from signoff.server.asgi import ProblemResponse, replay_body
from signoff.translatable import words

_OUTAGE = words(
    "The state database cannot be used: it is stopped, full or damaged. Nothing ran. Try again "
    "later."
)
_READS = re.compile("/store/|/(search|count|history|checkpoint)$")
_BY_POSITION = re.compile("^(DELETE|PATCH) .*/threads/[^/]+$|/threads/prune$")
_STORED = re.compile("/(store|state|history)(/|$)")
_THREAD = re.compile("/threads/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})", re.IGNORECASE)
_READS_ONE = re.compile(f"GET .*{_THREAD.pattern}(/state|/runs(/[^/]+(/join)?)?)?", re.IGNORECASE)
_NAMES_IN_BODY = re.compile(f"POST .*(?:/threads|/threads/search|{_THREAD.pattern}/runs)")
_STARTS_A_RUN = re.compile("/runs(/wait|/stream)?$")

log = logging.getLogger("signoff.durable")


def save_before_reply(inner: ASGIApp, registry: Registry) -> ASGIApp:
    """Save each change to the database before confirming it, and undo one that cannot be saved.

    What is read of a thread is saved first too, so a pause that was seen survives a crash as it is.
    """

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await inner(scope, receive, send)
        changes = scope["method"] not in ("GET", "OPTIONS") and not _READS.search(scope["path"])
        thread = _THREAD.search(scope["path"]) if changes else None
        undo = registry.undoing(uuid.UUID(thread[1])) if thread else lambda: True
        replying = False

        async def once_saved(message: Message) -> None:
            nonlocal replying
            if changes and not replying:
                try:
                    await registry.flush()
                except Exception:
                    if undo():
                        raise
            elif _ends_reply(message) and "/threads" in scope["path"] and not registry.failing:
                with contextlib.suppress(Outage):
                    await registry.flush()
            replying = True
            await send(message)

        try:
            if changes or _STORED.search(scope["path"]):
                await _refuse_while_failing(registry)
            await inner(scope, receive, once_saved)
        except* Outage as errors:
            if replying:
                raise
            log.error("The state database cannot be used: %s", errors.exceptions[0])
            await ProblemResponse(Unsaved(_OUTAGE))(scope, receive, send)

    return serve


def _ends_reply(message: Message) -> bool:
    return message["type"] == "http.response.body" and not message.get("more_body")


async def _refuse_while_failing(registry: Registry) -> None:
    """Raise `Outage` if the database stays down for a second.

    Otherwise each request would wait in line to learn it from the database itself.
    """
    for _ in range(10):
        if not registry.failing:
            return
        await asyncio.sleep(0.1)
    raise Outage("It has not come back.")


def lock_thread_changes(inner: ASGIApp) -> ASGIApp:
    """Run the requests that change or delete a thread one at a time.

    The server finds a thread's position in a list, calls any auth handler, and then changes or
    deletes what is at that position. So nothing may be deleted in between.
    """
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


def limit_to_named_threads(inner: ASGIApp) -> ASGIApp:
    """Show a request only the rows of the threads it names, so that the others cost nothing."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        line, named = f"{scope.get('method')} {scope.get('path')}", []
        if found := _READS_ONE.fullmatch(line):
            named = [uuid.UUID(found[1])]
        elif found := _NAMES_IN_BODY.fullmatch(line):
            receive = replay_body(body := await Request(scope, receive).body(), receive)
            with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
                named = [*map(uuid.UUID, _threads_in(json.loads(body), found))]
        with only_threads(named):
            return await inner(scope, receive, send)

    return serve


def _threads_in(body: Any, route: re.Match[str]) -> list[str]:
    if route[1]:  # a rollback deletes a run by its position among all
        return [] if body.get("multitask_strategy") == "rollback" else [route[1]]
    if route[0].endswith("search"):
        return list(body["ids"])
    return [] if body.get("supersteps") else [body["thread_id"]]


def default_to_sync_durability(inner: ASGIApp) -> ASGIApp:
    """Default a run's durability to "sync", so that each step is saved before the next begins.

    A run whose thread is not kept has no checkpointer, and LangGraph would fail in waiting for it.
    """

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not _STARTS_A_RUN.search(scope["path"]):
            return await inner(scope, receive, send)
        body = await Request(scope, receive).body()
        with contextlib.suppress(
            ValueError, AttributeError, RecursionError
        ):  # the server reports it
            asked = json.loads(body)
            kept = "/threads/" in scope["path"] or asked.get("on_completion") == "keep"
            if kept and not asked.get("durability") and asked.get("checkpoint_during") is None:
                body = json.dumps(asked | {"durability": "sync"}).encode()
        return await inner(scope, replay_body(body, receive), send)

    return serve
