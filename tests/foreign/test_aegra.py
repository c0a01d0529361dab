"""Aegra: two processes, the bundled agents, the console, and the guard's refusal."""

import asyncio
import contextlib
import json
import random
from collections import Counter

import httpx
import pytest
from playwright.sync_api import expect

from signoff import Approve, BlockingDesk, Desk, Outcome, RunFailed, SignoffError
from signoff.reviews.messages import UNKNOWN
from tests.conftest import emptied
from tests.support import aegra as aegras
from tests.support import proxy, stack
from tests.support.browser import button, chromium, rows, sees
from tests.support.foreign import script
from tests.support.talk import ask, paused, waiting


@pytest.fixture
def server(aegra):
    return emptied(aegra)


@pytest.fixture(scope="module")
def second(aegra):
    with aegras.process(aegra.folder, aegra.env) as running:
        yield running


def test_the_bundled_agents_run_and_fall_back_to_nothing_unasked(server):
    with BlockingDesk(server.url) as desk:
        with pytest.raises(RunFailed, match="No model is configured"):
            desk.wait(desk.start("dba", "Delete logs older than 30 days"))
        looked_up = desk.wait(desk.start("office", "List the customers")).messages

    assert "SIGNOFF_DATABASE_URL" in looked_up[2].text
    assert not (server.folder / ".signoff").exists()


async def test_it_is_recognised_after_a_busy_first_answer(desk, server):
    review = await ask(desk, "static", script(1))
    with proxy.before(server.url) as busy:
        busy.refuse("GET /info", 429, times=1)
        async with Desk(busy.url) as remote:
            with pytest.raises(SignoffError, match="too many requests"):
                await waiting(remote)
            assert [each.id for each in await waiting(remote)] == [review.id]


@pytest.mark.long
def test_the_console_and_the_commands_decide_there(server, second, tmp_path):
    stop, call = paused(server, "static", script(1)), paused(server, "per_call", script(2))
    with stack.console(tmp_path, second.url) as running, chromium() as browser:
        page = browser.new_page(locale="en-GB")
        page.goto(f"{running.console}/?review={stop.id}")
        expect(rows(page)).to_have_count(2)
        button(page, "Approve").click()
        sees(page, "acted")

    assert server.cli("edit", call.id, "--set", "n=3").returncode == 0
    assert (server.cli("approve", stop.id).returncode, server.acts()[-2:]) == (3, [1, 3])
    assert call.thread_id in server.cli("trail", "--format", "jsonl").stdout


def test_the_guard_refuses_to_load_and_lets_nobody_in(server, tmp_path):
    config = {"graphs": {}, "auth": {"path": "signoff.guard:auth"}}
    (tmp_path / "langgraph.json").write_text(json.dumps(config))

    with aegras.process(tmp_path, server.env) as guarded:
        with contextlib.suppress(httpx.TransportError):
            assert httpx.post(f"{guarded.url}/threads", json={}, trust_env=False).is_server_error
        stack.eventually(lambda: "only in LangGraph's own server" in guarded.log.read_text(), 10)


@pytest.mark.long
async def test_raced_reviews_with_a_process_killed_midway_run_nothing_twice(desk, server, second):
    chance, at_once = random.Random(3), asyncio.Semaphore(6)
    graphs = ["once_batched", "once_per_call", "once_static"]
    numbers, applied = range(1000, 1200), Counter()

    async def pause(n):
        async with at_once:
            return await ask(desk, graphs[n % len(graphs)], script(n))

    async def race(n, review, desks):
        async with at_once:
            if n == numbers[len(numbers) // 2]:
                doomed.kill()
            attempts = [chance.choice(desks).decide(review, Approve(), wait=False) for _ in "abc"]
            for result in await asyncio.gather(*attempts, return_exceptions=True):
                assert isinstance(result, Outcome | SignoffError), result
                applied[n] += isinstance(result, Outcome)

    # Before the kill, since Aegra's own retry of a run that has just paused passes a breakpoint.
    reviews = await asyncio.gather(*map(pause, numbers))
    with aegras.process(server.folder, server.env) as doomed:
        async with Desk(doomed.url) as one, Desk(second.url) as other:
            raced = zip(numbers, reviews, strict=True)
            await asyncio.gather(*(race(n, review, [one, other]) for n, review in raced))
    # Those sent only to the dead process, or held by a claim that it never gave back.
    await asyncio.gather(*(desk.decide(each, Approve()) for each in await waiting(desk)))
    async with asyncio.timeout(90):
        while (await desk.threads(status="busy")).threads:
            await asyncio.sleep(0.5)
    # Aegra retries no run, so those that the kill cut off before their end need a repair.
    for review in reviews:
        if (thread := await desk.thread(review.thread_id)).error and thread.frames[0].next:
            await desk.repair(review.thread_id)
    for _ in ("the failed step", "a per-call gate in it, which asks again"):
        await asyncio.gather(*(desk.decide(each, Approve()) for each in await waiting(desk)))

    effects = Counter(n for n in server.acts() if n in numbers)
    assert (max(effects.values()), max(applied.values()), await waiting(desk)) == (1, 1, [])
    for n, review in zip(numbers, reviews, strict=True):
        assert effects[n] or UNKNOWN in str((await desk.thread(review.thread_id)).messages)
