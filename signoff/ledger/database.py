"""Opening the ledger, and its transactions. They block, so they run on threads of their own."""

import asyncio
import contextlib
import functools
import logging
import threading
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError

from signoff.errors import SignoffError, Unsaved
from signoff.ledger import schema
from signoff.ledger.head import Head, HeadFile
from signoff.translatable import words

P = ParamSpec("P")
T = TypeVar("T")

_CONNECT_SECONDS, _LOCK_SECONDS = 3, 30
_HEAD_START_SECONDS = 0.001  # for the caller's reply, which would share the interpreter
_MIGRATION_LOCK = int.from_bytes(b"ledger")
_HEAD, _LOCKED_HEAD = schema.head.select(), schema.head.select().with_for_update()
_migrating = threading.Lock()  # Alembic keeps its context in a global
log = logging.getLogger("signoff.ledger")


@dataclass
class Transaction:
    """A read or write transaction. Writers take turns by locking the head row."""

    connection: sa.Connection
    head: Head
    on_commit: list[Callable[[], object]] = field(default_factory=list)
    """Callbacks that run once the transaction is committed, and never after a rollback."""

    @property
    def is_sqlite(self) -> bool:
        return self.connection.dialect.name == "sqlite"

    def run(self, statement: sa.Executable, rows: Any = None) -> sa.CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, rows)

    def put(self, table: sa.Table, **row: Any) -> None:
        """Insert a row, or set these columns of the one that has its key."""
        self.run(_upsert(table, tuple(row), self.is_sqlite), row)

    def find(self, table: sa.Table, **values: Any) -> Any:
        """Return the first row that has these values, or None."""
        return self.run(_filtered(sa.select, table, tuple(values)), values).first()

    def find_all(self, table: sa.Table, **values: Any) -> Sequence[Any]:
        return self.run(_filtered(sa.select, table, tuple(values)), values).all()

    def find_among(self, table: sa.Table, thread_ids: Collection[str] | None) -> Sequence[Any]:
        """Return the rows of those threads, or of all for None."""
        if thread_ids is None:
            return self.find_all(table)
        if len(thread_ids) == 1:
            return self.find_all(table, thread_id=next(iter(thread_ids)))
        return self.run(table.select().where(table.c.thread_id.in_(thread_ids))).all()

    def delete(self, table: sa.TableClause, **values: Any) -> int:
        """Delete the rows that have these values, and return how many there were."""
        return self.run(_filtered(sa.delete, table, tuple(values)), values).rowcount


# Building a statement takes several times as long as running it.
@functools.cache
def _upsert(table: sa.Table, columns: tuple[str, ...], is_sqlite: bool) -> sa.Executable:
    insert = (sqlite.insert if is_sqlite else postgresql.insert)(table)
    given = {column: insert.excluded[column] for column in columns}
    return insert.on_conflict_do_update(index_elements=table.primary_key, set_=given)


@functools.cache
def _filtered(verb: Callable[..., Any], table: sa.TableClause, columns: tuple[str, ...]) -> Any:
    return verb(table).filter_by(**{column: sa.bindparam(column) for column in columns})


