"""The server's `http.app` in every mode of `signoff up`: the project's own, or an empty one.

It takes out the development server's unguarded routes, and puts the gate before the others.
"""

import asyncio
import contextlib
import importlib
import json
import runpy
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from langgraph_api import serde
from langgraph_runtime_inmem.queue import get_num_workers
from langgraph_sdk import get_client
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.routing import BaseRoute, Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from signoff.durable import exactness
from signoff.errors import Invalid
from signoff.server.asgi import ProblemResponse, checked_body, replaying, wrap_api
from signoff.server.hosting import Up, gated
from signoff.settings import HEAD_FILE, IDLE_FILE, StateSettings

_settings = StateSettings()
theirs = json.loads(_settings.theirs)
serde.decimal_encoder = exactness.as_json


def _load(path: str) -> Any:
    """What `file.py:name` or `module:name` names."""
    where, _, name = path.rpartition(":")
    found = runpy.run_path(where) if where.endswith(".py") else vars(importlib.import_module(where))
    return found[name]


@contextlib.asynccontextmanager
async def _lifespan(outermost: Starlette) -> AsyncIterator[Any]:
    *routes, api = app.router.routes
    # A router with no routes answers 404, where the API would first ask for a token.
    gone = [Route(path, Router()) for path in ("/internal/{rest:path}", "/deploy{rest:path}")]
    app.router.routes[:] = [*(route for route in routes if not _is_unguarded(route)), *gone, api]
    up = Up(_settings.home / HEAD_FILE, _settings.restored)
    async with contextlib.AsyncExitStack() as running:
        state = await running.enter_async_context(_their_lifespan(outermost))
        if crash_safety := getattr(app.state, "crash_safety", None):
            up = await running.enter_async_context(crash_safety(up))
        if theirs.get("gated"):
            await running.enter_async_context(gated(app, up))
        else:
            wrap_api(app, _limit_nesting)
            if up.recover:
                await up.recover(
                    get_client(api_key=None), datetime.now(UTC) if up.restored else None
                )
        running.callback(asyncio.create_task(_say_when_idle(_settings.home / IDLE_FILE)).cancel)
        yield state


async def _say_when_idle(file: Path) -> None:
    """So that a reload cuts off no run."""
    while True:
        await asyncio.sleep(0.25)
        if not get_num_workers() and file.exists():  # noqa: ASYNC240
            await asyncio.to_thread(file.unlink, missing_ok=True)


def _is_unguarded(route: BaseRoute) -> bool:
    """The development server's own routes let anyone read a thread, delete all, or deploy."""
    module = getattr(getattr(route, "endpoint", None), "__module__", "")
    return module.startswith("langgraph_runtime_inmem")


def _limit_nesting(inner: ASGIApp) -> ASGIApp:
    """The gate does this where there is one."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["type"] == "http":
                receive = replaying(await checked_body(Request(scope, receive)), receive)
        except Invalid as error:
            return await ProblemResponse(error)(scope, receive, send)
        return await inner(scope, receive, send)

    return serve


app: Starlette = _load(theirs["app"]) if theirs.get("app") else Starlette()
_their_lifespan, app.router.lifespan_context = app.router.lifespan_context, _lifespan
