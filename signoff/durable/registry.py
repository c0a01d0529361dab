"""The server's threads, runs, assistants and crons, kept in the state database.

The development server takes a saver and a store, but holds these in lists, which it pickles every
10 seconds. Its HTTP API cannot put back a status, an age or a run. So the lists are written here
whenever they differ, and filled from here at the start.
"""

import asyncio
import contextlib
import hashlib
import uuid
from collections.abc import AsyncIterator, Callable, Hashable, Set
from itertools import chain, compress, count
from operator import is_not, itemgetter
from typing import Any

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph_runtime_inmem.database import connect

from signoff.durable.databases import Database, Statement
from signoff.errors import SignoffError

Row = dict[str, Any]

FORMAT = 1
_IDS = {"threads": "thread_id", "runs": "run_id"}
_KINDS = (*_IDS, "assistants", "assistant_versions", "crons")
_TABLE = """CREATE TABLE IF NOT EXISTS signoff_registry (
    kind TEXT, key TEXT, format INTEGER, encoding TEXT, data BYTEA, PRIMARY KEY (kind, key))"""
_DELETE = "DELETE FROM signoff_registry WHERE kind = ? AND key = ?"
_INSERT = "INSERT INTO signoff_registry VALUES (?, ?, ?, ?, ?)"
_UNSURE = ()
_SERDE = JsonPlusSerializer()


