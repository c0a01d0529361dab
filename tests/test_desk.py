"""A decision is checked, tied to what was seen, and applied once."""

import asyncio
import threading

import pytest

from signoff import Approve, Desk, Edit, Invalid, Reject, Respond, RunFailed, Stale, Unreachable
from tests.support import limits, stack, web
from tests.support.model import Failure, call, delete, mail
from tests.support.talk import ask, run, waiting


async def test_a_second_approval_does_not_approve_the_next_call(
    desk, model, mailbox, database, office
):
    model.script(mail(), delete("customers", "1"))
    review = await ask(desk, office)
    (following,) = (await desk.decide(review, Approve())).waiting

    with pytest.raises(Stale, match=r"alice approved this at \d\d:\d\d.*delete_record") as stale:
        await desk.decide(review, Approve())

    assert (stale.value.by, stale.value.waiting) == ("alice", (following.id,))
    assert mailbox.recipients == ["zhangsan@example.com"]
    assert 1 in database.ids("customers")


async def test_of_racing_decisions_one_is_applied(desk, model, mailbox, database, office):
    model.script(mail(), delete("customers", "1"))
    review = await ask(desk, office)

    edits = [desk.decide(review, Edit(to=f"r{i}@example.com")) for i in range(6)]
    results = await asyncio.gather(*edits, return_exceptions=True)

    (winner,) = [i for i, result in enumerate(results) if not isinstance(result, Stale)]
    assert mailbox.recipients == [f"r{winner}@example.com"]
    assert 1 in database.ids("customers")


async def test_a_review_answered_by_another_client_is_stale(desk, sdk, model, mailbox):
    model.script(mail())
    review = await ask(desk, "office")
    approval = {"resume": {"decisions": [{"type": "approve"}]}}
    await sdk.runs.wait(review.thread_id, "office", command=approval)

    with pytest.raises(Stale, match="another client answered this at"):
        await desk.decide(review, Reject())


async def test_sibling_reviews_can_be_decided_at_the_same_moment(desk, model, mailbox):
    model.script([mail(), mail("lisi@example.com")])
    reviews = (await run(desk, "office_per_call")).reviews

    await asyncio.gather(*(desk.decide(review, Approve()) for review in reviews))

    assert sorted(mailbox.recipients) == ["lisi@example.com", "zhangsan@example.com"]


async def test_a_review_is_stale_while_its_decision_is_still_running(desk, model, mailbox):
    go_on = threading.Event()
    model.script(mail(), [go_on, "ok"])
    review = await ask(desk, "office")
    outcome = await desk.decide(review, Approve(), wait=False)

    with pytest.raises(Stale, match="alice approved"):
        await desk.review(review.id)
    go_on.set()
    await desk.wait(outcome.run)


async def test_one_decision_for_two_calls_is_refused_and_the_review_stays_open(
    desk, model, mailbox
):
    model.script([mail(), delete("logs", "1")])
    review = await ask(desk, "office")

    with pytest.raises(Invalid, match="needs 2 decisions .* got 1"):
        await desk.decide(review, Approve())

    assert mailbox.recipients == []
    await desk.decide(review, Approve(), Reject())
    assert mailbox.recipients == ["zhangsan@example.com"]


async def test_an_edit_leaves_other_values_identical(desk, model, database, office):
    others = {"count": 3, "tags": ["a"], "cc": None, "ratio": 1.0, "flag": False, "code": "007"}
    model.script(call("delete_record", table="logs", record_id=1, **others))

    outcome = await desk.decide(await ask(desk, office), Edit(record_id=2))

    assert repr(outcome.messages[0].call.args) == repr({"table": "logs", "record_id": 2, **others})
    assert database.ids("logs")[:2] == [1, 3]


async def test_unsound_decisions_are_refused_before_they_are_sent(
    desk, sdk, model, mailbox, office
):
    model.script(mail())
    review = await ask(desk, office)
    refusals = {
        "not the tool": Edit.call("query_data", {"sql": "SELECT 1"}),
        "Did you mean to": Edit(too="lisi@example.com"),
        "names no argument": Edit(),
        "on its own": [Approve()],
        "must be text": Respond(" "),
        "JSON cannot carry|not of type": Edit(body=float("nan")),
        "JSON cannot carry": Edit(body="\ud800"),
    }
    for words, decision in refusals.items():
        with pytest.raises(Invalid, match=words):
            await desk.decide(review, decision)

    assert len(await sdk.runs.list(review.thread_id)) == 1
    assert await waiting(desk) == [review]


async def test_an_edit_is_checked_against_the_schema_where_there_is_one(desk, model):
    model.script(mail())
    review = await ask(desk, "office_per_call")

    with pytest.raises(Invalid, match="to: 5 is not of type 'string'"):
        await desk.decide(review, Edit(to=5))
    with pytest.raises(Invalid, match="'subject' is a required property"):
        await desk.decide(review, Edit.call("send_email", {"to": "a@example.com", "body": ""}))


async def test_every_resume_carries_the_original_context(desk, sdk, model):
    model.script(mail(), mail())
    review = await ask(desk, "office", context={"tenant": "acme"})

    (second,) = (await desk.decide(review, Reject())).waiting
    await desk.decide(second, Reject())

    contexts = [row["kwargs"]["context"] for row in await sdk.runs.list(review.thread_id)]
    assert contexts == [{"tenant": "acme"}] * 3


async def test_a_run_that_fails_after_the_decision_is_not_a_success(desk, model, mailbox):
    model.script(mail(), Failure(400, "context too long"))

    with pytest.raises(RunFailed, match="was delivered.*context too long"):
        await desk.decide(await ask(desk, "office"), Approve())

    assert mailbox.recipients == ["zhangsan@example.com"]


async def test_deciding_while_walking_the_queue_misses_nothing(desk, model, monkeypatch):
    limits.short_listing_pages(monkeypatch, 3)
    model.script(*[mail()] * 8)
    reviews = await asyncio.gather(*(ask(desk, "office") for _ in range(8)))

    walked = []
    async for review in desk.waiting():
        walked.append(review)
        await desk.decide(review, Reject(), wait=False)

    assert walked == sorted(reviews, key=lambda review: review.since)
    for review in walked:
        if going := (await desk.thread(review.thread_id)).run:
            await desk.wait(going)


async def test_the_queue_filters_by_graph(desk, model):
    model.script(mail(), mail())
    await ask(desk, "office")
    per_call = await ask(desk, "office_per_call")

    assert await waiting(desk, graph="office_per_call") == [per_call]


async def test_a_server_that_is_down_or_is_something_else_is_named():
    with web.serve(lambda request: request.reply({}, 404)) as other:
        for url in (other, f"127.0.0.1:{stack.free_port()}/"):
            async with Desk(url) as desk:
                with pytest.raises(Unreachable, match="signoff up"):
                    await waiting(desk)
