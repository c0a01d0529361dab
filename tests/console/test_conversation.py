"""The conversation and the outcomes say what was decided, whatever the graph made of it."""

import pytest

from signoff import Approve, Edit, Reject, Respond
from tests.console.app import App
from tests.support.foreign import script
from tests.support.talk import paused

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.mark.heavy
def test_an_inbox_action_did_not_run_unless_it_was_let(stock, their_desk):
    waiting = their_desk.wait(their_desk.start("inbox_agent", script([1, 2, 3, 4]))).reviews
    first, *others = sorted(waiting, key=lambda review: review.actions[0].args["n"])
    for review, decision in zip(others, [Respond("by hand"), Edit(n=30), Approve()], strict=True):
        their_desk.decide(review, decision)

    app = App(first).click("Reject").click("Send rejection").sees("You rejected")

    app.sees("act was rejected and did not run: ignored")
    text = app.go_to("threads", thread=first.thread_id).sees("act ran acted n 4").text
    assert "act was rejected and did not run ignored n 1" in text
    assert "A person answered in place of act by hand n 2" in text
    assert "act ran as edited acted n 30" in text
    assert sorted(value["n"] for _, value in stock.effects(first)) == [4, 30]


def test_an_outcome_tells_of_its_own_call_alone(stock, their_desk):
    thread = their_desk.thread(paused(stock, "per_call", script([1, 2])).thread_id)
    rejected, approved = thread.reviews
    app = App(approved)
    their_desk.decide(rejected, Reject("no"))

    app.click("Approve").sees("act ran: acted")

    assert "did not run: no" not in app.text


def test_a_refusal_and_a_decision_are_in_chinese(stock, their_desk):
    review = paused(stock, "static", script(1))
    app = App(review, locale="zh-CN").click("修改状态")
    app.field("删除").check()
    app.click("查看改动").sees("去掉智能体的调用会改变运行的去向")

    their_desk.decide(review, Reject("不行"))

    App(review, locale="zh-CN").sees("拒绝了这一项。").sees("act 被拒绝，没有执行 不行")
