"""Sending the ledger's events, with no server."""

import asyncio
import base64
import contextlib
from pathlib import Path

import pytest

from signoff import config
from signoff.channels import back_off, webhooks
from signoff.ledger import events
from signoff.ledger import webhooks as cursors
from tests.support.hooks import SECRET, hook


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(back_off, "LONGEST_SECONDS", 0.05)


async def begun(ledger, text, *types):
    policy = config.parse(text, Path()).policy
    await ledger.write(events.append, "review.created", {"by": "from before"})
    await ledger.write(cursors.begin, [each.id for each in policy.webhooks])
    for each in types:
        await ledger.write(events.append, each, {"by": "张三"})
    return policy


async def sending(ledger, policy, until, *holders):
    """A process for each holder, until that holds."""
    async with contextlib.AsyncExitStack() as running, asyncio.timeout(60):
        senders = [webhooks.Sender(ledger, holder) for holder in holders or ["one"]]
        for sender in senders:
            running.push_async_callback(sender.stop)
        while not until(await ledger.read(webhooks.statuses, policy)):
            for sender in senders:
                sender.dispatch(policy)
            await asyncio.sleep(0.02)


@pytest.mark.parametrize("status", [500, 302])
async def test_what_is_not_taken_is_sent_again_in_order_after_a_restart(ledger, status):
    with hook() as own:
        own.status = status
        kinds = ["review.voted", "call.allowed", "review.approved"]
        policy = await begun(ledger, own.table("review.*"), *kinds)

        await sending(ledger, policy, lambda now: now[0].error and own.tried[1:])
        (failing,) = await ledger.read(webhooks.statuses, policy)
        own.status = 200
        await sending(ledger, policy, lambda now: not now[0].unsent, "two", "three")

    assert (failing.unsent, str(status) in failing.error, "hidden" in str(failing)) == (
        2,
        True,
        False,
    )
    assert [(e["type"], e["data"]["by"]) for e in own.taken] == [
        (kind, "张三") for kind in kinds[::2]
    ]
    assert set(own.tried[:-1]) == {own.taken[0]["id"]}
    assert not (await ledger.read(webhooks.statuses, policy))[0].failing_since


async def test_one_that_hangs_is_gone_or_asks_for_time_holds_up_no_other(ledger):
    with hook() as hung, hook() as gone, hook() as busy, hook() as sound:
        hung.answers.clear()
        gone.status, busy.status, busy.retry_after = 410, 429, 600
        rotating = ["whsec_" + base64.b64encode(b"o" * 24).decode(), SECRET]
        text = hung.table() + gone.table() + busy.table() + sound.table(secret=rotating)
        policy = await begun(ledger, text, *["review.voted"] * 150)

        await sending(
            ledger, policy, lambda now: not now[3].unsent and now[1].error and now[2].error
        )

    assert [len(each.tried) for each in (hung, gone, busy, sound)] == [1, 1, 1, 150]
