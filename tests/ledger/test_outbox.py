"""Notifications leave with their cause, once, and are kept until a receiver has taken them."""

import asyncio

import pytest
from apprise.plugins import dingtalk, feishu, wecombot

from signoff.channels import apprise_sender, dispatch
from signoff.errors import SignoffError
from signoff.ledger import outbox, reviews
from signoff.ledger.database import Ledger
from signoff.rules import Policy, Rule
from signoff.service.review_labels import build_queued_review
from tests.ledger.test_search import review_of, store
from tests.support import web
from tests.support.receiver import receiver


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(dispatch, "GATHER_SECONDS", 0)
    monkeypatch.setattr(dispatch, "GAP_SECONDS", 0)


async def drain(policy, *ledgers):
    dispatchers = [dispatch.Dispatcher(each, str(id(each)), lambda: "URL") for each in ledgers]
    await asyncio.gather(*(each.dispatch(policy) for each in dispatchers))
    await asyncio.gather(*(each.stop() for each in dispatchers))


async def test_two_processes_and_a_restart_send_one_message_which_a_failure_only_delays(
    ledger, where
):
    other, review = await Ledger(where).open(), review_of(("pay", 1))
    with receiver() as hook:
        policy, hook.status = Policy(rules=(Rule(notify=(hook.address,)),)), 500
        await store(ledger, [review], policy)
        await drain(policy, ledger)
        hook.status = 200
        await drain(policy, ledger, other)
        await store(ledger, [review], policy)
        await drain(policy, other, ledger)

    await other.close()
    assert (len(hook.tries), hook.about(review)) == (2, hook.messages)


async def test_nothing_is_sent_for_a_cause_that_was_not_kept_or_has_gone(ledger):
    policy = Policy(rules=(Rule(notify=("json://127.0.0.1:9",)),))
    lost, decided = review_of(("pay", 1)), review_of(("pay", 2))

    def fail(tx):
        reviews.put(tx, build_queued_review(lost, policy, governed=True, forked=False))
        raise OSError

    with pytest.raises(SignoffError):
        await ledger.write(fail)
    await store(ledger, [decided], policy)
    assert len(await ledger.read(outbox.addresses_due)) == 1
    await ledger.write(reviews.close, decided, "approved")

    assert await ledger.read(outbox.addresses_due) == []


BOTS = {
    "dingtalk://secret@token1": (dingtalk.NotifyDingTalk, "errcode", "errmsg"),
    "wecombot://token1": (wecombot.NotifyWeComBot, "errcode", "errmsg"),
    "feishu://token1": (feishu.NotifyFeishu, "code", "msg"),
}


@pytest.mark.parametrize("address", BOTS)
def test_a_refusal_inside_a_200_is_a_failure(address, monkeypatch):
    plugin, code, why = BOTS[address]
    replies, taken = [{code: 130101, why: "too fast"}, {code: 0, why: "ok"}], []

    def bot(request):
        taken.append((request.path, str(request.body)))
        request.reply(replies.pop(0))

    with web.serve(bot) as url:
        part = "key" if address.startswith("wecom") else "token"
        monkeypatch.setattr(plugin, "notify_url", f"{url}/send?key={{{part}}}")
        with pytest.raises(
            SignoffError, match="refused the message with the code 130101: too fast"
        ):
            apprise_sender.send(address, "标题", "正文")
        apprise_sender.send(address, "标题", "正文")

    path, body = taken[1]
    assert ("key=token1" in path, "标题\\n正文" in body) == (True, True)
    assert ("&sign=" in path) == address.startswith("dingtalk")


def test_a_receiver_that_does_not_answer_is_a_failure():
    with receiver() as hook, pytest.raises(SignoffError, match="did not answer"):  # noqa: PT012
        hook.delay = 2
        apprise_sender.send(hook.address, "title", "body", seconds=0.3)
