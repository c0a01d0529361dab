"""A thread's own history says what happened, to which content, and who did it."""

import pytest

from signoff import Approve, Edit, Reject, Respond, RunFailed, Stale
from tests.support.foreign import script
from tests.support.talk import ask

pytestmark = pytest.mark.long_on_aegra

START = {"note": "old"}


def deeds(decisions):
    return [(act.deed, act.content) for each in decisions for act in each.acts]


async def test_history_tells_a_rejection_from_an_edit_and_keeps_both(desk, server):
    review = await ask(desk, "static", script(1))
    (message, _) = (await desk.thread(review.thread_id)).values["messages"]
    (saved,) = (await desk.save(review, {"messages": [message | {"name": "li"}]})).waiting
    await desk.decide(saved, Reject("too much"))

    history = (await desk.history(review.thread_id))[::-1]

    written = [each.event for each in history if each.source == "update"]
    assert written == ["edit", "end", "decision", "end"]
    told = [deeds(each.decided) for each in history if each.decided]
    assert told == [[("edit state", None)], [("reject", "too much")]]
    with pytest.raises(Stale, match="alice edited the state at"):
        await desk.review(review.id)
    printed = server.cli("history", review.thread_id).stdout
    assert "alice rejected this at" in printed
    assert "act was rejected: too much" in printed


async def test_a_failure_shows_and_an_answer_outlives_the_repair(desk):
    review = await ask(desk, "fails_later", START)
    with pytest.raises(RunFailed):
        await desk.decide(review, Respond("by rail"))
    assert "flaky broke" in (await desk.history(review.thread_id))[0].error
    (retry,) = (await desk.repair(review.thread_id)).reviews
    await desk.decide(retry, Approve())

    decisions = await desk.decisions(await desk.thread(review.thread_id))

    assert deeds(decisions) == [("respond", "by rail"), ("approve", None)]
    assert [each.failed for each in decisions] == [True, False]
    with pytest.raises(Stale, match="alice answered this"):
        await desk.review(review.id)


async def test_a_step_that_is_begun_again_is_no_fork(desk, sdk):
    review = await ask(desk, "order", START)
    await sdk.runs.wait(review.thread_id, "order", command={"resume": "junk"}, raise_error=False)
    (again,) = (await desk.repair(review.thread_id)).reviews
    await desk.decide(again, Respond({"size": 1}))

    events = [each.event for each in await desk.history(review.thread_id)]
    assert events == ["step", "retry", "step", "input"]


@pytest.mark.not_on_aegra("it cannot copy a thread")
async def test_a_fork_has_only_its_own_past(desk):
    review = await ask(desk, "stops", START)
    (second,) = (await desk.decide(review, Approve())).waiting
    await desk.decide(second, Reject("the original's"))
    (before_b,) = [each for each in await desk.history(review.thread_id) if each.next == ("b",)]
    fork = await desk.fork(review.thread_id, before_b.id)
    assert await desk.decisions(fork) == []
    await desk.decide(fork.reviews[0], Reject("the fork's"))

    history = await desk.history(fork.id)

    assert [each for each in history if "b" in each.ran] == []
    assert [each.event for each in history if not each.inherited] == ["end", "fork", "fork"]
    assert history[-1].headline == "New input (in the original thread)"
    assert deeds(d for each in history for d in each.decided) == [("reject", "the fork's")]
    for number, each in enumerate(history, 1):
        assert await desk.history(fork.id, limit=2, before=each.id) == history[number:][:2]


@pytest.mark.not_on_aegra("it cannot copy this state, to rehearse the edit")
async def test_a_result_that_a_person_rewrote_is_not_the_tools(desk):
    review = await ask(desk, "static_twice", script([1, 2]))
    (after,) = (await desk.decide(review, Approve())).waiting
    await desk.decide(
        after, Edit.state({"messages": [{"id": after.results[0].id, "content": "mine"}]})
    )

    results = [m for m in (await desk.thread(review.thread_id)).messages if m.call]
    assert [(m.status, m.text) for m in results] == [("replaced", "mine"), ("ok", "acted")]
