"""Counting and sampling the rows of a statement, in about one pass over its table."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from graphs.tools import database, tables
from graphs.tools.derived import Derived

SAMPLE = 5
_AT_EACH_END = 1000
_SAMPLED_KEYS = 100_000


def count(connection: sa.Connection, query: str) -> int:
    _, [(total,)] = database.over(connection, query, "count(*)", 1)
    return int(total)


@dataclass(frozen=True)
class Survey:
    connection: sa.Connection
    derived: Derived
    values: dict[str, str]

    def take(self) -> tuple[int, list[str], list[Any]]:
        """The number of rows, and the columns and rows of the sample."""
        table = self.derived.table
        if (
            table
            and not (table.db or self.derived.tail)
            and (key := tables.integer_key(self.connection, table.name))
        ):
            return self._by_key(database.quoted(key))
        columns, found = self._sample()
        is_all = len(found) < SAMPLE and not self.derived.others
        return len(found) if is_all else count(self.connection, self.derived.rows()), columns, found

    def _by_key(self, key: str) -> tuple[int, list[str], list[Any]]:
        """A plain LIMIT may read the whole table to find its rows. A range of keys does not."""

        def between(low: int, high: int) -> tuple[list[str], list[Any]]:
            return self._sample(f"{self.derived.name}.{key} BETWEEN {int(low)} AND {int(high)}")

        every = f"SELECT * FROM {self.derived.source}"
        first, last = (
            database.over(self.connection, every, f"{end}({key})", 1)[1][0][0]
            for end in ("min", "max")
        )
        for start in (first, last - _AT_EACH_END) if first is not None else ():
            columns, found = between(start, start + _AT_EACH_END)
            if len(found) == SAMPLE:
                return count(self.connection, self.derived.rows()), columns, found
        facts = f"count(*), min({key}), max({key})"
        _, [(total, first, last)] = database.over(self.connection, self.derived.rows(), facts, 1)
        if not total:
            return 0, [], []
        columns, found = between(first, min(last, first + _SAMPLED_KEYS))
        if last > first + _SAMPLED_KEYS:
            found += between(last, last)[1]
        return total, columns, found[:SAMPLE]

    def _sample(self, also: str = "") -> tuple[list[str], list[Any]]:
        return database.over(self.connection, self.derived.rows(also, self.values), "*", SAMPLE)
