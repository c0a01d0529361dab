"""Connections to the database that the agents work on: SQLite or Postgres."""

import contextlib
import functools
import re
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psycopg
import sqlalchemy as sa
import xxhash
from langchain.tools import ToolException
from psycopg.types.string import TextLoader

from graphs.settings import GraphSettings
from graphs.tools import sample

READ_SECONDS = 5
WRITE_SECONDS = 60
LARGEST_SQLITE_VALUE = 2_000_000
ONE_SNAPSHOT = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"

ERRORS = (sa.exc.DBAPIError, sqlite3.Error, psycopg.Error)

_SQLITE_READS = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
# SQLite asks for these when it opens `json_each` or a full-text table. Neither can write.
_SQLITE_OPENINGS = {
    (sqlite3.SQLITE_UPDATE, "sqlite_master"),
    (sqlite3.SQLITE_PRAGMA, "data_version"),
}
# Postgres marks these as volatile only because their answers vary.
_HARMLESS_VOLATILE = re.compile(
    r"random(_normal)?|gen_random_uuid|uuidv[47]|clock_timestamp|timeofday|pg_sleep|currval|lastval"
    r"|pg_(relation|total_relation|table|indexes|database|tablespace)_size"
    r"|pg_partition_(tree|ancestors)|pg_blocking_pids|pg_is_in_recovery"
    r"|pg_current_wal(_insert|_flush)?_lsn|pg_last_(wal_(receive|replay)_lsn|xact_replay_timestamp)"
)
# Languages 12 and 13 are `internal` and `c`. What users make has an oid from 16384 up.
_OPAQUE_FUNCTIONS = """
    SELECT lower(proname), provolatile = 'v', oid < 16384 OR prolang = 13 FROM pg_catalog.pg_proc
    WHERE (provolatile = 'v' OR oid >= 16384 AND prolang > 13 OR proname LIKE '%to_xml%')
    AND prorettype <> 'trigger'::regtype AND NOT 'internal'::regtype = ANY(proargtypes)"""
# Python's types cannot hold all their values, such as 'infinity', a date BC or 24:00.
_READ_AS_TEXT = ("date", "time", "timetz", "timestamp", "timestamptz", "interval", "json", "jsonb")


def url() -> sa.URL:
    """Return the configured database's URL or, on a local server with none, the sample's."""
    settings = GraphSettings()
    if settings.database_url is None:
        if not settings.local:
            raise ToolException("No database is configured. Set SIGNOFF_DATABASE_URL.")
        path = settings.home / "sample.db"
        sample.ensure(path)
        return sa.URL.create("sqlite", database=str(path))
    with contextlib.suppress(sa.exc.ArgumentError, ValueError):
        given = sa.make_url(settings.database_url.get_secret_value())
        backend = given.get_backend_name().lower()
        if backend == "sqlite" and given.database:
            return given.set(drivername="sqlite")
        # An "@" in the host is the rest of a password, which errors would then quote.
        if backend in ("postgres", "postgresql") and "@" not in (given.host or ""):
            return given.set(drivername="postgresql+psycopg")
    raise ToolException(
        "SIGNOFF_DATABASE_URL must look like sqlite:///file.db or "
        "postgresql://user:password@host/name, with @ in the password written as %40."
    )


def create_sample() -> None:
    """On a local server with no database of its own, have the sample ready from the start."""
    with contextlib.suppress(ToolException):
        url()


@functools.cache
def _engine(address: sa.URL, writable: bool) -> sa.Engine:
    # No pool: nothing that one statement did to its session can reach the next.
    if address.drivername != "sqlite":
        # Blocking connections, used from threads: psycopg's async ones refuse Windows' event loop.
        options = {"connect_timeout": 5, "client_encoding": "utf8"}
        return sa.create_engine(address, poolclass=sa.NullPool, connect_args=options)
    # Never `rwc`, which would answer a mistyped path with a new, empty database.
    file = f"{Path(str(address.database)).resolve().as_uri()}?mode={'rw' if writable else 'ro'}"
    return sa.create_engine(
        "sqlite://",
        poolclass=sa.NullPool,
        creator=lambda: sqlite3.connect(file, uri=True, isolation_level=None),
    )


def _sqlite(connection: sa.Connection) -> sqlite3.Connection | None:
    driver = connection.connection.driver_connection
    return driver if isinstance(driver, sqlite3.Connection) else None


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def run_one(connection: sa.Connection, sql: str) -> Any:
    """Run one statement and return the driver's cursor. Text that holds a second is refused."""
    driver: Any = connection.connection.driver_connection
    # Postgres takes any number of statements in one message, unless it must prepare them.
    return driver.execute(sql) if _sqlite(connection) else driver.execute(sql, prepare=True)


