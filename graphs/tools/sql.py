"""The DBA's tools."""

import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Any

import sqlalchemy as sa
from langchain.tools import ToolException, ToolRuntime, tool

from graphs.tools import database, rows, survey, tables
from graphs.tools.derived import derive
from graphs.tools.statements import Statement, split
from signoff.middleware import shown


@tool
def execute_sql(query: str, runtime: ToolRuntime[Any, Any]) -> str:
    """Run SQL in one transaction, without BEGIN or COMMIT. A DBA reviews it first."""
    preview = shown(runtime)
    return execute(query, preview.parts if preview else ())


def execute(query: str, caps: Sequence[int | None]) -> str:
    """`caps` has the number of rows that the reviewer was shown for each statement, if any was."""
    statements = split(query, database.url().get_backend_name())
    if all(statement.kind == "SELECT" for statement in statements):
        with database.transaction() as connection:
            found = [
                database.select(connection, each.text, rows.MOST_ROWS + 1) for each in statements
            ]
        return "\n\n".join(rows.as_text(*each) for each in found)
    try:
        with database.transaction(writable=True) as connection:
            reports = []
            for statement, most in zip_longest(statements, caps):
                touched, report = _run(connection, statement)
                reports.append(report)
                if most is not None and touched > most:
                    alone = ", one statement at a time" * (len(statements) > 1)
                    raise ToolException(
                        f"The {statement.kind} touched {touched:,} rows, and the reviewer was "
                        f"shown {most:,}. Call execute_sql again{alone}, for a fresh review."
                    )
            database.commit(connection)
    except database.Unconfirmed:
        raise
    except ToolException as error:
        raise ToolException(f"Rolled back, so nothing changed. {error}") from None
    return "\n".join(reports)


def _run(connection: sa.Connection, statement: Statement) -> tuple[int, str]:
    emptied = _emptied(connection, statement)
    if statement.kind == "SELECT":  # it was shown as a read, so it is held to that
        with connection.begin_nested() as savepoint:
            found = database.select(connection, statement.text, rows.MOST_ROWS + 1)
            savepoint.rollback()
        return 0, rows.as_text(*found)
    cursor = database.run_one(connection, statement.text)
    returned = ""
    if cursor.description:
        columns = [column[0] for column in cursor.description]
        returned = "\n" + rows.as_text(columns, cursor.fetchmany(rows.MOST_ROWS + 1))
    count = cursor.rowcount
    cursor.close()
    if connection.dialect.name == "sqlite" and statement.kind in ("INSERT", "UPDATE", "DELETE"):
        # Python's own count misses a statement that begins with WITH.
        count = connection.exec_driver_sql("SELECT changes()").scalar_one()
    count = count if emptied is None else emptied
    touched = f": {count:,} row{'s' * (count != 1)}" if count >= 0 else ""
    return max(count, 0), f"{statement.kind} done{touched}.{returned}"


def _emptied(connection: sa.Connection, statement: Statement) -> int | None:
    """DROP and TRUNCATE report no count, so their rows are counted first."""
    if statement.word not in ("DROP", "TRUNCATE"):
        return None
    try:
        with connection.begin_nested():
            emptied = derive(statement)
            if connection.dialect.name != "sqlite":  # SQLite's transaction has locked them already
                database.run_one(
                    connection, f"LOCK TABLE {', '.join(each.source for each in emptied)}"
                )
            return sum(survey.count(connection, each.rows()) for each in emptied)
    except (ToolException, *database.ERRORS):  # no table, as with DROP INDEX or IF EXISTS
        return None


@tool
def backup_table(table_name: str) -> str:
    """Copy a table's rows into a new table with a name of its own."""
    with database.transaction(writable=True) as connection:
        source = tables.named(connection, table_name)
        # Postgres cuts names at 63 bytes. A plain CREATE fails rather than replace a table.
        stem = source.encode()[:32].decode(errors="ignore")
        copy = f"{stem}_backup_{datetime.now(UTC):%Y%m%d_%H%M%S}_{uuid.uuid4().hex[:6]}"
        old, new = database.quoted(source), database.quoted(copy)
        database.run_one(connection, f"CREATE TABLE {new} AS SELECT * FROM {old}")
        (count,) = database.run_one(connection, f"SELECT count(*) FROM {new}").fetchone()
        database.commit(connection)
    return f"Copied the {count:,} rows of {source} into the new table {copy}."
