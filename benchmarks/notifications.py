"""How soon a new review is announced from a long queue, and what following it costs when idle."""

import sys
import time

from benchmarks import table
from benchmarks.seed import guarded
from tests.support import stack
from tests.support.foreign import script
from tests.support.talk import paused

ROUNDS, IDLE_SECONDS = 10, 15


def measure(size: int) -> None:
    with guarded(size, 'tool = "act"\nexpires = "365d"\n') as server:
        hook = server.hook
        time.sleep(5)
        server.process.cpu_percent()
        time.sleep(IDLE_SECONDS)
        load, delays = server.process.cpu_percent(), []
        for turn in range(ROUNDS):
            review = paused(server, ("batched", "static")[turn % 2], script(1))
            stack.eventually(lambda review=review: hook.about(review))
            sent = hook.tries[-1] - time.monotonic() + time.time()
            delays.append(sent - review.since.timestamp())
            time.sleep(2)
    where, worst = f"{size:,} waiting", max(delays)
    what = f"{where}: from a pause to its message, worst of {ROUNDS}"
    table.row(what, "", table.amount(worst, "s"), "5 s", worst <= 5)
    table.row(f"{where}: the server when idle", "", f"{load:.0f}% of a core")


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or [10_000]):
        measure(size)
