"""Of any number of attempts on one review, one is applied."""

import asyncio
import contextlib
import random
import time

import pytest

from signoff import Approve, Desk, Outcome, Reject, Respond, Stale, Unreachable
from tests.support import proxy, stack
from tests.support.foreign import script
from tests.support.talk import ask, run, waiting

pytestmark = pytest.mark.long_on_aegra

START = {"note": "x"}
# A graph, its input, a yes, and the effects of that yes. Each has a further gate behind it.
KINDS = [
    ("batched", script(1, 2), Approve(), ["act"]),
    ("per_call", script(1, 2), Approve(), ["act"]),
    ("static", script(1, 2), Approve(), ["act"]),
    ("stops", START, Approve(), ["b"]),
    ("question_then_stop", START, Respond("yes"), ["ask"]),
]


@pytest.mark.heavy
async def test_eight_clients_race_on_each_of_many_reviews(desk, server, long):
    chance, at_once = random.Random(7), asyncio.Semaphore(2)
    kinds = KINDS * (10 if long else 3)

    async def attempt(client, review, decision, delay):
        await asyncio.sleep(delay)
        return await client.decide(review, decision)

    async def race(clients, graph, task, yes, effects):
        async with at_once:
            review = await ask(desk, graph, task)
            before = server.steps(review)
            decisions = [chance.choice([yes, yes, Reject()]) for _ in clients]
            # Some come together, and some as the winner's run reaches the next gate.
            delays = [chance.choice([0, 0, chance.random()]) for _ in clients]
            attempts = map(attempt, clients, [review] * 8, decisions, delays)
            results = await asyncio.gather(*attempts, return_exceptions=True)
        (winner,) = [i for i, result in enumerate(results) if not isinstance(result, Stale)]
        assert isinstance(results[winner], Outcome), results[winner]
        assert {result.by for result in results if isinstance(result, Stale)} == {
            f"client {winner}"
        }
        return review, before + (effects if decisions[winner] == yes else [])

    async with contextlib.AsyncExitStack() as stack:
        desks = [Desk(server.url, name=f"client {i}") for i in range(8)]
        clients = [await stack.enter_async_context(each) for each in desks]
        raced = await asyncio.gather(*(race(clients, *kind) for kind in kinds))

    assert [server.steps(review) for review, _ in raced] == [expected for _, expected in raced]


async def test_a_desk_that_stalls_between_looking_and_acting_passes_no_breakpoint(desk, server):
    review = await ask(desk, "stops", START)
    with proxy.before(server.url) as stalling:
        stalling.hold("POST /threads/.*/runs", lambda: time.sleep(2.5))
        async with Desk(stalling.url) as slow:
            late = asyncio.create_task(slow.decide(review, Approve()))
            await asyncio.to_thread(stack.eventually, lambda: not stalling.holding)
            await asyncio.gather(late, desk.decide(review, Approve()), return_exceptions=True)

    await asyncio.sleep(1)
    assert server.steps(review) == ["a", "b"]


@pytest.mark.parametrize(
    ("decision", "lost", "steps"),
    [
        (Approve(), "POST /threads/.*/runs", ["a", "b"]),
        (Approve(), "POST /threads", ["a", "b"]),
        (Approve(), "GET /threads/.*/state.*", ["a", "b"]),
        (Reject(), "POST /threads/.*/state", ["a"]),
    ],
)
async def test_when_a_reply_is_lost_the_desk_finds_out_what_happened(
    desk, server, decision, lost, steps
):
    review = await ask(desk, "stops", START)
    with proxy.before(server.url) as flaky:
        flaky.lose(lost, delivered=True)
        async with Desk(flaky.url, name="bob") as remote:
            outcome = await remote.decide(review, decision)

    assert (flaky.losing, outcome.status, server.steps(review)) == (None, "applied", steps)
    with pytest.raises(Stale, match="bob"):
        await desk.review(review.id)


@pytest.mark.long
async def test_a_request_that_is_lost_is_not_sent_again_and_its_claim_lapses(desk, server):
    review = await ask(desk, "stops", START)
    with proxy.before(server.url) as flaky:
        flaky.lose("POST /threads/.*/runs", delivered=False)
        async with Desk(flaky.url) as remote:
            with pytest.raises(Unreachable, match="not sent again"):
                await remote.decide(review, Approve())
    assert (await waiting(desk), server.steps(review)) == ([review], ["a"])

    results = await asyncio.gather(
        *(desk.decide(review, Approve()) for _ in range(4)), return_exceptions=True
    )

    assert [type(result) for result in results].count(Stale) == 3
    assert server.steps(review) == ["a", "b"]


@pytest.mark.not_on_aegra("its listing has no interrupts")
async def test_a_page_reads_state_only_where_it_must_and_only_once(desk, server):
    for graph in ("question", "stops", "parallel"):
        await run(desk, graph, START)
    with proxy.before(server.url) as counting:
        async with Desk(counting.url) as remote:
            first = await waiting(remote, limit=25)
            assert sum("/state" in line for line in counting.seen) == 2
            counting.seen.clear()

            assert await waiting(remote, limit=25) == first
            assert (len(first), len(counting.seen)) == (5, 3)


async def test_other_reviews_stay_listed_while_one_of_a_threads_is_carried_out(desk):
    first, *others = (await run(desk, "parallel", START)).reviews

    outcome = await desk.decide(first, Respond(1), wait=False)

    assert [review.id for review in await waiting(desk)] == [review.id for review in others]
    await desk.wait(outcome.run)
