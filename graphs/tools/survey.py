"""Counting, sampling and fingerprinting a statement's rows, in about one pass over its table.

A fingerprint tells, at the run, whether the rows are still those that were previewed. It has the
id of the table, and the hash of each row's key or, for more rows, the sum of those hashes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

import sqlalchemy as sa

from graphs.tools import database, tables
from graphs.tools.derived import Derived

SAMPLE = 5
MOST_HASHES = 100
_PROBED_KEYS = 1000
_SAMPLED_KEYS = 100_000
_INTEGERS = ("integer", "int", "bigint", "smallint")
_PRIME = 2**31 - 1


class Fingerprint(TypedDict):
    table: NotRequired[int]
    hashes: NotRequired[list[int]]
    sum: NotRequired[int]


@dataclass(frozen=True)
class Found:
    count: int
    fingerprint: Fingerprint
    columns: list[str]
    sample: list[Any]


def _hash(key: list[tables.Column], dialect: str) -> str:
    """Build SQL for a row's hash. It is not linear, or the keys 1 and 4 would sum as 2 and 3 do."""
    names = [database.quoted(column.name) for column in key]
    if dialect != "sqlite":
        sql = "0"
        for name, column in zip(names, key, strict=True):
            function, cast = ("hashint8", "") if column.is_integer else ("hashtext", "::text")
            sql = f"{function}extended({name}{cast}, {sql})"
        return sql
    if key[0].is_integer:  # SQLite has no hash of its own, and a call of Python's is slow
        return f"9123372036854775783 % ({names[0]} % {_PRIME} * 1327217885 % {_PRIME} + {_PRIME})"
    joined = " || ',' || ".join(f"quote({name})" for name in names)
    return f"signoff_hash(CAST({joined} AS BLOB))"


class Survey:
    """Counts, samples and fingerprints the rows of one derived SELECT."""

    def __init__(self, connection: sa.Connection, derived: Derived, *, keyed: bool = True) -> None:
        self.connection, self.derived = connection, derived
        found = tables.find(connection, derived.table) if derived.table else []
        self.table = found[0] if found else None
        keyed &= not derived.by_chance
        self.key = tables.key_of(connection, self.table) if self.table and keyed else []
        self.hash = _hash(self.key, connection.dialect.name) if self.key else "0"

    def count(self) -> Found:
        """Count and fingerprint the rows, without a sample."""
        count, total = self._totals()
        return self._build_result(count, total)

    def joined(self, values: dict[str, str]) -> int:
        """The number of pairs that an `UPDATE … FROM` makes."""
        query = self.derived.rows(values=values)
        return int(database.over(self.connection, query, "count(*)", 1)[1][0][0])

    def check(self, shown: Fingerprint) -> tuple[int, bool]:
        """Count the rows, and tell whether the previewed fingerprint covers them all."""
        if "table" in shown and not self.table:  # which DROP … IF EXISTS does not mind
            return 0, True
        if "hashes" in shown:
            listed = ", ".join(str(int(each)) for each in shown["hashes"])
            known = f"count(*) FILTER (WHERE {self.hash} IN ({listed or 'NULL'}))"
            count, _, previewed = self._totals(known)
            same = previewed == count
        else:
            count, total = self._totals()
            same = shown.get("sum", total) == total
        same_table = not self.table or shown.get("table", self.table.id) == self.table.id
        return count, not count or (same and same_table)

    def take(self, values: dict[str, str]) -> Found:
        """Count, fingerprint and sample the rows. Each sampled row ends with its new `values`."""
        if found := self._take_by_key_range(values):
            return found
        columns, rows = self._read(values)
        if len(rows) <= MOST_HASHES and not self.derived.others:
            return self._build_result(len(rows), 0, columns, rows)
        count, total = self._totals()
        return self._build_result(count, total, columns, rows)

    def _take_by_key_range(self, values: dict[str, str]) -> Found | None:
        """Do as `take` does, by ranges of an integer key. None where that is not possible.

        A plain LIMIT may read the whole table to find its rows. A range of keys does not.
        """
        match self.key:
            case [column] if column.in_key and column.type.lower() in _INTEGERS:
                key = database.quoted(column.name)
            case _:
                return None
        every = f"SELECT * FROM {self.derived.source}"

        def between(low: int, high: int) -> tuple[list[str], list[Any]]:
            return self._read(values, f"{self.derived.name}.{key} BETWEEN {low} AND {high}")

        first, last = (
            database.over(self.connection, every, f"{end}({key})", 1)[1][0][0]
            for end in ("min", "max")
        )
        if self.derived.tail or not (isinstance(first, int) and isinstance(last, int)):
            return None
        # Many rows are likely to be met here, which spares the work of finding their bounds.
        for start in (first, last - _PROBED_KEYS, (first + last) // 2):
            columns, rows = between(start, start + _PROBED_KEYS)
            if len(rows) > MOST_HASHES:
                count, total = self._totals()
                return self._build_result(count, total, columns, rows)
        count, total, first, last = self._totals(f"min({key})", f"max({key})")
        if first is None:  # there is no row, or only such as SQLite let in with no key
            return self._build_result(count, total)
        columns, rows = between(first, min(last, first + _SAMPLED_KEYS))
        if last > first + _SAMPLED_KEYS:
            rows += between(last, last)[1]
        return self._build_result(count, total, columns, rows)

    def _totals(self, *more: str) -> list[Any]:
        """The number of rows, the sum of their hashes, and any further aggregates."""
        facts = ", ".join(["count(*)", f"sum({self.hash})" if self.key else "0", *more])
        _, [(count, total, *rest)] = database.over(self.connection, self.derived.rows(), facts, 1)
        return [count, int(total or 0), *rest]

    def _read(self, values: dict[str, str], also: str = "") -> tuple[list[str], list[Any]]:
        """The first rows, each with its hash before it."""
        query = self.derived.rows(also, values)
        return database.over(self.connection, query, f"{self.hash}, *", MOST_HASHES + 1)

    def _build_result(
        self, count: int, total: int, columns: Sequence[str] = (), rows: Sequence[Any] = ()
    ) -> Found:
        fingerprint: Fingerprint = {"table": self.table.id} if self.table else {}
        hashes = sorted({row[0] for row in rows})
        # A join can give one row twice, so there only distinct hashes show that all were read.
        read = len(hashes) if self.derived.others else len(rows)
        if self.key and read == count <= MOST_HASHES:
            fingerprint["hashes"] = hashes
        elif self.key:
            fingerprint["sum"] = total
        return Found(count, fingerprint, list(columns[1:]), [row[1:] for row in rows[:SAMPLE]])
