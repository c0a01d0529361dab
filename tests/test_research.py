"""The research agents: static breakpoints before and after the tools."""

import asyncio
import json

import pytest

from signoff import Approve, Edit, Invalid, Reject, Respond, Stale
from tests.support.apis import picture
from tests.support.model import call
from tests.support.talk import ask, run, user, waiting

MARATHON = "2024年北京半程马拉松的前3名成绩是多少"
WINNERS = "1. 甲 1:00:01  2. 乙 1:00:02  3. 丙 1:00:03"


def search(query="北京半马 2024"):
    return call("google_serper", query=query)


async def test_nothing_is_searched_until_it_is_approved(desk, model, apis):
    model.script(search(), "冠军 1:03:44。")
    review = await ask(desk, "research_approve", MARATHON)
    assert (review.kind, review.next, review.title) == ("breakpoint", ("tools",), "google_serper")
    assert (await waiting(desk), apis.searches) == ([review], [])

    outcome = await desk.decide(review, Approve())

    assert apis.searches == ["北京半马 2024"]
    assert "1:03:44" in model.heard[0]
    assert outcome.messages[-1].text == "冠军 1:03:44。"


async def test_the_raw_sdk_continues_with_no_input(desk, sdk, model, apis):
    model.script(search(), search("again"))
    review = await ask(desk, "research_approve", MARATHON)

    await sdk.runs.wait(review.thread_id, "research_approve", input=None)

    with pytest.raises(Stale, match="another client"):
        await desk.decide(review, Approve())
    assert apis.searches == ["北京半马 2024"]


async def test_a_rejection_ends_the_run_and_the_thread_stays_usable(desk, model, apis):
    model.script(search(), "好的。")
    review = await ask(desk, "research_approve", MARATHON)

    outcome = await desk.decide(review, Reject("不要联网"))

    assert (outcome.waiting, await waiting(desk), len(model.requests)) == ((), [], 1)
    assert (await desk.thread(review.thread_id)).status == "idle"
    assert [(m.status, m.text) for m in outcome.messages] == [("rejected", "不要联网")]
    with pytest.raises(Stale, match="alice rejected"):
        await desk.decide(review, Approve())
    thread = await run(desk, "research_approve", "那算了", thread_id=review.thread_id)
    assert (thread.messages[-1].text, apis.searches) == ("好的。", [])
    assert "不要联网" in model.heard[0]


async def test_racing_approvals_do_not_pass_the_next_breakpoint(desk, model, apis):
    model.script(search("first"), search("unseen"))
    review = await ask(desk, "research_approve")

    async def approve(delay):
        await asyncio.sleep(delay)
        return await desk.decide(review, Approve())

    results = await asyncio.gather(*(approve(i * 0.15) for i in range(8)), return_exceptions=True)

    assert sum(isinstance(result, Stale) for result in results) == 7
    assert apis.searches == ["first"]


async def test_an_edited_call_runs_as_edited(desk, model, apis):
    model.script(search())
    outcome = await desk.decide(await ask(desk, "research_approve"), Edit(query="上海半马"))

    assert apis.searches == ["上海半马"]
    assert outcome.messages[0].call.args == {"query": "上海半马"}


async def test_a_response_takes_the_tools_place(desk, model, apis):
    model.script(search(), search("next"))
    outcome = await desk.decide(await ask(desk, "research_approve"), Respond(WINNERS))

    assert (model.heard, apis.searches) == ([WINNERS], [])
    assert outcome.waiting[0].actions[0].args == {"query": "next"}


async def test_each_pending_call_gets_its_own_decision(desk, model, apis):
    model.script([search("a"), search("b"), search("c"), search("d")])
    review = await ask(desk, "research_approve")
    with pytest.raises(Invalid, match="needs 4 decisions"):
        await desk.decide(review, Respond("x"))

    await desk.decide(review, Approve(), Reject("no b"), Edit(query="C"), Respond("my d"))

    assert sorted(apis.searches) == ["C", "a"]
    assert (len(model.heard), "no b" in model.heard[0], model.heard[1]) == (4, True, "my d")


async def test_the_picture_is_kept_in_the_thread_and_out_of_the_prompt(desk, model, apis):
    model.script(call("openai_dalle", query="老爷爷爬山"))
    review = await ask(desk, "research_approve", "请帮我绘制一幅老爷爷爬山的图片")
    assert apis.drawings == []

    outcome = await desk.decide(review, Approve())

    assert (apis.drawings, outcome.messages[0].images) == (["老爷爷爬山"], (picture(),))
    assert picture() not in json.dumps(model.requests)


async def test_a_replaced_result_keeps_its_ids_and_reaches_the_model(desk, sdk, model):
    model.script(search())
    review = await ask(desk, "research_review", MARATHON)
    before = (await desk.thread(review.thread_id)).values["messages"]
    assert "1:03:44" in review.results[0].text

    await desk.decide(review, Edit.result(WINNERS))

    *after, _ = (await desk.thread(review.thread_id)).values["messages"]
    marked = {"additional_kwargs": {"lc_data": {"decision": "edit"}}}
    assert after == [*before[:2], before[2] | {"content": WINNERS} | marked]
    assert model.heard == [WINNERS]


async def test_the_raw_sdk_replaces_a_result(sdk, model):
    model.script(search())
    thread = (await sdk.threads.create())["thread_id"]
    await sdk.runs.wait(thread, "research_review", input=user(MARATHON))

    result = (await sdk.threads.get_state(thread))["values"]["messages"][-1]
    await sdk.threads.update_state(thread, {"messages": [result | {"content": WINNERS}]})
    state = await sdk.runs.wait(thread, "research_review", input=None)

    assert (model.heard, len(state["messages"])) == ([WINNERS], 4)


async def test_an_edit_that_a_model_would_refuse_is_refused(desk, model):
    model.script(search())
    review = await ask(desk, "research_review", MARATHON)
    asked, calling, result = (await desk.thread(review.thread_id)).values["messages"]

    for messages, words in [
        ([asked, result], "a result without its call"),
        ([asked, calling], "left without its result"),
        ([{"type": "remove", "id": result["id"]}], "left without its result"),
        ([asked, calling, {"type": "human", "content": "wait"}, result], "left without its result"),
        ([result | {"tool_call_id": "other"}], "a result without its call"),
        ([asked, calling, result], "changes nothing"),
    ]:
        with pytest.raises(Invalid, match=words):
            await desk.decide(review, Edit.state({"messages": messages}))

    assert await waiting(desk) == [review]


async def test_a_new_message_supersedes_a_breakpoint(desk, model, apis):
    model.script(search(), "好的。")
    review = await ask(desk, "research_approve")

    thread = await run(desk, "research_approve", "算了", thread_id=review.thread_id)

    assert (thread.messages[-1].text, apis.searches) == ("好的。", [])
    with pytest.raises(Stale, match="Superseded"):
        await desk.decide(review, Approve())


async def test_a_failed_search_is_reported_and_the_run_goes_on(desk, model, apis):
    model.script(search())
    apis.trouble = 429
    outcome = await desk.decide(await ask(desk, "research_approve"), Approve())

    assert outcome.messages[0].status == "failed"
    assert model.heard == ["Web search reports too many requests or no credit. Try again later."]
