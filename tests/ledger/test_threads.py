"""What the ledger knows of a thread, by which a request tells that another got in first."""

import asyncio

from signoff.ledger import deliveries, threads


async def test_listing_a_thread_does_not_pass_for_a_decision_on_it(ledger):
    async def counters():
        known = (await ledger.read(threads.get_stored, ["t"]))["t"]
        return known.decided, known.delivered

    unknown = await counters()
    await ledger.write(threads.touch, "t", status="interrupted")
    listed = await counters()
    await ledger.write(deliveries.begin, deliveries.Delivery("t", "d", "holder"))

    assert listed == unknown
    assert all(after != before for after, before in zip(await counters(), listed, strict=True))


async def test_a_shared_reading_is_never_older_than_the_last_write(ledger):
    def changes():
        return asyncio.ensure_future(ledger.read_shared(threads.changed_since, 0, None))

    early = [changes(), changes()]
    first, second = await asyncio.gather(*early)
    await ledger.write(threads.touch, "t")

    assert first is second
    assert (first.threads, (await changes()).threads) == ((), ("t",))


async def test_a_wait_for_a_change_can_be_cancelled_just_as_one_comes(ledger):
    for turns in range(4):
        waiting = asyncio.create_task(ledger.moved_from(ledger.head, 60))
        await ledger.write(threads.touch, "t")
        for _ in range(turns):
            await asyncio.sleep(0)

        if waiting.cancel():
            await asyncio.wait([waiting])
            assert waiting.cancelled()
