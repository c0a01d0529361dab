"""Nothing runs without a decision, for any shape of pause, at any depth, whatever is done.

By default each deed meets each shape, each place and each company, in a ninth of the cells.
`--long` takes every cell, and a server with nothing of ours too.
"""

import asyncio
import itertools
import traceback

import pytest

from signoff import Desk
from tests.matrix.cells import COMPANY, Cell
from tests.matrix.project import PLACES, SHAPES

DEEDS = ["approve", "edit", "reject", "respond", "edit_gate_off", "reject_gate_off"]
DEEDS += ["state_edit", "new_message", "repair", "fork"]


def cells(deed, long):
    turn = [*DEEDS, "restart"].index(deed)
    every = itertools.product(enumerate(SHAPES), enumerate(PLACES), enumerate(COMPANY))
    chosen = (
        Cell(shape, place, company, deed)
        for (s, shape), (p, place), (c, company) in every
        if long or ((turn + s + p) % 3 == 0 and (turn // 3 + s + p // 3) % 3 == c)
    )
    return [cell for cell in chosen if cell.applies]


async def side_by_side(chosen, work):
    at_once = asyncio.Semaphore(18)

    async def one(cell):
        async with at_once:
            try:
                await work(cell)
            except (Exception, pytest.fail.Exception) as error:
                lines = [
                    f"{f.name}:{f.lineno}"
                    for f in traceback.extract_tb(error.__traceback__)
                    if "cells" in f.filename
                ]
                return f"{cell} ({' '.join(lines[1:])}): {str(error)[:300] or type(error).__name__}"

    failures = list(filter(None, await asyncio.gather(*map(one, chosen))))
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)


@pytest.mark.parametrize("deed", DEEDS)
@pytest.mark.parametrize(
    "server", ["up", pytest.param("dev", marks=pytest.mark.long)], indirect=True
)
@pytest.mark.every_case
async def test_only_what_was_decided_runs_and_the_thread_goes_on(desk, server, deed, long):
    async def work(cell):
        await cell.pause(desk, server)
        await getattr(cell, deed)()
        await cell.takes_a_new_task()

    await side_by_side(cells(deed, long), work)


@pytest.mark.parametrize("server", ["up"], indirect=True)
@pytest.mark.heavy
async def test_after_a_crash_the_same_review_waits_and_runs_once(server, long):
    chosen = cells("restart", long)

    async def finish(cell):
        cell.ran(cell.before)
        assert cell.review in (await desk.thread(cell.id)).reviews
        await cell.approve()
        await cell.takes_a_new_task()

    async with Desk(server.url) as desk:
        await side_by_side(chosen, lambda cell: cell.pause(desk, server))
        await asyncio.to_thread(server.crash)
        await side_by_side(chosen, finish)
