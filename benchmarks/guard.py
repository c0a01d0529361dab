"""What the gate adds: the same requests to a server without it, and to a team server."""

import asyncio
import contextlib
import statistics
import sys
from collections import defaultdict

from langgraph_sdk import get_client

from benchmarks import table
from benchmarks.listing import milliseconds
from benchmarks.seed import guarded, unguarded
from signoff import Approve, Desk
from tests.support.foreign import script
from tests.support.talk import ask
from tests.support.team import ROLES, token

ROUNDS = 15
RULE = 'tool = "act"\nwhen = "args.n >= 0"\nroles = ["dba"]\n'
_READ = "a read of a state with no pause"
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
        for name, send in {
            "a raw answer": lambda: sdk.runs.create(raw.thread_id, "batched", command=keyed),
            "a raw resume at a breakpoint": lambda: sdk.runs.create(stop.thread_id, "static"),
            "the desk's decision": lambda: desk.decide(review, Approve(), wait=False),
        }.items():
            times[name] = await milliseconds(send())
            await asyncio.sleep(1.5)  # for its run
        for each in (raw, stop, review):
            if going := (await desk.thread(each.thread_id)).run:
                await desk.wait(going)
            assert (await desk.thread(each.thread_id)).messages[-2].text == "acted"
        own = get_client(
            url=url, api_key=None, headers={"authorization": f"Bearer {token('asker')}"}
        )
        async with own:
            await own.threads.count()
            times[_READ] = await milliseconds(sdk.threads.get_state(raw.thread_id))
            times[f"{_READ}, by its requester"] = await milliseconds(
                own.threads.get_state(raw.thread_id)
            )
    return times


def compare(size: int) -> None:
    with contextlib.ExitStack() as servers:
        stock = servers.enter_context(unguarded(size))
        team = servers.enter_context(guarded(size, RULE, ROLES))
        times = defaultdict(list)
        for _ in range(ROUNDS):
            for server in (stock, team):
                for name, taken in asyncio.run(decisions(server.url)).items():
                    times[name, server.url].append(taken)
    for name in dict.fromkeys(name for name, _ in times):
        bare, ours = (statistics.median(times[name, each.url]) for each in (stock, team))
        what, added = f"{size:,} waiting: {name}, median of {ROUNDS}", ours - bare
        shown = f"No gate: {table.amount(bare)}", f"{table.amount(ours)}, {added:+.1f}"
        most = 2 if name.startswith(_READ) else 15
        table.row(what, *shown, f"+{most} ms", added <= most)


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or [10_000]):
        compare(size)
