"""The queue in memory follows the server, and costs little to keep."""

import asyncio
import time

import pytest

from signoff import Approve, Desk, Edit, Respond, RunFailed, Stale
from signoff.desk import key_of
from signoff.runtime import connection, thread_search
from tests.support import limits, proxy
from tests.support.foreign import script
from tests.support.talk import ask, run, waiting


async def until(desk, check):
    deadline, queue = time.monotonic() + 30, await desk.snapshot()
    while not (queue.complete and check(queue)):
        assert time.monotonic() < deadline, queue
        await asyncio.sleep(0.1)
        queue = await desk.snapshot()
    return queue


async def agrees(desk):
    keys = sorted(map(key_of, await waiting(desk)))
    return await until(desk, lambda queue: sorted(e.key for e in queue.entries) == keys)


async def test_it_follows_new_decided_edited_and_deleted_threads(desk, sdk):
    old = await ask(desk, "batched", script("old"))
    await agrees(desk)
    stop, three = await asyncio.gather(
        ask(desk, "stops", {"note": ""}),
        run(desk, "parallel", {"note": ""}),
    )
    before = await agrees(desk)
    assert len(before.entries) == 5
    await asyncio.sleep(4)  # so that `old` is no longer among the recent changes

    await desk.decide(three.reviews[0], Respond("a"))
    await desk.decide(stop, Edit.state({"note": "new"}))
    await sdk.threads.delete(old.thread_id)

    after = await agrees(desk)
    ages = [{e.since for e in q.entries if e.thread_id == three.id} for q in (before, after)]
    assert (len(after.entries), ages[0]) == (3, ages[1])
    await until(desk, lambda queue: ("c",) in [entry.next for entry in queue.entries])


@pytest.mark.long_on_aegra
async def test_a_burst_beyond_one_pass_is_not_lost(desk, monkeypatch):
    limits.short_passes(monkeypatch, changes=4, page=3)
    await agrees(desk)

    await asyncio.gather(*(ask(desk, "batched", script(n)) for n in range(10)))

    assert len((await agrees(desk)).entries) == 10


async def test_a_failed_thread_needs_attention_until_it_is_repaired(desk):
    review = await ask(desk, "fails_later", {"note": ""})
    with pytest.raises(RunFailed):
        await desk.decide(review, Respond("go"))
    queue = await until(desk, lambda queue: queue.troubles)
    assert (queue.entries, queue.troubles[0].error) == ((), "flaky broke")

    await desk.repair(review.thread_id)

    await until(
        desk, lambda queue: not queue.troubles and queue.entries and queue.entries[0].failed
    )


@pytest.mark.long_on_aegra
@pytest.mark.heavy
async def test_an_idle_pass_reads_no_thread_and_an_outage_is_survived(desk, server):
    await ask(desk, "static", script(1))
    with proxy.before(server.url) as between:
        async with Desk(between.url) as watching:
            await agrees(watching)
            await asyncio.sleep(2)
            between.seen.clear()
            await until(watching, lambda _: len(between.seen) > 12)
            asked = set(between.seen)
            assert asked <= {"POST /threads/search", "POST /threads/count"}

            between.refuse(".*")
            assert (await until(watching, lambda queue: queue.error)).entries
            await ask(desk, "batched", script(2))
            between.refusals = 0
            await until(watching, lambda queue: not queue.error and len(queue.entries) == 2)


async def test_a_thread_that_was_seen_is_not_trusted_once_it_has_changed(desk, sdk, server):
    seen = await run(desk, "question_then_stop", {"note": ""})
    await sdk.runs.wait(seen.id, seen.assistant, command={"resume": "theirs"})

    with pytest.raises(Stale):
        await desk.decide(seen.reviews[0], Respond("ours"), seen=seen)

    assert server.effects(seen.id) == [("ask", "theirs")]


async def test_results_are_what_the_run_added(desk):
    seen = await run(desk, "batched", script(1))
    outcome = await desk.decide(seen.reviews[0], Approve(), wait=False, seen=seen)

    assert [message.text for message in await desk.results(outcome.run, seen)] == ["acted", "ok"]
    assert [(each.by, each.types) for each in await desk.decisions(seen)] == [
        ("alice", ("approve",))
    ]


async def test_threads_are_found_by_id_status_or_words_a_page_at_a_time(desk, sdk, monkeypatch):
    ids = [(await run(desk, "batched", script(n))).id for n in ("李四", "b", None)]

    async def found(*words, **filters):
        page = await desk.threads(*words, **filters)
        return [each.thread_id for each in page.threads], page.next

    assert await found("李四") == await found(f" {ids[0]} ") == ([ids[0]], None)
    assert await found(status="idle") == ([ids[2]], None)
    assert await found(graph="static") == ([], None)
    with monkeypatch.context() as briefly:
        limits.short_searches(briefly, 2)
        assert (await found("李四"), await found("李四", offset=2)) == (([], 2), ([ids[0]], None))

    while len(ids) <= thread_search.PAGE:
        ids.append((await sdk.threads.create(metadata={"graph_id": "batched"}))["thread_id"])
    assert await found() == (ids[:0:-1], thread_search.PAGE)
    assert await found(offset=thread_search.PAGE) == ([ids[0]], None)


@pytest.mark.not_on_aegra("there, a count is made of searches")
async def test_a_count_whose_connection_drops_is_asked_for_again(server):
    with proxy.before(server.url) as flaky:
        flaky.lose("POST /threads/count", delivered=False)
        async with connection.connect(flaky.url, None) as client:
            assert (await client.threads.count(), flaky.losing) == (0, None)
