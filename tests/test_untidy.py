"""An untidy model never jams a thread, and never gets an action past review."""

import pytest

from signoff import Approve, Edit, Reject
from tests.support.model import call, mail
from tests.support.talk import ask, run

HALF = mail() | {"arguments": mail()["arguments"][:-9]}
BROKEN = {
    "were not a JSON object": {"name": "send_email", "arguments": "to: zhangsan"},
    "is not of type 'string'": mail(to=["a@example.com"]),
    "'body' is a required property": call("send_email", to="a@example.com", subject="s"),
    "there is no tool send_fax": call("send_fax", to="1"),
    "cut off (length)": HALF | {"finish": "length"},
    "cut off (content_filter)": HALF | {"finish": "content_filter"},
    "the reply broke off": HALF | {"finish": None},
    "the reply was empty": "",
}


@pytest.mark.parametrize("words", BROKEN)
async def test_a_broken_call_is_tried_again_and_never_reviewed(desk, model, words):
    model.script(BROKEN[words], mail())
    review = await ask(desk, "office")

    assert review.actions[0].args["to"] == "zhangsan@example.com"
    assert words in model.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize("graph", ["office", "research_approve", "weather", "dba"])
async def test_the_retries_are_bounded_and_end_in_a_clear_message(desk, model, graph):
    model.script(*[call("send_fax")] * 3, "Back.")
    thread = await run(desk, graph, "fax it")

    assert "The model was stopped" in thread.messages[-1].text
    assert (len(model.requests), thread.reviews) == (3, ())
    assert (await run(desk, graph, "hello", thread_id=thread.id)).messages[-1].text == "Back."


async def test_a_repeated_call_id_is_reviewed_as_a_new_call(desk, model, mailbox, office):
    same = {"id": "call_0"}
    model.script(mail() | same, [mail("a@example.com") | same, mail("b@example.com") | same])
    outcome = await desk.decide(await ask(desk, office), Edit(to="lisi@example.com"))
    assert mailbox.recipients == ["lisi@example.com"]

    for review in outcome.waiting:
        await desk.decide(review, *[Approve()] * len(review.actions))

    assert sorted(mailbox.recipients) == ["a@example.com", "b@example.com", "lisi@example.com"]


@pytest.mark.heavy
async def test_a_rejected_call_is_not_proposed_without_end(desk, model, mailbox):
    model.script(*[mail()] * 20)
    reviews, asked = [await ask(desk, "office")], 0
    while reviews:
        outcome = await desk.decide(reviews[0], Reject("no"))
        reviews, asked = outcome.waiting, asked + 1

    assert (asked, mailbox.recipients) == (3, [])
    assert "rejected 3 times" in outcome.messages[-1].text


async def test_an_endless_run_of_ungated_calls_is_stopped(desk, model):
    model.script(*[[call("query_data", sql="SELECT 1")] * 10] * 20)
    thread = await run(desk, "office", "loop")

    assert "made 50 calls" in thread.messages[-1].text
    assert len(model.requests) == 5


@pytest.mark.parametrize(
    ("to", "words"),
    [
        ("张三", "not an email address"),
        ("si@example.com", "made up"),
        ("LiSi@example.com", None),
        ("lisi@exаmple.com", "imitate"),
    ],
)
async def test_a_recipient_that_is_no_address_or_is_made_up_is_flagged(desk, model, to, words):
    model.script(mail(to))

    (action,) = (await ask(desk, "office", "发给lisi@example.com或lisi@exаmple.com。")).actions

    assert [words in warning for warning in action.warnings] == [True] * bool(words)
