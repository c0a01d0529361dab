"""The `checkpointer`, the `store` and the `app` that the server is configured with."""

import asyncio
import contextlib
import gc
import sys
import uuid
from collections.abc import AsyncIterator
from dataclasses import replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from langgraph_api.graph import resolve_embeddings
from langgraph_runtime_inmem import database as in_memory
from langgraph_runtime_inmem.ops import Threads
from langgraph_sdk.client import LangGraphClient

from signoff.durable import requests, restart, saver
from signoff.durable.app import app, theirs
from signoff.durable.databases import Database, Outage, Postgres, Sqlite
from signoff.durable.registry import Registry
from signoff.durable.retry import Retry
from signoff.durable.serializer import Serializer
from signoff.durable.store import Store
from signoff.durable.tables import Tables, only_threads
from signoff.server.asgi import behind_auth, put_behind_auth
from signoff.server.lifespan import UpOptions
from signoff.settings import STATE_FILE, StateSettings

_FLUSH_SECONDS, _GRACE_SECONDS = 0.5, 5

# A thread that uses a database gives up the interpreter at each statement. While the server scans
# its lists, it would wait 5 ms each time to get it back.
sys.setswitchinterval(0.0005)

_tables = in_memory.GLOBAL_STORE = Tables()
_set_joint_status = Threads.set_joint_status


async def _end_run(
    connection: Any, thread_id: Any, run_id: Any, status: str, *more: Any, **named: Any
) -> None:
    """Record a run's end with only its thread visible, or the server would scan all rows thrice."""
    with only_threads([] if status == "rollback" else [uuid.UUID(str(thread_id))]):
        await _set_joint_status(connection, thread_id, run_id, status, *more, **named)


Threads.set_joint_status = staticmethod(_end_run)

_settings = StateSettings()
_database: Database
_registry: Registry


@contextlib.asynccontextmanager
async def checkpointer() -> AsyncIterator[saver.Saver]:
    """Open the state database and yield its saver. The server does so before it starts any run."""
    global _database, _registry
    url, serde = _settings.postgres, Serializer(theirs.get("serde") or {})
    database = Postgres(url, serde) if url else Sqlite(_settings.home / STATE_FILE, serde)
    async with database.opened() as _database:
        _registry = Registry(_database, _tables)
        await _registry.load()
        gc.freeze()  # or each full collection would stop the server to walk all those rows
        saver.serve_blocking_calls()
        yield saver.Saver(Retry(_database, _registry))


def store() -> Store:
    patience, index = Retry(_database, _registry), theirs.get("index")
    if not index:
        return Store(patience)
    return Store(patience, index | {"embed": resolve_embeddings(index)}, index["embed"])


@contextlib.asynccontextmanager
async def _crash_safety(up: UpOptions) -> AsyncIterator[UpOptions]:
    async def recover(client: LangGraphClient, restored: datetime | None) -> None:
        await restart.reconcile(client, _database, _registry, restored)
        running.callback(asyncio.create_task(_keep_flushing()).cancel)

    api = requests.limit_to_named_threads(requests.default_to_sync_durability(behind_auth(app)))
    put_behind_auth(app, requests.lock_thread_changes(requests.save_before_reply(api, _registry)))
    running = contextlib.ExitStack()
    try:
        database = _settings.postgres or _settings.home / STATE_FILE
        yield replace(up, database=database, recover=recover)
    finally:
        for _ in range(_GRACE_SECONDS * 10):
            if any(run["status"] == "running" for run in _tables["runs"]):
                await asyncio.sleep(0.1)
        running.close()
        with contextlib.suppress(Outage):
            await _registry.flush()


async def _keep_flushing() -> None:
    """Periodically save the changes that no request makes, such as the end of a run."""
    while True:
        await asyncio.sleep(_FLUSH_SECONDS)
        try:
            await _registry.flush()
            await _database.execute(sa.select(1))  # after an outage, it claims Postgres again
        except Exception as error:
            requests.log.error("The threads cannot be saved: %s", error)


app.state.crash_safety = _crash_safety
