"""The crash run at full length: `python -m benchmarks.crash [KILLS [SEED]]`."""

import asyncio
import sys
import tempfile
from pathlib import Path

from benchmarks import table
from tests.support import programs, world
from tests.support.crash_run import crash_run


def measure(kills: int = 50, seed: int = 1) -> None:
    with world.postgres_server(programs.postgres()) as postgres:
        for name, url in (("SQLite", ""), ("Postgres", postgres.url)):
            with tempfile.TemporaryDirectory() as folder:
                tally = asyncio.run(crash_run(Path(folder), url, kills, seed))
            done = ", ".join(f"{count} {what}" for what, count in sorted(tally.items()))
            what = f"{name}: {kills} kills, seed {seed}"
            table.row(what, done, "Nothing lost, doubled or unapproved", "The same")


if __name__ == "__main__":
    measure(*map(int, sys.argv[1:]))
