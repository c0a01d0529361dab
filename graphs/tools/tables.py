"""The database's tables, as the model and the tools need to know them."""

import sqlalchemy as sa
from langchain.tools import ToolException

from graphs.tools import database

MOST_TABLES = 200


def describe() -> str:
    """The schema, for a system prompt."""
    try:
        with database.transaction() as connection:
            inspector = sa.inspect(connection)
            names = inspector.get_table_names()
            shown = names[:MOST_TABLES]
            columns = inspector.get_multi_columns(filter_names=shown)
            keys = inspector.get_multi_pk_constraint(filter_names=shown)
            lines = [f"The database is {connection.dialect.name}. Its tables:"]
    except ToolException as error:
        return f"The database cannot be read at present. {error}"
    for table, described in columns.items():
        listed = ", ".join(f"{column['name']} {column['type']}" for column in described)
        key = ", ".join(keys[table]["constrained_columns"]) or "none"
        lines.append(f"- {table[1]}({listed}); primary key: {key}")
    if len(names) > len(shown):
        lines.append(f"- and {len(names) - len(shown)} more tables")
    return "\n".join(lines)


def named(connection: sa.Connection, table: str) -> str:
    """The table's name as the database spells it."""
    names = sa.inspect(connection).get_table_names()
    alike = [name for name in names if name.lower() == table.strip().lower()]
    if table in names or len(alike) == 1:
        return table if table in names else alike[0]
    raise ToolException(f"There is no table {table!r}. The tables are: {', '.join(names[:50])}.")


def row(
    connection: sa.Connection, table: str, record_id: str | int
) -> tuple[sa.TableClause, sa.ColumnElement[bool]]:
    """The table, and the condition that picks one of its rows by its own primary key."""
    name = named(connection, table)
    key = sa.inspect(connection).get_pk_constraint(name)["constrained_columns"]
    if len(key) != 1:
        has = f"a primary key of {len(key)} columns" if key else "no primary key"
        raise ToolException(f"{name} has {has}, so one record_id cannot name a row in it.")
    # Untyped, so that the database reads the id as whatever type the key has.
    value = sa.type_coerce(str(record_id), sa.types.NullType())
    return sa.table(name), sa.column(key[0]) == value
