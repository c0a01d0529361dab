"""The development server's lists of threads, runs, assistants and crons, made to note each change.

The server changes them in place and tells nobody. These stand in for its own, so that finding what
to save costs only what changed. Each overrides the methods that the server calls.
"""

import contextlib
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextvars import ContextVar
from typing import Any

KINDS = ("threads", "runs", "assistants", "assistant_versions", "crons")
_IDS = {"threads": "thread_id", "runs": "run_id"}

_shown: ContextVar[Collection[uuid.UUID]] = ContextVar("signoff_only_threads", default=())


@contextlib.contextmanager
def only_threads(ids: Iterable[uuid.UUID]) -> Iterator[None]:
    """Hide the other threads and their runs, if any is named: the server has no index.

    Nothing may be deleted or replaced meanwhile, which the server does by position.
    """
    token = _shown.set(dict.fromkeys(ids))
    try:
        yield
    finally:
        _shown.reset(token)


class Row(dict[str, Any]):
    """A dict that tells its table when it changes.

    Watching the top level is enough: the server sets `updated_at` with every change inside a value.
    """

    __slots__ = ("key", "table")

    def __init__(self, values: dict[str, Any], table: "Table", key: str) -> None:
        super().__init__(values)
        self.table, self.key = table, key

    def __setitem__(self, name: str, value: Any) -> None:
        self.update({name: value})

    def update(self, *given: Any, **named: Any) -> None:
        super().update(*given, **named)
        if self.table.by_key.get(self.key) is self:
            self.table.changes[self.key] = self

    def __reduce__(self) -> Any:
        return dict, (dict(self),)  # a copy belongs to no table


class Table(list[Any]):
    """A list of rows that tracks which of them have yet to be saved."""

    def __init__(self, kind: str) -> None:
        self.changes: dict[str, Row | None] = {}
        """By key, the rows that differ from the database. None stands for a deleted one."""
        self.by_key: dict[str, Row] = {}
        self._by_thread: dict[Any, dict[str, Row]] = {}
        self._id = _IDS.get(kind)

    def of_thread(self, thread_id: uuid.UUID) -> list[Row]:
        return list(self._by_thread.get(thread_id, {}).values())

    def __iter__(self) -> Iterator[Any]:
        if (ids := _shown.get()) and self._id:
            return (row for thread_id in ids for row in self.of_thread(thread_id))
        return super().__iter__()

    def restore(self, key: str, values: dict[str, Any]) -> None:
        """Add a row as the database has it."""
        super().append(self._adopt(values, key))
        del self.changes[key]

    def append(self, values: Any) -> None:
        super().append(self._adopt(values))

    def __setitem__(self, position: Any, values: Any) -> None:
        self._drop(old := self[position])
        super().__setitem__(position, self._adopt(values, old.key))

    def __delitem__(self, position: Any) -> None:
        self.pop(position)

    def remove(self, row: Any) -> None:
        self.pop(self.index(row))

    def pop(self, position: Any = -1) -> Any:
        self._drop(row := super().pop(position))
        return row

    def keep_only(self, rows: Iterable[Row]) -> None:
        kept = {row.key: row for row in rows}
        for key in self.by_key.keys() - kept.keys():
            self._drop(self.by_key[key])
        super().__setitem__(slice(None), kept.values())

    def _adopt(self, values: dict[str, Any], key: str = "") -> Row:
        row = Row(values, self, key or str(values[self._id] if self._id else uuid.uuid4()))
        self.changes[row.key] = self.by_key[row.key] = row
        self._by_thread.setdefault(row.get("thread_id"), {})[row.key] = row
        return row

    def _drop(self, row: Row) -> None:
        if _shown.get():  # it was chosen, or the others were, from a part of the list
            raise RuntimeError("A request that sees only some threads has tried to delete a row.")
        self.changes[row.key] = None
        del self.by_key[row.key]
        del (siblings := self._by_thread[row.get("thread_id")])[row.key]
        if not siblings:
            del self._by_thread[row.get("thread_id")]


class Tables(dict[str, Table]):
    """In place of the server's `GlobalStore`. Its pickle is left as it is, for `langgraph dev`."""

    filename = ""

    def __init__(self) -> None:
        super().__init__({kind: Table(kind) for kind in KINDS})

    def __setitem__(self, kind: str, rows: list[Any]) -> None:
        """The server deletes rows by assigning a list of the others."""
        self[kind].keep_only(rows)

    def _use_no_file(self) -> None:
        pass

    load = sync = close = _use_no_file
