"""The server's threads, runs, assistants and crons, kept in the state database.

The development server takes a saver and a store, but holds these in lists, which it pickles every
10 seconds. Its HTTP API cannot put back a status, an age or a run. So each change to the lists
is written here, and they are filled from here at the start.
"""

import asyncio
import contextlib
import uuid
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from signoff.durable.databases import Database, Outage
from signoff.durable.schema import registry
from signoff.durable.serializer import Serializer
from signoff.durable.tables import Tables
from signoff.errors import SignoffError
from signoff.runtime.constants import UNFINISHED

Row = dict[str, Any]

FORMAT = 1
_SERDE = Serializer({})
_MAX_BYTES = 250_000_000  # a row holds a few such parts at most, and each database takes 1 GB
_SEARCHED_LEVELS = 10  # how far into a row the part that cannot be stored is looked for


class Registry:
    def __init__(self, database: Database, tables: Tables) -> None:
        self.tables = tables
        self.along: list[sa.Executable] = []
        """Extra statements to run in the next flush."""
        self.failing = False
        """Set by whoever meets an outage, and cleared by the next flush that gets through."""
        self.left: dict[uuid.UUID, str] = {}
        """The status of each run that was unfinished at the start."""
        self._database = database
        self._lock = asyncio.Lock()
        self._saved_status: dict[str, str | None] = {}

    async def load(self) -> None:
        for kind, key, version, encoding, data in await self._database.execute(registry.select()):
            if version > FORMAT:
                raise SignoffError("A newer Signoff has written to the state database. Upgrade.")
            row = _decode_row(kind, key, encoding, data)
            if kind == "runs":
                if row["status"] in UNFINISHED:
                    # The queue starts at once, and leaves alone a thread on which a run is running.
                    self.left[row["run_id"]], row["status"] = row["status"], "running"
                self._saved_status[key] = row["status"]
            self.tables[kind].restore(key, row)

    async def flush(self) -> None:
        """Save what has changed, in one transaction."""
        async with self._lock:
            statements, along = [*self.along], len(self.along)
            taken = {kind: table.changes for kind, table in self.tables.items()}
            for kind, changes in taken.items():
                for key, row in changes.items():
                    statements.append(registry.delete().filter_by(kind=kind, key=key))
                    if row and not _is_made_at_each_start(kind, row):
                        values = kind, key, FORMAT, *_encode_row(dict(row))
                        statements.append(registry.insert().values(values))
            statuses = {key: row["status"] if row else None for key, row in taken["runs"].items()}
            for table in self.tables.values():
                table.changes = {}
            try:
                if statements or self.failing:
                    await self._database.execute(*statements or [sa.select(1)])
            except BaseException as error:
                self.failing |= isinstance(error, Outage)
                for kind, table in self.tables.items():
                    table.changes = taken[kind] | table.changes
                raise
            self.failing = False
            del self.along[:along]
            for key, status in statuses.items():
                self._saved_status[key] = status
                if not status:
                    del self._saved_status[key]

    def saved_status(self, run_id: Any) -> str | None:
        return self._saved_status.get(str(run_id))

    def of_thread(self, kind: str, thread_id: uuid.UUID) -> list[Row]:
        return [*self.tables[kind].of_thread(thread_id)]

    def undoing(self, thread_id: uuid.UUID) -> Callable[[], bool]:
        """Return a function that undoes what a request does to the thread from now on.

        It returns False if that is too late: the request's run has been saved.
        """
        before = [dict(row) for row in self.of_thread("threads", thread_id)]
        earlier = {run["run_id"] for run in self.of_thread("runs", thread_id)}

        def undo() -> bool:
            new = [run for run in self.of_thread("runs", thread_id) if run["run_id"] not in earlier]
            if any(self.saved_status(run["run_id"]) for run in new):
                return False
            for run in new:
                self.tables["runs"].remove(run)
            for row, was in zip(self.of_thread("threads", thread_id), before, strict=False):
                row.update(was if new else {"metadata": was["metadata"]})
            return True

        return undo


def _is_made_at_each_start(kind: str, row: Row) -> bool:
    return kind.startswith("assistant") and row["metadata"].get("created_by") == "system"


def _decode_row(kind: str, key: str, encoding: str, data: bytes) -> Row:
    with contextlib.suppress(ValueError):
        if encoding == "msgpack" and isinstance(row := _SERDE.loads_typed((encoding, data)), dict):
            return row
    raise SignoffError(
        f"In the state database, the row {key} ({kind}) of signoff_registry is damaged. Restore a "
        "backup, or delete that row."
    )


def _encode_row(row: Row) -> tuple[str, bytes]:
    """Encode the row, less what cannot be stored: one odd value must not stop all saving.

    That may be a lock in a channel that is never saved, or a value that is too deep or too large.
    """
    if "kwargs" in row:
        row = row | {"kwargs": _without_server_objects(row["kwargs"])}
    row = _without_server_objects(row)
    if whole := _try_encode(row):
        return whole
    if not _try_encode({"interrupts": row.get("interrupts")}):
        row = row | {"interrupts": {}}  # clients then read the state, and trust no part of a pause
    return _SERDE.dumps_typed(_storable(row, 0))


def _try_encode(value: Any, level: int = 0) -> tuple[str, bytes] | None:
    """Encode the value as if nested `level` deep in a row, or return None if that fails."""
    for _ in range(level):
        value = [value]
    with contextlib.suppress(Exception):
        encoded = _SERDE.dumps_typed(value)
        return encoded if len(encoded[1]) <= _MAX_BYTES else None
    return None


def _storable(value: Any, level: int) -> Any:
    if _try_encode(value, level):
        return value
    if not isinstance(value, dict) or level == _SEARCHED_LEVELS:
        return None
    kept = {key: _storable(each, level + 1) for key, each in value.items() if _try_encode({key: 0})}
    return kept if not level or _try_encode(kept, level) else None


def _without_server_objects(holder: Row) -> Row:
    """Drop the objects that the server adds to a configuration.

    The user becomes a dict, which the server accepts.
    """
    given = isinstance(config := holder.get("config"), dict) and config.get("configurable")
    if not isinstance(given, dict):
        return holder
    kept = {key: value for key, value in given.items() if not callable(value)}
    if (user := kept.get("langgraph_auth_user")) is not None:
        plain = dict(user) if hasattr(user, "keys") else getattr(user, "identity", user)
        kept["langgraph_auth_user"] = plain
    return holder | {"config": holder["config"] | {"configurable": kept}}
