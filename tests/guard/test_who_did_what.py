"""The record on a thread tells apart the people who edit, approve, reject and withdraw."""

import asyncio
import contextlib

import pytest

from signoff import Approve, Edit, Reject, Stale
from tests.support.foreign import script
from tests.support.talk import ask
from tests.support.team import TWO_DBAS


async def proposed(desk, review, *decisions):
    (shown,) = (await desk.decide(review, *decisions)).waiting
    return shown


async def record(desk, review):
    thread = await desk.thread(review.thread_id)
    acts = [act for each in await desk.decisions(thread) for act in each.acts]
    return thread, [(*act.by, act.deed, act.action, act.content) for act in acts]


async def test_the_editor_is_named_apart_from_the_approver(team, desks):
    team.configure(TWO_DBAS)
    review = await ask(desks["asker"], "batched", script([1, 2]))
    shown = await proposed(desks["dba"], review, Edit(n=10), Reject("not this"))
    await desks["dba2"].decide(shown, Approve(), Approve())

    assert (await record(desks["asker"], review))[1] == [
        ("dba", "edit", "act #1", {"n": 10}),
        ("dba2", "approve", "act #1", None),
        ("dba", "reject", "act #2", "not this"),
    ]
    for each in (review, shown):
        told = "dba edited act #1. dba rejected act #2. dba2 approved act #1 at"
        with pytest.raises(Stale, match=told):
            await desks["asker"].review(each.id)


@pytest.mark.parametrize("graph", ["per_call", "nested_agent", "static"])
async def test_a_rejection_is_of_what_was_shown(team, desks, graph):
    team.configure(TWO_DBAS)
    review = await ask(desks["asker"], graph, script(1))
    await desks["dba2"].decide(await proposed(desks["dba"], review, Edit(n=10)), Reject("no"))

    thread, acts = await record(desks["asker"], review)
    assert acts == [("dba", "edit", "", {"n": 10}), ("dba2", "reject", "", "no")]
    (rejection,) = thread.rejections(review.actions[0])
    assert (rejection.call.args, rejection.edited, rejection.text) == ({"n": 10}, True, "no")


async def test_a_withdrawal_and_an_expiry_are_no_rejections(team, desks):
    asker = desks["asker"]
    withdrawn = await ask(asker, "batched", script(1))
    await asker.decide(withdrawn, Reject("never mind"))
    at_gate = await ask(asker, "batched", script(1))
    first = await ask(asker, "static_twice", script(1))
    (after_tool,) = (await desks["reviewer"].decide(first, Approve())).waiting
    team.configure('[[rule]]\nexpires = "1s"\n')
    await asyncio.sleep(1)
    for review in (at_gate, after_tool):
        with contextlib.suppress(Stale):  # the server's own clock may be first
            await desks["watcher"].enforce(review)

    for review, status, told in [
        (withdrawn, "withdrawn", "Withdrawn: asker withdrew this at"),
        (at_gate, "expired", "Expired: Nobody approved this in time, so it expired at"),
        (after_tool, "ok", "Expired: Nobody approved this in time, so it expired at"),
    ]:
        if run := (await asker.thread(review.thread_id)).run:
            await asker.wait(run)
        thread = await asker.thread(review.thread_id)
        assert [m.status for m in thread.messages if m.call] == [status]
        assert thread.rejections(first.actions[0]) == []
        with pytest.raises(Stale, match=told):
            await asker.review(review.id)
    assert "so it expired at" in team.cli_as("asker", "history", after_tool.thread_id).stdout
