"""Counting and sampling the rows of a statement, in about one pass over its table."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlglot import exp

from graphs.tools import database, tables
from graphs.tools.statements import Statement, name_of

SAMPLE = 5
_AT_EACH_END = 1000
_SAMPLED_KEYS = 100_000


def count(connection: sa.Connection, statement: Statement, query: exp.Select) -> int:
    _, [(total,)] = database.over(connection, statement.sql(query), "count(*)", 1)
    return int(total)


@dataclass(frozen=True)
class Survey:
    connection: sa.Connection
    statement: Statement
    counted: exp.Select
    shown: exp.Select

    def take(self) -> tuple[int, list[str], list[Any]]:
        """The number of rows, and the columns and rows of the sample."""
        tree = self.statement.tree
        plain = isinstance(tree, exp.Delete | exp.Update) and not tree.args.get("limit")
        if (
            tree
            and plain
            and (key := tables.integer_key(self.connection, tree.this.name))
            and not tree.this.db
        ):
            return self._by_key(tree.this, exp.to_identifier(key, quoted=True))
        columns, found = self._sample(self.shown)
        is_all = len(found) < SAMPLE and not self.shown.args.get("joins")
        return len(found) if is_all else self._count(), columns, found

    def _by_key(self, table: exp.Table, name: exp.Identifier) -> tuple[int, list[str], list[Any]]:
        """A plain LIMIT may read the whole table to find its rows. A range of keys does not."""
        key, quoted = exp.Column(this=name, table=name_of(table)), self.statement.sql(name)
        every = self.statement.sql(exp.select("*").from_(table))
        first, last = (
            database.over(self.connection, every, f"{end}({quoted})", 1)[1][0][0]
            for end in ("min", "max")
        )
        for start in (first, last - _AT_EACH_END) if first is not None else ():
            columns, found = self._sample(
                self.shown.where(key.between(start, start + _AT_EACH_END))
            )
            if len(found) == SAMPLE:
                return self._count(), columns, found
        facts = f"count(*), min({quoted}), max({quoted})"
        _, [(total, first, last)] = database.over(
            self.connection, self.statement.sql(self.counted), facts, 1
        )
        if not total:
            return 0, [], []
        near = key.between(first, min(last, first + _SAMPLED_KEYS))
        return total, *self._sample(self.shown.where(near))

    def _count(self) -> int:
        return count(self.connection, self.statement, self.counted)

    def _sample(self, query: exp.Select) -> tuple[list[str], list[Any]]:
        return database.over(self.connection, self.statement.sql(query), "*", SAMPLE)
