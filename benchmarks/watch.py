"""How soon a new review is announced from a long queue, and what watching costs when idle."""

import sys
import time

import psutil

from benchmarks import table
from benchmarks.seed import GUARD, queue_of
from tests.support import proxy, stack
from tests.support.foreign import script
from tests.support.receiver import receiver
from tests.support.talk import paused

ROUNDS, IDLE_SECONDS = 10, 30


def measure(size: int) -> None:
    with (
        queue_of(size, **GUARD) as server,
        proxy.before(server.url) as counting,
        receiver() as hook,
    ):
        rule = f'[[rule]]\ntool = "act"\nexpires = "365d"\nnotify = "{hook.address}"\n'
        (server.folder / "signoff.toml").write_text(rule)
        (folder := server.folder / "watcher").mkdir()
        command = [*stack.SIGNOFF, "watch", "--url", counting.url]
        with stack.background(command, folder, SIGNOFF_CONFIG="../signoff.toml") as started:
            assert f"{size:,} reviews wait" in stack.eventually(lambda: hook.messages, 600)[0]
            time.sleep(8)
            watcher, before = psutil.Process(started.pid), len(counting.seen)
            watcher.cpu_percent()
            time.sleep(IDLE_SECONDS)
            idle, load = counting.seen[before:], watcher.cpu_percent()
            requests = len(idle) / idle.count("POST /threads/search")
            delays = []
            for turn in range(ROUNDS):
                review = paused(server, ("batched", "static")[turn % 2], script(1))
                stack.eventually(lambda review=review: hook.about(review))
                delays.append(
                    hook.tries[-1] - time.monotonic() + time.time() - review.since.timestamp()
                )
                time.sleep(2)
    where, worst = f"{size:,} waiting", max(delays)
    what = f"{where}: from a pause to its message, worst of {ROUNDS}"
    table.row(what, "", table.amount(worst, "s"), "5 s", worst <= 5)
    cost = f"{requests:.1f} requests, {load:.0f}% of a core"
    table.row(f"{where}: an idle pass", "", cost, "3 requests", requests <= 3)


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or [1000, 10_000]):
        measure(size)
