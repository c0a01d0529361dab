"""Look up the database's tables, columns and keys, for the model and the tools."""

import asyncio
import contextlib
import itertools
import re
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
import sqlglot
from langchain.agents.middleware import ModelRequest, dynamic_prompt
from langchain.tools import ToolException
from sqlglot import exp
from sqlglot.errors import SqlglotError

from graphs.tools import database

MOST_TABLES = 200

_SQLITE_NAMES = """
    SELECT name FROM sqlite_master
    WHERE type IN ('table', 'view') AND substr(name, 1, 7) <> 'sqlite_' ORDER BY type, name"""
_POSTGRES_NAMES = """
    SELECT relname FROM pg_class
    WHERE relkind IN ('r', 'p', 'f', 'v', 'm') AND pg_table_is_visible(oid)
    AND relnamespace <> 'pg_catalog'::regnamespace ORDER BY relkind IN ('v', 'm'), relname"""
# Each gives a row for each column: the first fields of `Table`, and then those of `Column`.
_SQLITE_COLUMNS = """
    WITH own AS (
        SELECT name, rowid AS id, type FROM sqlite_master
        UNION ALL SELECT name, -rowid, type FROM sqlite_temp_master
        ORDER BY id
    ), t AS (SELECT * FROM own WHERE type IN ('table', 'view') AND name = :name COLLATE NOCASE)
    SELECT t.name, t.id, t.type = 'view', c.name, c.type, c.pk > 0,
        c.pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(t.name) WHERE origin = 'pk'), NULL
    FROM t, pragma_table_xinfo(t.name) c
    WHERE t.id = (SELECT min(id) FROM t) AND c.hidden <> 1 ORDER BY c.cid"""
_POSTGRES_COLUMNS = """
    SELECT relname, c.oid, relkind IN ('v', 'm'), attname, format_type(atttypid, atttypmod),
        attnum = ANY(SELECT unnest(conkey) FROM pg_constraint
                     WHERE conrelid = c.oid AND contype = 'p'),
        atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype),
        (SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) FROM pg_enum
         WHERE enumtypid = atttypid)
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
    WHERE c.oid = ANY(ARRAY(SELECT to_regclass(unnest(CAST(:names AS text[])))))
    ORDER BY relname, attnum"""
POSTGRES_SOURCES = """
    SELECT DISTINCT refobjid::regclass FROM pg_rewrite r
    JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid
    WHERE ev_class IN {views} AND ev_type = '1'
    AND refclassid = 'pg_class'::regclass AND refobjid <> ev_class"""


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    in_key: bool
    is_integer: bool
    """Whether it can hold only integers. On SQLite that is true only of a rowid."""
    labels: str | None
    """An enum's values."""

    def __str__(self) -> str:
        spelled = self.type if '"' in self.type else self.type.upper()
        return f"{self.name} {spelled}".strip() + f" (one of {self.labels})" * bool(self.labels)


@dataclass(frozen=True)
class Table:
    name: str
    id: int
    """The database's id. It survives a rename, and differs for a new table of the same name."""
    is_view: bool
    columns: list[Column]

    @property
    def key(self) -> list[Column]:
        return [column for column in self.columns if column.in_key]


def _is_sqlite(connection: sa.Connection) -> bool:
    return connection.dialect.name == "sqlite"


def _names(connection: sa.Connection) -> list[str]:
    sql = _SQLITE_NAMES if _is_sqlite(connection) else _POSTGRES_NAMES
    return list(connection.scalars(sa.text(sql)))


def find(connection: sa.Connection, *wanted: exp.Table) -> list[Table]:
    """Look up the tables and views that these names mean at this point of the transaction."""
    found: list[Any] = []
    if _is_sqlite(connection):
        for table in wanted:
            try:
                found += connection.execute(sa.text(_SQLITE_COLUMNS), {"name": table.name})
            except sa.exc.OperationalError as error:
                # A view whose table has been dropped is left out. A lock or timeout is raised.
                if getattr(error.orig, "sqlite_errorname", "") != "SQLITE_ERROR":
                    raise
    else:
        names = [".".join(part.sql("postgres") for part in table.parts) for table in wanted]
        found += connection.execute(sa.text(_POSTGRES_COLUMNS), {"names": names})
    return [
        Table(name, number, bool(is_view), [Column(*row[3:]) for row in rows])
        for (name, number, is_view), rows in itertools.groupby(found, lambda row: row[:3])
    ]


