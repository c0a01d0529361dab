"""The server's `http.app` in every mode of `signoff up`: the project's own, or an empty one.

It takes out the development server's unguarded routes, and puts the gate before the others.
"""

import asyncio
import contextlib
import importlib
import json
import runpy
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from langgraph_api import serde
from langgraph_runtime_inmem.queue import get_num_workers
from starlette.applications import Starlette
from starlette.routing import BaseRoute, Route, Router

from signoff.durable import type_hints
from signoff.guard import installation
from signoff.server.lifespan import UpOptions
from signoff.server.mounting import install_gate
from signoff.settings import HEAD_FILE, IDLE_FILE, StateSettings

_settings = StateSettings()
theirs = json.loads(_settings.theirs)
serde.decimal_encoder = type_hints.encode_decimal


def _load(path: str) -> Any:
    """Import the object that `file.py:name` or `module:name` names."""
    where, _, name = path.rpartition(":")
    found = runpy.run_path(where) if where.endswith(".py") else vars(importlib.import_module(where))
    return found[name]


@contextlib.asynccontextmanager
async def _lifespan(outermost: Starlette) -> AsyncIterator[Any]:
    *routes, api = app.router.routes
    # A router with no routes answers 404, where the API would first ask for a token.
    gone = [Route(path, Router()) for path in ("/internal/{rest:path}", "/deploy{rest:path}")]
    app.router.routes[:] = [*(route for route in routes if not _is_unguarded(route)), *gone, api]
    up = UpOptions(_settings.home / HEAD_FILE, _settings.restored)
    async with contextlib.AsyncExitStack() as running:
        state = await running.enter_async_context(_their_lifespan(outermost))
        if crash_safety := getattr(app.state, "crash_safety", None):
            up = await running.enter_async_context(crash_safety(up))
        await running.enter_async_context(install_gate(app, up))
        running.callback(asyncio.create_task(_signal_when_idle(_settings.home / IDLE_FILE)).cancel)
        yield state


async def _signal_when_idle(file: Path) -> None:
    """Delete the file once no run is active. A reload waits for that, and so cuts off no run."""
    while True:
        await asyncio.sleep(0.25)
        if not get_num_workers() and file.exists():  # noqa: ASYNC240
            await asyncio.to_thread(file.unlink, missing_ok=True)


def _is_unguarded(route: BaseRoute) -> bool:
    """Whether the route is one of the development server's own.

    Those let anyone read a thread, delete all, or deploy.
    """
    module = getattr(getattr(route, "endpoint", None), "__module__", "")
    return module.startswith("langgraph_runtime_inmem")


installation.is_mounted = True
app: Starlette = _load(theirs["app"]) if theirs.get("app") else Starlette()
_their_lifespan, app.router.lifespan_context = app.router.lifespan_context, _lifespan