class Registry:
    def __init__(self, database: Database, lists: dict[str, list[Row]]) -> None:
        self.lists = lists
        self.along: list[Statement] = []
        """To go into the next flush."""
        self.failing = False
        """Set by whoever meets an outage, and cleared by the next flush that gets through."""
        self.outage = database.outage
        self.left: dict[uuid.UUID, str] = {}
        """The status of each run that was unfinished at the start."""
        self._database = database
        self._lock = asyncio.Lock()
        # For each row in the database, what tells whether it has changed since.
        self._saved: dict[str, dict[int, Any]] = {kind: {} for kind in _KINDS}
        # The same in the lists' order, as of the last flush if that got through.
        self._order: dict[str, list[Any]] = {}

    async def load(self) -> None:
        """In place of whatever the server has read from its pickle."""
        reading = "SELECT kind, key, format, encoding, data FROM signoff_registry"
        stored = await self._database.sql((_TABLE, ()), (reading, ()))
        self.lists.update({kind: [] for kind in _KINDS})
        for kind, key, version, encoding, data in stored:
            if version > FORMAT:
                raise SignoffError("A newer Signoff has written to the state database. Upgrade.")
            self.lists[kind].append(row := _SERDE.loads_typed((encoding, bytes(data))))
            if kind == "runs" and row["status"] in ("pending", "running"):
                # The queue starts at once, and leaves alone a thread on which a run is running.
                self.left[row["run_id"]], row["status"] = row["status"], "running"
            self._saved[kind][uuid.UUID(key).int] = _mark(kind, row)

    async def flush(self) -> None:
        async with self._lock:
            statements, along = [*self.along], len(self.along)
            after: list[tuple[str, int, Any]] = []
            before, self._order = self._order, {}
            order = {kind: _in_order(kind, self.lists[kind]) for kind in _IDS}
            for kind in _KINDS:
                for key, row in self._differences(kind, before.get(kind), order.get(kind, [])):
                    name = str(uuid.UUID(int=key))
                    statements.append((_DELETE, (kind, name)))
                    if row:
                        statements.append((_INSERT, (kind, name, FORMAT, *_encoded(row))))
                    after.append((kind, key, _mark(kind, row) if row else None))
            for kind, key, _ in after:  # a commit may succeed although its reply is lost
                self._saved[kind].setdefault(key, _UNSURE)
            try:
                if statements or self.failing:
                    await self._database.sql(*statements, ("SELECT 1", ()))
            except self._database.outage:
                self.failing = True
                raise
            self.failing, self._order = False, order
            del self.along[:along]
            for kind, key, mark in after:
                self._saved[kind][key] = mark
                if mark is None:
                    del self._saved[kind][key]

    def _differences(
        self, kind: str, before: list[Any] | None, order: list[Any]
    ) -> list[tuple[int, Row | None]]:
        saved, rows = self._saved[kind], self.lists[kind]
        may_be_gone: Set[int] = saved.keys()
        if before is not None:  # few have moved, and this finds them without a loop in Python
            moved = sorted({at // 3 for at in compress(count(), map(is_not, before, order))})
            rows = [*(rows[at] for at in moved), *rows[len(before) // 3 :]]
            ids = [*(before[at * 3] for at in moved), *before[len(order) :: 3]]
            may_be_gone = {key.int for key in ids}
        if field := _IDS.get(kind):
            now = {row[field].int: row for row in rows}
        else:  # they are few, and each is known by its content
            own = (row for row in rows if row["metadata"].get("created_by") != "system")
            now = {int.from_bytes(hashlib.sha256(repr(r).encode()).digest()[:16]): r for r in own}
        changed = [(key, row) for key, row in now.items() if saved.get(key) != _mark(kind, row)]
        return [*changed, *((key, None) for key in may_be_gone - now.keys())]

    def saved_status(self, run_id: str) -> str | None:
        mark = self._saved["runs"].get(uuid.UUID(run_id).int)
        return mark[0] if mark else None

    def of_thread(self, kind: str, thread_id: uuid.UUID) -> list[Row]:
        return [row for row in self.lists[kind] if row["thread_id"].int == thread_id.int]

    def undoing(self, thread_id: uuid.UUID) -> Callable[[], bool]:
        """Call the result to take back what a request has since done to the thread.

        It returns False if that is too late: the request's run has been saved.
        """
        before = [dict(row) for row in self.of_thread("threads", thread_id)]
        earlier = {run["run_id"] for run in self.of_thread("runs", thread_id)}

        def undo() -> bool:
            new = [run for run in self.of_thread("runs", thread_id) if run["run_id"] not in earlier]
            if any(self.saved_status(str(run["run_id"])) for run in new):
                return False
            for run in new:
                self.lists["runs"].remove(run)
            for row, was in zip(self.of_thread("threads", thread_id), before, strict=False):
                row.update(was if new else {"metadata": was["metadata"]})
            return True

        return undo


@contextlib.asynccontextmanager
async def opened(database: Database) -> AsyncIterator[Registry]:
    async with connect() as runtime:
        runtime.store.flag = "r"  # the pickle is left as it is, for `langgraph dev`
        registry = Registry(database, runtime.store)
        await registry.load()
        yield registry


def _mark(kind: str, row: Row) -> Hashable:
    return (row["status"], row["updated_at"]) if kind in _IDS else True


def _in_order(kind: str, rows: list[Row]) -> list[Any]:
    """Each row's id and mark. Flat, since a tuple for each would set off the garbage collector."""
    return list(chain.from_iterable(map(itemgetter(_IDS[kind], "status", "updated_at"), rows)))


def _encoded(row: Row) -> tuple[str, bytes]:
    if "kwargs" in row:
        row = row | {"kwargs": _plain(row["kwargs"])}
    row = _plain(row)
    with contextlib.suppress(Exception):
        return _SERDE.dumps_typed(row)
    # One odd value, such as a lock in a channel that is never saved, must not stop all saving.
    return _SERDE.dumps_typed({key: _storable(value) for key, value in row.items()})


def _storable(value: Any) -> Any:
    with contextlib.suppress(Exception):
        _SERDE.dumps_typed(value)
        return value
    return (
        {key: _storable(each) for key, each in value.items()} if isinstance(value, dict) else None
    )


def _plain(holder: Row) -> Row:
    """Without the objects that the server hangs on a configuration. It takes a user as a dict."""
    if not (given := (holder.get("config") or {}).get("configurable")):
        return holder
    kept = {key: value for key, value in given.items() if not callable(value)}
    if (user := kept.get("langgraph_auth_user")) is not None:
        kept["langgraph_auth_user"] = dict(user) if hasattr(user, "keys") else user.identity
    return holder | {"config": holder["config"] | {"configurable": kept}}
