"""What the guard adds to a decision: the same requests with no auth, and to a team server."""

import asyncio
import contextlib
import statistics
import sys
from collections import defaultdict

from langgraph_sdk import get_client

from benchmarks.listing import milliseconds
from benchmarks.seed import GUARD, queue_of
from signoff import Approve, Desk
from tests.support.foreign import script
from tests.support.talk import ask
from tests.support.team import Team, token

ROUNDS = 21
RULE = '[[rule]]\ntool = "act"\nwhen = "args.n >= 0"\nroles = ["dba"]\n'
YES = {"decisions": [{"type": "approve"}]}


async def decisions(url: str) -> dict[str, float]:
    """Until the server has taken each. A server without auth ignores the tokens."""
    headers, times = {"authorization": f"Bearer {token('dba')}"}, {}
    async with (
        Desk(url, token=token("asker")) as asker,
        Desk(url, token=token("dba")) as desk,
        get_client(url=url, api_key=None, headers=headers) as sdk,
    ):
        graphs = ("batched", "static", "batched")
        raw, stop, review = await asyncio.gather(*(ask(asker, g, script(1)) for g in graphs))
        await asyncio.gather(desk.policy(), sdk.threads.count())  # which opens the connections
        keyed = {"resume": {raw.interrupt_id: YES}}
        times["reading a state"] = await milliseconds(sdk.threads.get_state(raw.thread_id))
        for name, send in {
            "raw SDK, an interrupt": lambda: sdk.runs.create(
                raw.thread_id, "batched", command=keyed
            ),
            "raw SDK, a breakpoint": lambda: sdk.runs.create(stop.thread_id, "static"),
            "the desk": lambda: desk.decide(review, Approve(), wait=False),
        }.items():
            times[name] = await milliseconds(send())
            await asyncio.sleep(1.5)  # for its run
        for each in (raw, stop, review):
            assert (await desk.thread(each.thread_id)).messages[-2].text == "acted"
    return times


def compare(size: int) -> None:
    with contextlib.ExitStack() as servers:
        stock = servers.enter_context(queue_of(size))
        guarded = servers.enter_context(queue_of(size, **GUARD))
        Team(guarded.folder, guarded.url).configure(RULE)
        times = defaultdict(list)
        for _ in range(ROUNDS):
            for server in (stock, guarded):
                for name, taken in asyncio.run(decisions(server.url)).items():
                    times[name, server.url].append(taken)
    for name in dict.fromkeys(name for name, _ in times):
        bare, ours = (statistics.median(times[name, each.url]) for each in (stock, guarded))
        print(
            f"{size:,} others waiting, {name}: {bare:.1f} ms, guarded {ours:.1f} ms: "
            f"{ours - bare:+.1f} ms (target: 25)"
        )


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or [0, 1000]):
        compare(size)
