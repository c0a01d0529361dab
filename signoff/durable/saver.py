"""The server's checkpointer: LangGraph's saver, plus retries, deleting and copying."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

import sqlalchemy as sa
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointMetadata, CheckpointTuple

from signoff.durable import type_hints
from signoff.durable.retry import Retry, blocking
from signoff.errors import SignoffError


class Saver(BaseCheckpointSaver[Any]):
    def __init__(self, patiently: Retry) -> None:
        self._retry = patiently
        self._database, self._registry = patiently.database, patiently.registry
        super().__init__(serde=self._database.saver.serde)

    async def aget_tuple(self, config: Any) -> CheckpointTuple | None:
        """Read a checkpoint, after saving the run that asks for it.

        A run begins by reading, so none does anything before it is on record as running.
        """
        run_id = config["configurable"].get("run_id")
        if run_id and self._registry.saved_status(run_id) in (None, "pending"):
            await self._retry(config, self._registry.flush)
            if not self._registry.saved_status(run_id):
                raise SignoffError("The run could not be saved, so it was taken back.")
        saved = await self._retry.run(
            config, lambda db: db.saver.get_tuple(_with_string_ids(config))
        )
        return saved and (
            _mark_channels_seen(saved) if run_id else type_hints.with_type_hints(saved)
        )

    async def alist(self, config: Any, **wanted: Any) -> AsyncIterator[CheckpointTuple]:
        for each in await self._retry.run(
            {}, lambda db: list(db.saver.list(_with_string_ids(config), **wanted))
        ):
            yield each

    async def aput(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        # The server adds a run's whole configuration, which a database may not take as JSON.
        kept: Any = {key: value for key, value in metadata.items() if _is_brief(key, value)}
        if metadata.get("source") == "update":
            checkpoint = type_hints.with_message_objects(checkpoint)
        put = (_with_string_ids(config), checkpoint, kept, new_versions)
        return await self._retry.run(config, lambda db: db.saver.put(*put))

    async def aput_writes(
        self, config: Any, writes: Any, task_id: str, task_path: str = ""
    ) -> None:
        put = (_with_string_ids(config), writes, task_id, task_path)
        await self._retry.run(config, lambda db: db.saver.put_writes(*put))

    async def adelete_thread(self, thread_id: str) -> None:
        """Delete the thread's checkpoints in the next flush, together with its row.

        This must not wait: see `requests.lock_thread_changes`.
        """
        for table in self._database.checkpoint_tables:
            self._registry.along.append(table.delete().filter_by(thread_id=thread_id))

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        for run in [*filter(None, map(self._registry.tables["runs"].by_key.get, run_ids))]:
            thread = {"thread_id": str(run["thread_id"])}
            made = self.alist({"configurable": thread}, filter={"run_id": run.key})
            ids = [saved.checkpoint["id"] async for saved in made]
            await self._database.execute(
                *(
                    table.delete().filter_by(**thread).where(table.c.checkpoint_id.in_(ids))
                    for table in self._database.checkpoint_tables
                    if "checkpoint_id" in table.c
                )
            )

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        def copying(table: sa.Table) -> sa.Executable:
            columns = dict[str, Any](table.c) | {"thread_id": sa.literal(target_thread_id)}
            source = sa.select(*columns.values()).where(table.c.thread_id == source_thread_id)
            return table.insert().from_select(list(columns), source)

        await self._registry.flush()
        await self._database.execute(*map(copying, self._database.checkpoint_tables))


def serve_blocking_calls() -> None:
    """Add the sync methods to the server's wrapper of the saver, which has only async ones.

    A node or a tool that calls `subgraph.invoke` needs them, and would get
    `NotImplementedError`.
    """
    loop = asyncio.get_running_loop()

    def twin(name: str) -> Callable[..., Any]:
        return lambda saver, *given, **named: blocking(
            loop, lambda: getattr(saver, f"a{name}")(*given, **named)
        )

    for name in ("get_tuple", "put", "put_writes"):
        setattr(BaseCheckpointSaver, name, twin(name))


def _mark_channels_seen(saved: CheckpointTuple) -> CheckpointTuple:
    """Let a resume pass its breakpoint although the graph has lost a key or a node since.

    LangGraph stops there while any channel has changed since the last resume, and a resume takes
    note only of the channels that the graph still has.
    """
    checkpoint = saved.checkpoint
    checkpoint["versions_seen"]["__interrupt__"] = dict(checkpoint["channel_versions"])
    return saved


def _with_string_ids(config: Any) -> Any:
    """Convert the config's ids to strings. The server gives some as UUIDs."""
    given = config["configurable"]
    ids = {key: str(given[key]) for key in ("thread_id", "checkpoint_id") if given.get(key)}
    return {**config, "configurable": {**given, **ids}}


def _is_brief(key: str, value: Any) -> bool:
    return key in CheckpointMetadata.__annotations__ or isinstance(value, str | int | float | None)
