"""Two gateways on one Postgres, before two Aegra processes: `python -m benchmarks.gateway
[VOTES KILLS]`. And what a gateway adds to each event of a stream."""

import asyncio
import contextlib
import itertools
import json
import statistics
import sys
import tempfile
import time
import uuid
from pathlib import Path

from benchmarks import table
from tests.support import aegra as aegras
from tests.support import foreign, programs, proxy, racing, stack, web, world
from tests.support.gateways import Gateways, gateways
from tests.support.team import before, token

AT_ONCE, EVENTS = 4, 300


async def race(pair: Gateways, votes: int, kills: int) -> None:
    async with racing.race(pair.team, pair.urls, seed=1) as calm:
        while calm.tally["votes"] < votes:
            await calm.round(AT_ONCE)
            print(f"{calm.tally['votes']:,} votes", end="\r", file=sys.stderr)
    assert calm.tally["in doubt"] == calm.tally["alarms"] == 0
    if votes:
        report("Raced votes, raw and through the API", calm)
    victims = itertools.cycle([pair.kill_gateway, pair.cut_ledger, pair.kill_worker])
    async with racing.race(pair.team, pair.urls, seed=2) as rough:
        for count, kill in enumerate(itertools.islice(victims, kills), 1):
            await rough.round(AT_ONCE, kill)
            print(f"{count:,} kills   ", end="\r", file=sys.stderr)
    report(f"{kills} kills of a gateway, a worker or the ledger's connections", rough)


def report(what: str, done: racing.Race) -> None:
    counts = ", ".join(f"{count:,} {name}" for name, count in done.tally.items())
    table.row(what, counts, "Nothing unapproved, doubled or lost", "The same")


def delays(url: str) -> float:
    """The median, in milliseconds, from the stand-in's sending an event to its arrival."""
    headers = {"authorization": f"Bearer {token('reviewer')}"}
    with (
        stack.http(url, headers=headers) as client,
        client.stream("GET", f"/threads/{uuid.uuid4()}/stream") as reply,
    ):
        lines = (line for line in reply.iter_lines() if line.startswith("data:"))
        return statistics.median(time.time() - json.loads(line[5:])[0] for line in lines) * 1000


def tokens(folder: Path) -> None:
    def answer(request: web.Request) -> None:
        if not request.path.endswith("/stream"):
            return others(request)
        request.start(200, "text/event-stream")
        for _ in range(EVENTS):
            data = json.dumps([time.time(), {"langgraph_node": "model", "padding": "x" * 600}])
            request.wfile.write(f"event: messages\ndata: {data}\n\n".encode())
            time.sleep(0.02)
        return None

    with (
        foreign.server(folder) as server,
        stack.http(server.url) as client,
        web.serve(answer) as url,
    ):
        others = proxy.Proxy(client)
        with stack.gateway(before(folder, server).folder, url) as gateway:
            bare, ours = delays(url), delays(gateway.url)
    shown = f"Direct: {bare:.2f} ms", f"{ours:.2f} ms, {ours - bare:+.2f}"
    table.row(f"A streamed token, median of {EVENTS}", *shown, "+5 ms", ours - bare <= 5)


def measure(votes: int = 10_000, kills: int = 200) -> None:
    with contextlib.ExitStack() as running:
        folders = [Path(running.enter_context(tempfile.TemporaryDirectory())) for _ in range(3)]
        tokens(folders[0])
        postgres = running.enter_context(world.postgres_server(programs.postgres()))
        aegra = running.enter_context(aegras.cluster(folders[1], postgres))
        pair = running.enter_context(gateways(folders[2], aegra, postgres))
        pair.add_worker()
        asyncio.run(race(pair, votes, kills))


if __name__ == "__main__":
    measure(*map(int, sys.argv[1:]))