def _quoted_table(name: str) -> exp.Table:
    return exp.table_(name, quoted=True)


def key_of(connection: sa.Connection, table: Table) -> list[Column]:
    """Return a table's primary key.

    A view has that of its one source, if it shows those columns.
    """
    if not table.is_view:
        return table.key
    behind = []
    if _is_sqlite(connection):
        sql = sa.text("SELECT sql FROM sqlite_master WHERE rowid = :id")
        with contextlib.suppress(SqlglotError):
            view = sqlglot.parse_one(connection.scalar(sql, {"id": table.id}) or "", read="sqlite")
            named = {each.name.lower(): each for each in view.find_all(exp.Table)}
            behind = [each for name, each in named.items() if name != table.name.lower()]
    else:
        sources = connection.scalars(sa.text(POSTGRES_SOURCES.format(views=f"({table.id})")))
        behind = [exp.to_table(name, dialect="postgres") for name in sources]
    match find(connection, *behind):
        case [source]:
            names = {column.name for column in key_of(connection, source)}
            key = [column for column in table.columns if column.name in names]
            return key if len(key) == len(names) else []
    return []


def describe() -> str:
    """Describe the schema, for a system prompt."""
    try:
        with database.transaction() as connection:
            names = _names(connection)
            shown = find(connection, *map(_quoted_table, names[:MOST_TABLES]))
            lines = [f"The database is {connection.dialect.name}. Its tables:"]
    except ToolException as error:
        return f"The database cannot be read at present. {error}"
    for table in shown:
        key = ", ".join(column.name for column in table.key) or "none"
        sort = "a view" if table.is_view else f"primary key: {key}"
        lines.append(f"- {table.name}({', '.join(map(str, table.columns))}); {sort}")
    if len(names) > len(shown):
        lines.append(f"- and {len(names) - len(shown)} more tables")
    return "\n".join(lines)


@dynamic_prompt
async def tell_schema(request: ModelRequest[Any]) -> str:
    """Middleware that adds the schema, as it is now, to the system prompt."""
    return f"{request.system_prompt}\n\n{await asyncio.to_thread(describe)}"


def as_stored(connection: sa.Connection, table: Table, values: dict[str, str]) -> dict[str, str]:
    """An UPDATE's values by each column's real name, rounded as Postgres would store them."""
    spelled = {each.name.lower(): each for each in table.columns}
    spelled |= {each.name: each for each in table.columns}
    stored = {}
    for given, value in values.items():
        if not (column := spelled.get(given) or spelled.get(given.lower())):
            raise ToolException(f"there is no column {given} in {table.name}.")
        cast = f"({value})" if _is_sqlite(connection) else f"CAST(({value}) AS {column.type})"
        stored[column.name] = cast
    return stored


def named(connection: sa.Connection, table: str) -> str:
    """The table's name as the database spells it."""
    names = _names(connection)
    alike = [name for name in names if name.lower() == table.strip().lower()]
    if table in names or len(alike) == 1:
        return table if table in names else alike[0]
    raise ToolException(f"There is no table {table!r}. The tables are: {', '.join(names[:50])}.")


def row(
    connection: sa.Connection, table: str, record_id: str | int
) -> tuple[sa.TableClause, sa.ColumnElement[bool]]:
    """The table, and the condition that picks one of its rows by its own primary key."""
    name = named(connection, table)
    key = [column for found in find(connection, _quoted_table(name)) for column in found.key]
    if len(key) != 1:
        has = f"a primary key of {len(key)} columns" if key else "no primary key"
        raise ToolException(f"{name} has {has}, so one record_id cannot name a row in it.")
    spellings: list[str | int] = [text := str(record_id)]
    # SQLite converts nothing for a column with no type, where 7 and '7' are different keys.
    if _is_sqlite(connection) and re.fullmatch(r"0|-?[1-9][0-9]{0,18}", text):
        spellings += [int(text)] * (abs(int(text)) < 2**63)
    # Untyped, so that the database reads the id as whatever type the key has.
    values = [sa.type_coerce(each, sa.types.NullType()) for each in spellings]
    return sa.table(name), sa.column(key[0].name).in_(values)
