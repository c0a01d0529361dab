"""The trail's first page at 100,000 entries, against that at 1,000."""

import asyncio
import contextlib
import statistics
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import table
from benchmarks.listing import milliseconds
from signoff import Desk
from signoff.ledger import trail
from signoff.ledger.database import Ledger
from signoff.reviews.events import DecidedAction, Event
from tests.support import team
from tests.support.team import token

ROUNDS, PAGE = 41, 25
SIZES = (1000, 100_000)


async def fill(file: Path, size: int) -> None:
    mail = {"to": "lisi@example.com", "subject": "会议邀请", "body": "x" * 300}
    actions = (DecidedAction("send_email", "approve", mail, mail),)
    entries = (
        Event("decision", "applied", f"user{n % 10}", False, str(uuid.uuid4()), actions=actions)
        for n in range(size)
    )
    async with contextlib.AsyncExitStack() as opened:
        opened.push_async_callback((ledger := await Ledger(file).open()).close)
        await ledger.write(lambda tx: [trail.add(tx, entry) for entry in entries])


@contextlib.contextmanager
def trail_of(size: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(fill(file := Path(name, "ledger.db"), size))
        with team.server(Path(name), SIGNOFF_LEDGER_URL=f"sqlite:///{file}") as server:
            yield server.url


async def page(desk: Desk, **wanted: Any) -> None:
    assert len([event async for event in desk.trail(limit=PAGE, **wanted)]) == PAGE


async def compare(urls: list[str]) -> None:
    async with (
        Desk(urls[0], token=token("admin")) as few,
        Desk(urls[1], token=token("admin")) as many,
    ):
        for name, wanted in {
            "The first page": {},
            "One person's first page": {"by": "user3"},
        }.items():
            rounds = [
                [await milliseconds(page(desk, **wanted)) for desk in (few, many)]
                for _ in range(ROUNDS)
            ]
            small, large = map(statistics.median, zip(*rounds, strict=True))
            what = f"{name} of {SIZES[1]:,} entries, median of {ROUNDS}"
            table.ratio(what, f"Of {SIZES[0]:,}", small, large, 2)


if __name__ == "__main__":
    with contextlib.ExitStack() as servers:
        asyncio.run(compare([servers.enter_context(trail_of(size)) for size in SIZES]))
