"""LangGraph's saver, with what the server needs of it besides."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any, TypeVar

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointMetadata, CheckpointTuple

from signoff.durable.databases import Database, Statement
from signoff.durable.registry import Registry
from signoff.errors import SignoffError

T = TypeVar("T")

PATIENCE_SECONDS = 600


class Saver(BaseCheckpointSaver[Any]):
    def __init__(self, database: Database, registry: Registry) -> None:
        super().__init__(serde=database.saver.serde)
        self._database, self._inner, self._registry = database, database.saver, registry

    async def aget_tuple(self, config: Any) -> CheckpointTuple | None:
        """A run begins by reading, so none does anything before it is on record as running."""
        run_id = config["configurable"].get("run_id")
        if run_id and self._registry.saved_status(run_id) in (None, "pending"):
            await self._patiently(config, self._registry.flush)
            if not self._registry.saved_status(run_id):
                raise SignoffError("The run could not be saved, so it was taken back.")
        return await self._patiently(config, lambda: self._inner.aget_tuple(_named(config)))

    async def alist(self, config: Any, **wanted: Any) -> AsyncIterator[CheckpointTuple]:
        for each in [each async for each in self._inner.alist(_named(config), **wanted)]:
            yield each

    async def aput(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        # The server adds a run's whole configuration, which a database may not take as JSON.
        kept: Any = {key: value for key, value in metadata.items() if _is_brief(key, value)}
        put = (_named(config), checkpoint, kept, new_versions)
        return await self._patiently(config, lambda: self._inner.aput(*put))

    async def aput_writes(
        self, config: Any, writes: Any, task_id: str, task_path: str = ""
    ) -> None:
        put = (_named(config), writes, task_id, task_path)
        await self._patiently(config, lambda: self._inner.aput_writes(*put))

    async def adelete_thread(self, thread_id: str) -> None:
        """Together with the thread's row. Nor may it wait: see `wiring._in_turn`."""
        for table in self._database.tables:
            self._registry.along.append((f"DELETE FROM {table} WHERE thread_id = ?", [thread_id]))

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        text = f"DELETE FROM checkpoints WHERE thread_id = ? AND {self._database.run_id_sql} = ?"
        for run in [run for run in self._registry.lists["runs"] if str(run["run_id"]) in run_ids]:
            await self._sql((text, [str(run["thread_id"]), str(run["run_id"])]))

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        statements = []
        for table in self._database.tables:
            names = [name for (name,) in await self._sql((self._database.columns_sql, [table]))]
            rest = ", ".join(name for name in names if name != "thread_id")
            text = f"INSERT INTO {table} (thread_id, {rest}) SELECT ?, {rest} FROM {table}"
            statements.append((f"{text} WHERE thread_id = ?", [target_thread_id, source_thread_id]))
        await self._registry.flush()
        await self._sql(*statements)

    async def _sql(self, *statements: Statement) -> list[Any]:
        return await self._database.sql(*statements)

    async def _patiently(self, config: Any, work: Callable[[], Awaitable[T]]) -> T:
        """A run waits out an outage, and a request is refused at once."""
        deadline = time.monotonic() + PATIENCE_SECONDS * ("run_id" in config["configurable"])
        while True:
            if self._registry.failing and time.monotonic() < deadline:
                await asyncio.sleep(0.1)
                continue
            try:
                # Cancelled halfway, it would leave a transaction open.
                return await asyncio.shield(work())
            except self._database.outage:
                self._registry.failing = True
                if time.monotonic() >= deadline:
                    raise


def serve_blocking_calls() -> None:
    """The server wraps a saver in one that has only the async methods.

    A node or a tool that calls `subgraph.invoke` needs the others, which would raise
    `NotImplementedError`.
    """
    loop = asyncio.get_running_loop()

    def blocking(name: str) -> Callable[..., Any]:
        def call(saver: Any, *given: Any, **named: Any) -> Any:
            try:
                asyncio.get_running_loop()
            except RuntimeError:
                work = getattr(saver, f"a{name}")(*given, **named)
                return asyncio.run_coroutine_threadsafe(work, loop).result()
            raise SignoffError("Inside an async function, call a subgraph with `await ainvoke`.")

        return call

    for name in ("get_tuple", "put", "put_writes"):
        setattr(BaseCheckpointSaver, name, blocking(name))


def _named(config: Any) -> Any:
    """The server gives some ids as UUIDs."""
    given = config["configurable"]
    ids = {key: str(given[key]) for key in ("thread_id", "checkpoint_id") if given.get(key)}
    return {**config, "configurable": {**given, **ids}}


def _is_brief(key: str, value: Any) -> bool:
    return key in CheckpointMetadata.__annotations__ or isinstance(value, str | int | float | None)