class Ledger:
    """The database. `read` and `write` run a function in a transaction, off the event loop."""

    def __init__(self, where: Path | str, head_file: HeadFile | None = None) -> None:
        """`where` is a SQLite file, or the address of a Postgres."""
        self.head = Head()
        """The ledger's head, as this process last saw it."""
        self.head_file = head_file
        self.last_write_failed = False
        self._where = where
        self._writer = ThreadPoolExecutor(1, "signoff-ledger")
        self._readers = ThreadPoolExecutor(2, "signoff-ledger-reader")
        self._moved = asyncio.Event()
        self._shared: dict[Hashable, asyncio.Task[Any]] = {}
        self._background_writes: set[asyncio.Task[None]] = set()

    async def open(self) -> Self:
        await asyncio.wrap_future(self._writer.submit(self._migrate))
        await self.look()
        return self

    async def close(self) -> None:
        await self._wait_for_background_writes()
        await asyncio.wrap_future(self._writer.submit(self._engine.dispose))
        for threads in (self._writer, self._readers):
            threads.shutdown(wait=False)

    async def read(
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `work` in a read transaction, which sees the ledger as it is at one moment."""

        def reading() -> tuple[T, Head]:
            with self._begin(writing=False) as connection:
                head = Head(*connection.execute(_HEAD).one())
                return work(Transaction(connection, head), *args, **kwargs), head

        await self._wait_for_background_writes()
        return self._update_head(*await asyncio.wrap_future(self._readers.submit(reading)))

    async def read_shared(self, work: Callable[..., T], *args: Hashable) -> T:
        """Like `read`, but callers who ask the same at the same moment get one reading."""
        if not (reading := self._shared.get(key := (work, args, self.head))):
            reading = self._shared[key] = asyncio.create_task(self.read(work, *args))
            reading.add_done_callback(lambda _: self._shared.pop(key))
        return cast(T, await asyncio.shield(reading))

    async def write(
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `work` in a write transaction: all that it does is kept, or none of it."""
        await self._wait_for_background_writes()
        return await self._write(lambda tx: work(tx, *args, **kwargs))

    def write_behind(self, work: Callable[[Transaction], object]) -> None:
        """Write without waiting, for what can be recovered if the write fails.

        Whatever this process reads or writes from now on comes after it.
        """

        async def write() -> None:
            await asyncio.sleep(_HEAD_START_SECONDS)
            with contextlib.suppress(SignoffError):
                await self._write(work)

        self._background_writes.add(task := asyncio.create_task(write()))
        task.add_done_callback(self._background_writes.discard)

    async def _wait_for_background_writes(self) -> None:
        if self._background_writes:
            await asyncio.wait(self._background_writes)

    async def _write(self, work: Callable[[Transaction], T]) -> T:
        def writing() -> tuple[T, Head]:
            with self._begin(writing=True) as connection:
                before = Head(*connection.execute(_LOCKED_HEAD).one())
                result = work(tx := Transaction(connection, before))
                if tx.head != before:
                    tx.run(schema.head.update(), vars(tx.head))
            if self.head_file and tx.head.seq != before.seq:
                with self._translate_errors():
                    self.head_file.write(tx.head)
            for callback in tx.on_commit:
                callback()
            return result, tx.head

        try:
            done = await asyncio.shield(asyncio.wrap_future(self._writer.submit(writing)))
        except Unsaved:
            self.last_write_failed = True
            raise
        self.last_write_failed = False
        return self._update_head(*done)

    async def drop_old_pages(self) -> None:
        """Truncate SQLite's log after an erasure: it keeps a page's earlier versions until then."""

        def checkpoint() -> None:
            with self._translate_errors(), self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

        if isinstance(self._where, Path):
            await asyncio.wrap_future(self._writer.submit(checkpoint))

    async def look(self) -> None:
        """Refresh `head`, to learn of what other processes have written."""
        await self.read(lambda _: None)

    async def moved_from(self, head: Head, seconds: float) -> None:
        """Wait until the head differs from `head`, for at most `seconds`."""
        if self.head == head:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._moved.wait()

    def _update_head(self, result: T, head: Head) -> T:
        if head.seq > self.head.seq or head.change > self.head.change:
            self.head = head
            self._moved.set()
            self._moved = asyncio.Event()
        return result

    @contextlib.contextmanager
    def _begin(self, *, writing: bool) -> Iterator[sa.Connection]:
        with self._translate_errors(), self._engine.connect() as connection:
            if isinstance(self._where, Path):
                connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
            elif not writing:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection
            connection.commit()

    @contextlib.contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, OSError) as error:
            # SQLAlchemy's own message would quote the values.
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            log.error("The ledger cannot be used: %s", cause)
            where = self._where if isinstance(self._where, Path) else "Postgres"
            raise Unsaved(
                words(
                    "The ledger ({where}) cannot be used: it is stopped, full or damaged. Nothing "
                    "ran. Try again later.",
                    where=where,
                )
            ) from None

    def _migrate(self) -> None:
        self._engine = _engine(self._where)
        if isinstance(self._where, Path):
            with self._translate_errors():
                self._where.parent.mkdir(0o700, parents=True, exist_ok=True)
                self._where.touch(0o600)  # SQLite would let everyone read a new file
                with FileLock(f"{self._where}.lock"), self._engine.connect() as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # which waits for nobody
        with self._begin(writing=True) as connection:
            if not isinstance(self._where, Path):
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            if (found := _format_of(connection)) != schema.FORMAT:
                _upgrade(connection, found)


def _engine(where: Path | str) -> sa.Engine:
    if isinstance(where, Path):
        options = {"timeout": _LOCK_SECONDS, "isolation_level": None}
        engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(where)), connect_args=options
        )
        # Or what has been erased would stay in the file's free pages.
        sa.event.listen(engine, "connect", lambda db, _: db.execute("PRAGMA secure_delete=ON"))
        return engine

    def connect() -> Any:
        import psycopg

        try:  # a prepared search would be planned without regard to its words
            return psycopg.connect(where, connect_timeout=_CONNECT_SECONDS, prepare_threshold=None)
        except psycopg.ProgrammingError:  # its message would quote the password
            raise OSError("check its options, and percent-encode the password") from None

    return sa.create_engine(
        "postgresql+psycopg://", creator=connect, pool_pre_ping=True, use_native_hstore=False
    )


def _format_of(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(schema.VERSION_TABLE):
        return None
    version = sa.table(schema.VERSION_TABLE, sa.column("version_num"))
    return connection.scalar(version.select())


def _upgrade(connection: sa.Connection, found: str | None) -> None:
    from alembic import command, config  # slow, and seldom needed

    if found and int(found) > int(schema.FORMAT):
        raise newer_format("The ledger", found)
    settings = config.Config(attributes={"connection": connection})
    folder = str(Path(__file__).with_name("migrations"))
    settings.set_main_option("script_location", folder.replace("%", "%%"))
    with _migrating:
        command.upgrade(settings, "head")


def newer_format(what: str, found: object) -> SignoffError:
    return SignoffError(
        f"{what} is in format {found}, which only a newer Signoff can read. Upgrade Signoff."
    )