@contextlib.contextmanager
def transaction(*, writable: bool = False, seconds: float = 0) -> Iterator[sa.Connection]:
    """Open a transaction with a time limit. It is rolled back unless the caller commits."""
    seconds = seconds or (WRITE_SECONDS if writable else READ_SECONDS)
    deadline = time.monotonic() + seconds
    try:
        with _engine(url(), writable).connect() as connection:
            connection.info["writable"] = writable
            if sqlite := _sqlite(connection):
                sqlite.text_factory = lambda data: data.decode(errors="backslashreplace")
                sqlite.create_function("signoff_hash", 1, xxhash.xxh32_intdigest)
                sqlite.set_progress_handler(lambda: time.monotonic() > deadline, 20_000)
                sqlite.execute("PRAGMA foreign_keys = ON")
                connection.exec_driver_sql("BEGIN IMMEDIATE" if writable else "BEGIN")
            else:
                postgres: Any = connection.connection.driver_connection
                for name in _READ_AS_TEXT:
                    postgres.adapters.register_loader(name, TextLoader)
                if not writable:
                    connection.exec_driver_sql(f"{ONE_SNAPSHOT}, READ ONLY")
                connection.exec_driver_sql(f"SET LOCAL statement_timeout = {seconds * 1000:.0f}")
            yield connection
    except ERRORS as error:
        cause = _cause(error)
        if timed_out(error):
            raise ToolException(f"The database was stopped at the limit of {seconds} s.") from None
        if cause in ("not authorized", "authorization denied"):
            cause = "only a SELECT is allowed here"
        raise ToolException(f"The database says: {cause}") from None


def _cause(error: Exception) -> str:
    return str(getattr(error, "orig", error)).strip().partition("\n")[0]


def timed_out(error: Exception) -> bool:
    return _cause(error) == "interrupted" or "statement timeout" in _cause(error)


class Unconfirmed(ToolException):
    """A commit got no reply, so it may or may not have taken effect."""


def commit(connection: sa.Connection) -> None:
    try:
        connection.commit()
    except sa.exc.DBAPIError as error:
        if error.connection_invalidated:
            raise Unconfirmed(
                "The connection broke during the commit, so the change may or may not have been "
                "made. Look at the data before trying again."
            ) from None
        raise


def _authorize(action: int, subject: str | None, *_: object) -> int:
    reads = action in _SQLITE_READS or (action, subject) in _SQLITE_OPENINGS
    return sqlite3.SQLITE_OK if reads else sqlite3.SQLITE_DENY


@contextlib.contextmanager
def _only_reading(connection: sa.Connection, sql: str) -> Iterator[None]:
    """Have the database refuse writes within the block. No parser can tell a read from a write."""
    if sqlite := _sqlite(connection):
        # A read-only file is not enough: ATTACH and VACUUM INTO would create others.
        sqlite.set_authorizer(_authorize)
        longest = sqlite.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LARGEST_SQLITE_VALUE)
    else:
        _refuse_volatile(connection, sql)
    try:
        yield
    finally:
        if sqlite:
            sqlite.set_authorizer(None)
            sqlite.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, longest)


def select(connection: sa.Connection, sql: str, most: int) -> tuple[list[str], list[Any]]:
    """Run a query that nobody approved, and return its columns and first rows. It cannot write."""
    # On Postgres this is a cursor, which takes one query and nothing else: no COPY, no COMMIT.
    options = {"stream_results": True, "max_row_buffer": most, "no_parameters": True}
    with (
        _only_reading(connection, sql),
        connection.exec_driver_sql(sql, execution_options=options) as result,
    ):
        if not result.returns_rows:
            raise ToolException("There is no query in that SQL.")
        return list(result.keys()), list(result.fetchmany(most))


def over(
    connection: sa.Connection, query: str, columns: str, most: int
) -> tuple[list[str], list[Any]]:
    """Run `SELECT columns FROM (query)` read-only, and return the columns and first rows.

    It uses no server-side cursor, for which Postgres would use only one core.
    """
    with _only_reading(connection, query):
        cursor = run_one(connection, f"SELECT {columns} FROM ({query}) AS derived LIMIT {most}")
        return [column[0] for column in cursor.description], cursor.fetchall()


def _refuse_volatile(connection: sa.Connection, sql: str) -> None:
    """Raise if the SQL calls a volatile function.

    A read-only transaction still lets a function write a file or end another session.
    """
    for name in sorted(volatile_functions(connection, sql)):
        raise ToolException(f"The function {name} can change things, so it is not allowed here.")


def volatile_functions(connection: sa.Connection, sql: str) -> set[str]:
    """The functions in the SQL that may have an effect, which Postgres marks as volatile."""
    return {name for name, volatile in opaque_functions(connection, sql) if volatile}


def opaque_functions(connection: sa.Connection, sql: str) -> list[tuple[str, bool]]:
    """The functions in the SQL that may use tables unseen, and whether each is volatile.

    Their names are sought in the raw text, so that no trick of quoting or comments can hide one.
    """
    if _sqlite(connection):
        return []
    text = sql.lower()
    if 'u&"' in text:
        raise ToolException('Unicode-escaped names (U&"…") are not allowed here.')
    if connection.info["writable"] or "functions" not in connection.info:
        connection.info["functions"] = run_one(connection, _OPAQUE_FUNCTIONS).fetchall()
    return [
        (name, volatile)
        for name, volatile, built_in in connection.info["functions"]
        if name in text
        and re.search(rf"(?<![a-z_]){re.escape(name)}(?![a-z0-9_])", text)
        and not (built_in and _HARMLESS_VOLATILE.fullmatch(name))
    ]
