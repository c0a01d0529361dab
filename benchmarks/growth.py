"""What a bundled agent's thread takes in the state database, after 6 turns and after 60."""

import contextlib
import sqlite3
import tempfile
import time
from pathlib import Path

from benchmarks import table
from signoff import Approve, BlockingDesk
from tests.support import stack

FEW, MANY = 6, 60
_SIZES = {"checkpoints": "length(checkpoint) + length(metadata)", "writes": "length(value)"}


def megabytes(file: Path) -> float:
    with contextlib.closing(sqlite3.connect(file)) as database:
        queries = (f"SELECT total({size}) FROM {name}" for name, size in _SIZES.items())
        return sum(database.execute(query).fetchone()[0] for query in queries) / 1e6


def measure() -> None:
    sizes, times, thread_id = {}, {}, None
    with (
        tempfile.TemporaryDirectory() as name,
        stack.up(stack.project(Path(name)), "--no-console") as up,
        BlockingDesk(up.url) as desk,
    ):
        for turn in range(1, MANY + 1):
            task = desk.start("office", "Send Zhang San a meeting invitation", thread_id=thread_id)
            (review,) = desk.wait(task).reviews
            began, thread_id = time.perf_counter(), review.thread_id
            desk.decide(review, Approve())
            times[turn] = (time.perf_counter() - began) * 1000
            sizes[turn] = megabytes(Path(name, ".signoff", "state.db"))
        assert len(up.outbox) == MANY
        began = time.perf_counter()
        assert len(desk.history(thread_id)) == 100
        history = (time.perf_counter() - began) * 1000
    what, linear = f"A thread of {MANY} turns, on disk", MANY / FEW
    table.ratio(what, f"Of {FEW}", sizes[FEW], sizes[MANY], linear, "MB")
    last = (table.amount(min(times[n - 1], times[n])) for n in (FEW, MANY))
    table.row(
        f"A decision with its run, in turn {MANY}", f"In turn {FEW}: {next(last)}", next(last)
    )
    table.row("Its last 100 checkpoints", "", table.amount(history))


if __name__ == "__main__":
    measure()
