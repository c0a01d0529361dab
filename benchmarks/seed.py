"""The server that `signoff up` runs, with a long queue. Each size is seeded once, and saved."""

import asyncio
import contextlib
import json
import re
import shutil
import sqlite3
import sys
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil
from langgraph_sdk import get_client

from signoff.cli.deployment import DURABLE
from tests.support import foreign, stack
from tests.support.receiver import Receiver, receiver
from tests.support.team import Team, token

SNAPSHOTS = stack.ROOT / ".benchmarks"
PADDING = "x" * 20_000
_REAL, _AT_ONCE = 500, 40
_UUID = "[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"


@dataclass
class Guarded(Team):
    process: Any = None
    hook: Receiver = field(default_factory=Receiver)


def _unguarded(folder: Path) -> contextlib.AbstractContextManager[foreign.Foreign]:
    config = DURABLE | {"http": {"app": f"{Path(__file__).with_name('ungated.py')}:app"}}
    return foreign.server(folder, jobs=_AT_ONCE, env={"SIGNOFF_THEIRS": "{}"}, **config)


async def _grow(url: str) -> None:
    """One thread in ten waits at a breakpoint, which the listing alone does not describe."""
    async with get_client(url=url, api_key=None) as client:
        numbers = iter(range(_REAL))

        async def work() -> None:
            for n in numbers:
                script = json.dumps([[["act", {"n": n}]]])
                task = {"messages": [{"role": "system", "content": PADDING}, ["user", script]]}
                thread = (await client.threads.create())["thread_id"]
                graph = "batched" if n % 10 else "static"
                await client.runs.wait(thread, graph, input=task, durability="exit")

        await asyncio.gather(*(work() for _ in range(_AT_ONCE)))


def _multiply(file: Path, times: int) -> None:
    """Copy every thread and run under new ids. Making them all slows down as the server fills."""

    def renamed(value: Any) -> Any:
        if not isinstance(value, bytes | str):
            return value
        text = value.decode("latin-1") if isinstance(value, bytes) else value
        text = re.sub(_UUID, lambda found: new.get(found[0], found[0]), text)
        return text.encode("latin-1") if isinstance(value, bytes) else text

    with contextlib.closing(sqlite3.connect(file)) as database, database:
        names = ("signoff_registry", "checkpoints", "writes")
        tables = {name: database.execute(f"SELECT * FROM {name}").fetchall() for name in names}
        for _ in range(times - 1):
            ids = {uuid.UUID(row[1]): uuid.uuid4() for row in tables["signoff_registry"]}
            new = {str(a): str(b) for a, b in ids.items()} | {a.hex: b.hex for a, b in ids.items()}
            for name, rows in tables.items():
                insert = f"INSERT INTO {name} VALUES ({','.join('?' * len(rows[0]))})"
                database.executemany(insert, ([*map(renamed, row)] for row in rows))


def snapshot_of(size: int) -> Path:
    """A `.signoff` folder with that many threads of 20 KB, and a ledger that has met them."""
    if not (snapshot := SNAPSHOTS / str(size)).exists():
        print(f"Seeding {size:,} threads, once.", file=sys.stderr)
        with tempfile.TemporaryDirectory() as name:
            (data := Path(name, ".signoff")).mkdir()
            with _unguarded(Path(name)) as server:
                asyncio.run(_grow(server.url))
            _multiply(data / "state.db", size // _REAL)
            with stack.up(foreign.project(Path(name)), "--no-console") as running:
                _until_read(running.url)
            shutil.copytree(data, snapshot)
    return snapshot


def _until_read(url: str) -> None:
    with stack.http(
        url, headers={"authorization": f"Bearer {token('admin')}"}, timeout=600
    ) as client:
        client.get("/signoff/v1/reviews?limit=1").raise_for_status()


@contextlib.contextmanager
def _copy_of(size: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        shutil.copytree(snapshot_of(size), Path(name, ".signoff"))
        yield foreign.project(Path(name))


@contextlib.contextmanager
def unguarded(size: int) -> Iterator[foreign.Foreign]:
    with _copy_of(size) as folder, _unguarded(folder) as server:
        yield server


@contextlib.contextmanager
def guarded(size: int, rule: str = "", roles: Any = None) -> Iterator[Guarded]:
    """`signoff up`, once it has announced each review that the rule matches."""
    with _copy_of(size) as folder, receiver() as hook:
        server = Guarded(folder, "", hook=hook)
        server.configure(f'[[rule]]\nnotify = "{hook.address}"\n{rule}', roles or {})
        with stack.up(folder, "--no-console") as running:
            server.url, (server.process,) = (
                running.url,
                psutil.Process(running.process.pid).children(),
            )
            _until_read(server.url)
            stack.eventually(lambda: hook.messages, 600)
            yield server
