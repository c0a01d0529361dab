"""The state database: LangGraph's own saver and store, and our tables beside them.

All of it goes through one blocking connection, on one thread. So waiting for a turn is never taken
for an outage, and nothing depends on the kind of event loop, as psycopg's async calls do.
"""

import asyncio
import contextlib
import sqlite3
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import sqlalchemy as sa
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.store.base import BaseStore
from sqlalchemy.exc import DBAPIError

from signoff.durable import schema
from signoff.durable.serializer import ALLOW_PICKLE, Serializer
from signoff.errors import SignoffError

T = TypeVar("T")

_CONNECT_SECONDS = 3
_ADVISORY_LOCK = int.from_bytes(b"signoff")


class Outage(Exception):
    """The database is stopped, full or damaged."""


class Database:
    saver: BaseCheckpointSaver[Any]
    store: BaseStore
    """Call this and the saver only within `run`."""
    checkpoint_tables: list[sa.Table]

    table_names: ClassVar[tuple[str, ...]]
    isolation_level: ClassVar[str]

    def __init__(self, engine: sa.Engine, serde: Serializer, trouble: str) -> None:
        self._engine, self._serde, self._trouble = engine, serde, trouble
        self._thread = ThreadPoolExecutor(1, "signoff-state")

    async def run(self, work: Callable[[sa.Connection], T]) -> T:
        """Run `work` on the database's thread.

        Raises `Outage`, or `ValueError` for a value that the database cannot take.
        """

        def connected() -> T:
            try:
                with self._engine.connect() as connection:
                    return work(connection)
            except Exception as error:
                # SQLAlchemy's own message would quote the values.
                cause = error.orig if isinstance(error, DBAPIError) and error.orig else error
                raise self._translate_error(cause) from None

        return await asyncio.shield(asyncio.wrap_future(self._thread.submit(connected)))

    async def execute(self, *statements: sa.Executable) -> list[Any]:
        """Run the statements in one transaction, and return the rows of the last."""

        def work(connection: sa.Connection) -> list[Any]:
            with connection.execution_options(isolation_level=self.isolation_level).begin():
                *_, last = map(connection.execute, statements)
                return list(last) if last.returns_rows else []

        return await self.run(work)

    @contextlib.asynccontextmanager
    async def opened(self) -> AsyncIterator["Database"]:
        try:
            try:
                await self.run(self._set_up)
            except (Outage, ValueError) as error:
                raise SignoffError(f"{self._trouble}: {str(error).splitlines()[0]}") from None
            yield self
        finally:
            await asyncio.wrap_future(self._thread.submit(self._engine.dispose))
            self._thread.shutdown(wait=False)

    def _set_up(self, connection: sa.Connection) -> None:
        for part in (self.saver, self.store):
            part.setup()  # type: ignore[union-attr]
        theirs = sa.MetaData()
        theirs.reflect(connection, only=self.table_names)
        self.checkpoint_tables = list(theirs.tables.values())
        if not self._serde.pickle_fallback:
            self._refuse_pickles(connection)
        schema.create(connection)
        connection.commit()

    def _refuse_pickles(self, connection: sa.Connection) -> None:
        """Stop the start if any thread could not be read: its review would be missed."""
        pickled = (
            sa.select(table.c.thread_id).where(table.c.type == "pickle")
            for table in self.checkpoint_tables
        )
        if threads := connection.scalars(sa.union(*pickled)).all():
            raise SignoffError(
                f"Pickle was used to store {len(threads)} of the threads, such as {threads[0]}. "
                "Reading a pickle can run any code. If your graphs need it, and only Signoff can "
                f"write to the state database, {ALLOW_PICKLE}."
            )

    def _translate_error(self, error: BaseException) -> BaseException:
        raise NotImplementedError


class Sqlite(Database):
    table_names = ("checkpoints", "writes")
    isolation_level = "SERIALIZABLE"

    def __init__(self, path: Path, serde: Serializer) -> None:
        def connect() -> sqlite3.Connection:
            from langgraph.checkpoint.sqlite import SqliteSaver
            from langgraph.store.sqlite import SqliteStore

            # SQLite would let everyone read a new file. Its journals take the mode of this one.
            path.touch(0o600)
            connection = sqlite3.connect(path, timeout=30)
            self.saver, self.store = SqliteSaver(connection, serde=serde), SqliteStore(connection)
            return connection

        engine = sa.create_engine("sqlite://", creator=connect, poolclass=sa.QueuePool)
        trouble = f"{path} cannot be used, and may need to be restored from a backup"
        super().__init__(engine, serde, trouble)

    def _translate_error(self, error: BaseException) -> BaseException:
        if isinstance(error, sqlite3.DataError | sqlite3.IntegrityError | sqlite3.ProgrammingError):
            return _bad_value_error(error)
        return Outage(error) if isinstance(error, sqlite3.DatabaseError) else error


class Postgres(Database):
    table_names = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
    isolation_level = "READ COMMITTED"

    def __init__(self, url: str, serde: Serializer) -> None:
        engine = sa.create_engine(
            "postgresql+psycopg://",
            creator=lambda: self._connect(url),
            isolation_level="AUTOCOMMIT",  # which LangGraph's saver needs
            pool_pre_ping=True,
            use_native_hstore=False,
        )
        super().__init__(engine, serde, "The database of SIGNOFF_STATE_URL cannot be used")

    def _connect(self, url: str) -> Any:
        import psycopg
        from langgraph.checkpoint.postgres import PostgresSaver
        from langgraph.store.postgres import PostgresStore

        try:
            connection: Any = psycopg.connect(
                url, autocommit=True, connect_timeout=_CONNECT_SECONDS
            )
        except psycopg.ProgrammingError:  # its message would quote the password
            raise Outage(
                "check its options, and percent-encode any % @ / ? # in the password."
            ) from None
        # Postgres lets go of the lock when the connection ends, however the server has ended.
        if connection.execute("SELECT pg_try_advisory_lock(%s)", [_ADVISORY_LOCK]).fetchone()[0]:
            self.saver = PostgresSaver(connection, serde=self._serde)
            self.store = PostgresStore(connection)
            return connection
        connection.close()
        raise Outage("Another `signoff up` is using it. Stop that first.")

    def _translate_error(self, error: BaseException) -> BaseException:
        import psycopg

        if isinstance(error, psycopg.DataError) or str(getattr(error, "sqlstate", ""))[:2] == "54":
            return _bad_value_error(error)  # 54 is the class of "over a limit"
        return Outage(error) if isinstance(error, psycopg.Error) else error


def _bad_value_error(error: BaseException) -> ValueError:
    """Build the error for a value that the database rejects.

    It is no `Outage`, which would hold up everyone.
    """
    return ValueError(f"The state database cannot take this: {str(error).splitlines()[0]}")
