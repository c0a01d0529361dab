"""The DBA's tools."""

import contextlib
import json
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import takewhile, zip_longest
from typing import Any

import psycopg
import sqlalchemy as sa
from langchain.tools import ToolException, ToolRuntime, tool
from sqlglot import exp

from graphs.tools import database, rows, tables
from graphs.tools.derived import derive
from graphs.tools.statements import Statement, split
from graphs.tools.survey import Survey
from signoff.middleware import shown


@tool
def execute_sql(query: str, runtime: ToolRuntime[Any, Any]) -> str:
    """Run SQL in one transaction, without BEGIN or COMMIT. A DBA reviews it first."""
    preview = shown(runtime)
    return execute(query, preview.parts, preview.fingerprints) if preview else execute(query, ())


def execute(query: str, caps: Sequence[int | None], fingerprints: Sequence[str] = ()) -> str:
    """Run SQL, and roll it back if a statement touches more or other rows than were previewed.

    `caps` and `fingerprints` hold the previewed count and the rows' identity for each statement.
    """
    statements = split(query, database.url().get_backend_name())
    # A SELECT may write only if the reviewer was told that it might, by getting no count.
    uncounted = {number for number, cap in enumerate(caps) if cap is None}
    reads = [each.kind == "SELECT" and n not in uncounted for n, each in enumerate(statements)]
    if all(reads):
        with database.transaction() as connection:
            return "\n\n".join(_read(connection, each) for each in statements)
    alone = ", one statement at a time" * (len(statements) > 1)
    try:
        with database.transaction(writable=True) as connection:
            if connection.dialect.name != "sqlite" and any(cap is not None for cap in caps):
                _pin_snapshot(connection, statements)
            reports = []
            for statement, read, most, keys in zip_longest(statements, reads, caps, fingerprints):
                if read:
                    reports.append(_read(connection, statement))
                    continue
                try:
                    reports.append(_write(connection, statement, most, keys or ""))
                except _PreviewMismatch as error:
                    again = f"Call execute_sql again{alone}, for a fresh review."
                    raise ToolException(f"The {statement.kind} {error}. {again}") from None
            database.commit(connection)
    except database.Unconfirmed:
        raise
    except ToolException as error:
        raise ToolException(f"Rolled back, so nothing changed. {error}") from None
    return "\n".join(reports)


class _PreviewMismatch(Exception):
    """A statement went beyond its preview."""


def _pin_snapshot(connection: sa.Connection, statements: list[Statement]) -> None:
    """Have Postgres change the very rows that are checked, as SQLite's lock does."""
    connection.exec_driver_sql(database.ONE_SNAPSHOT)
    for setting in takewhile(lambda each: each.word == "SET", statements):
        database.run_one(connection, setting.text)  # such as a timeout for the locks
    # These also remove rows that are newer than the snapshot, so they lock before it is taken.
    for statement in statements:
        if statement.word in ("DROP", "TRUNCATE"):
            # There may be no table, as with DROP INDEX or IF EXISTS.
            with contextlib.suppress(ToolException, psycopg.ProgrammingError):
                names = ", ".join(each.source for each in derive(statement))
                with connection.begin_nested():
                    database.run_one(connection, f"LOCK TABLE {names}")


def _read(connection: sa.Connection, statement: Statement) -> str:
    with connection.begin_nested() as savepoint:
        found = database.select(connection, statement.text, rows.MOST_ROWS + 1)
        savepoint.rollback()
    return rows.as_text(*found)


def _write(
    connection: sa.Connection, statement: Statement, most: int | None, fingerprint: str
) -> str:
    # The database's own count leaves out what DROP, TRUNCATE, a rule or a trigger does instead.
    matched, previewed = (
        (None, True) if most is None else _check_against_preview(connection, statement, fingerprint)
    )
    cursor = database.run_one(connection, statement.text)
    returned = ""
    if cursor.description:
        columns = [column[0] for column in cursor.description]
        returned = "\n" + rows.as_text(columns, cursor.fetchmany(rows.MOST_ROWS + 1))
    count = cursor.rowcount
    cursor.close()
    if connection.dialect.name == "sqlite" and (targets := _target(connection, statement)):
        # Python's own count misses a statement that begins with WITH. A view has none.
        changes = connection.exec_driver_sql("SELECT changes()").scalar_one()
        count = -1 if targets[0].is_view else changes
    touched = max(count, matched or 0)
    if most is not None and touched > most:
        raise _PreviewMismatch(f"touched {touched:,} rows, and the reviewer was shown {most:,}")
    if not previewed or (matched is not None and count > matched):
        raise _PreviewMismatch("no longer finds the same rows as the reviewer was shown")
    count = matched if count < 0 and matched is not None else count
    said = f": {count:,} row{'s' * (count != 1)}" if count >= 0 else ""
    return f"{statement.kind} done{said}.{returned}"


def _target(connection: sa.Connection, statement: Statement) -> list[tables.Table]:
    """Look up the table that an INSERT, an UPDATE or a DELETE names."""
    tree = statement.tree
    named = isinstance(tree, exp.Insert | exp.Update | exp.Delete) and tree.this.find(exp.Table)
    return tables.find(connection, named) if named else []


def _check_against_preview(
    connection: sa.Connection, statement: Statement, fingerprint: str
) -> tuple[int | None, bool]:
    """Count the rows that the statement is about to touch, and tell if all were previewed."""
    if isinstance(statement.tree, exp.Insert) and isinstance(statement.tree.expression, exp.Values):
        return None, True
    queries = derive(statement)
    shown = [json.loads(line) for line in fingerprint.splitlines()] or [{}] * len(queries)
    checks = [Survey(connection, q).check(each) for q, each in zip(queries, shown, strict=True)]
    return sum(count for count, _ in checks), all(same for _, same in checks)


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
