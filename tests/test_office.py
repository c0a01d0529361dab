"""The office agent's conversations, through a real server."""

import threading

import pytest

from signoff import Approve, Edit, Invalid, Reject, Respond, RunFailed, Stale
from signoff.desk import Token
from tests.support.model import Failure, call, delete, mail
from tests.support.talk import INVITE, ask, run, user, waiting

REASON = "this is important customer data, archive it instead"


async def test_an_approved_mail_is_sent_once(desk, model, mailbox, office):
    model.script(mail(), "已发送。")
    review = await ask(desk, office)
    assert review.actions[0].args["to"] == "zhangsan@example.com"
    assert mailbox.recipients == []

    outcome = await desk.decide(review, Approve())

    assert mailbox.recipients == ["zhangsan@example.com"]
    assert mailbox.mails[0]["Subject"] == "会议邀请"
    assert outcome.messages[-1].text == "已发送。"
    assert await waiting(desk) == []


async def test_the_raw_sdk_approves_as_langchain_documents_it(sdk, model, mailbox):
    model.script(mail(), "已发送。")
    thread = (await sdk.threads.create())["thread_id"]
    await sdk.runs.wait(thread, "office", input=user(INVITE))

    command = {"resume": {"decisions": [{"type": "approve"}]}}
    state = await sdk.runs.wait(thread, "office", command=command)

    assert mailbox.recipients == ["zhangsan@example.com"]
    assert state["messages"][-1]["content"] == "已发送。"


async def test_an_edited_mail_goes_only_to_the_new_recipient(desk, model, mailbox, office):
    model.script(mail())
    outcome = await desk.decide(await ask(desk, office), Edit(to="lisi@example.com"))

    assert mailbox.recipients == ["lisi@example.com"]
    assert "Do not re-issue your original call" in model.heard[0]
    assert '"to": "lisi@example.com"' in model.heard[0]
    result = outcome.messages[0]
    assert (result.edited, result.call.args["to"]) == (True, "lisi@example.com")
    assert result.text == "The mail was sent to lisi@example.com."


async def test_a_rejected_delete_leaves_the_row_and_the_model_hears_why(
    desk, model, database, office
):
    model.script(delete("customers", "1"))
    await desk.decide(await ask(desk, office, "删除客户记录"), Reject(REASON))

    assert 1 in database.ids("customers")
    assert REASON in model.heard[0]
    assert "Do not repeat it" in model.heard[0]


async def test_a_repeated_call_shows_the_earlier_rejection(desk, model, office):
    model.script(delete("customers", "1"), delete("customers", "1"))
    outcome = await desk.decide(await ask(desk, office), Reject(REASON))

    (repeat,) = outcome.waiting
    (earlier,) = (await desk.thread(repeat.thread_id)).rejections(repeat.actions[0])
    assert (earlier.text, earlier.call.args) == (REASON, repeat.actions[0].args)


async def test_a_response_becomes_the_result(desk, model, office):
    model.script(call("ask_user", question="您喜欢什么颜色？"))
    review = await ask(desk, office)
    assert set(review.actions[0].allowed) == {"respond", "reject"}
    with pytest.raises(Invalid, match="does not allow approve"):
        await desk.decide(review, Approve())

    await desk.decide(review, Respond("我喜欢蓝色。"))

    assert model.heard == ["我喜欢蓝色。"]


async def test_each_of_two_decisions_reaches_its_own_call(desk, model, mailbox, database):
    model.script([mail(), delete("customers", "2")])
    review = await ask(desk, "office", "给张三发确认邮件，然后删除临时数据")

    await desk.decide(review, Approve(), Edit(table="temp_data", record_id="batch_001"))

    assert mailbox.recipients == ["zhangsan@example.com"]
    assert database.ids("temp_data") == ["batch_002", "batch_003", "batch_004", "batch_005"]
    assert database.ids("customers") == [1, 2, 3]


async def test_per_call_reviews_are_decided_one_by_one_in_any_order(desk, model, mailbox, database):
    model.script([mail(), delete("customers", "2"), mail("wangwu@example.com")])
    first, second, third = (await run(desk, "office_per_call")).reviews

    await desk.decide(third, Approve())
    await desk.decide(first, Approve())
    assert [review.id for review in await waiting(desk)] == [second.id]
    await desk.decide(second, Edit(table="temp_data", record_id="batch_001"))

    assert mailbox.recipients == ["wangwu@example.com", "zhangsan@example.com"]
    assert "batch_001" not in database.ids("temp_data")
    assert database.ids("customers") == [1, 2, 3]


async def test_tokens_and_the_pause_arrive_in_the_stream(sdk, model, database, office):
    seen = threading.Event()  # the model holds back the rest until its first token has arrived
    model.script(["我来", seen, "删除。", delete("logs", "1")], ["已经", seen, "删除。"])
    thread = (await sdk.threads.create())["thread_id"]

    async def stream(**request):
        seen.clear()
        tokens, pauses = [], []
        modes = {"stream_mode": ["updates", "messages"], "version": "v2"}
        async for part in sdk.runs.stream(thread, office, **modes, **request):
            if part["type"] == "messages/partial" and (text := part["data"][0]["content"]):
                tokens.append(text)
                seen.set()
            elif part["type"] == "updates":
                pauses += part["data"].get("__interrupt__", [])
        return tokens, pauses

    tokens, (pause,) = await stream(input=user("删除旧数据"))
    assert tokens[:2] == ["我来", "我来删除。"]
    assert 1 in database.ids("logs")

    approve = {"type": "approve"}
    answer = {"decisions": [approve]} if office == "office" else approve
    tokens, pauses = await stream(command={"resume": {pause["id"]: answer}})
    assert (tokens[:2], pauses) == (["已经", "已经删除。"], [])
    assert 1 not in database.ids("logs")


async def test_the_desk_streams_the_answer_after_a_decision(desk, model):
    seen = threading.Event()
    model.script(mail(), ["已经", seen, "发送。"])
    outcome = await desk.decide(await ask(desk, "office"), Approve(), wait=False)

    events = []
    async for event in desk.stream(outcome.run):
        events.append(event)
        if isinstance(event, Token):
            seen.set()

    assert [event.text for event in events if event.text] == [
        "The mail was sent to zhangsan@example.com.",
        "已经",
        "发送。",
        "已经发送。",
    ]


async def test_an_ungated_call_runs_once_beside_a_rejected_one(desk, model, mailbox, office):
    model.script([call("query_data", sql="SELECT count(*) FROM contacts"), mail()])
    outcome = await desk.decide(await ask(desk, office), Reject())

    assert mailbox.recipients == []
    assert len(model.heard) == 2
    assert sum("[3]" in result for result in model.heard) == 1
    assert outcome.messages[-1].text == "Done."


async def test_a_new_message_supersedes_the_review(desk, sdk, model, mailbox, office):
    model.script(mail(), "好的，不发了。", "还在。")
    review = await ask(desk, office)

    state = await sdk.runs.wait(review.thread_id, office, input=user("算了"))

    assert state["messages"][-1]["content"] == "好的，不发了。"
    assert "Superseded" in model.heard[0]
    assert await waiting(desk) == []
    with pytest.raises(Stale, match="Superseded") as stale:
        await desk.decide(review, Approve())
    assert stale.value.cause == "superseded"
    thread = await run(desk, office, "在吗", thread_id=review.thread_id)
    assert thread.messages[-1].text == "还在。"
    assert mailbox.recipients == []


async def test_superseding_does_not_deny_a_call_that_already_ran(desk, model, mailbox):
    model.script([mail(), delete("logs", "1")])
    first, _ = (await run(desk, "office_per_call")).reviews
    await desk.decide(first, Approve())

    await run(desk, "office_per_call", "算了", thread_id=first.thread_id)

    assert model.heard[0] == "The mail was sent to zhangsan@example.com."
    assert "did not run" in model.heard[1]
    assert mailbox.recipients == ["zhangsan@example.com"]


async def test_a_failing_tool_says_why_and_the_thread_goes_on(desk, model, mailbox, office):
    model.script(mail("nobody@example.com"), mail())
    outcome = await desk.decide(await ask(desk, office), Approve())

    assert outcome.messages[0].status == "failed"
    assert "No such user" in outcome.messages[0].text
    assert "No such user" in model.heard[0]
    await desk.decide(outcome.waiting[0], Approve())
    assert mailbox.recipients == ["zhangsan@example.com"]


async def test_the_model_is_told_the_schema(desk, model, database):
    database.run("CREATE TABLE invoices (number TEXT PRIMARY KEY, total INTEGER)")
    await run(desk, "office", "hello")

    prompt = model.requests[0]["messages"][0]["content"]
    assert "invoices(number TEXT, total INTEGER); primary key: number" in prompt


async def test_a_refused_key_is_a_sentence_and_the_thread_goes_on(desk, model, server):
    model.script(Failure(401, "Incorrect API key provided: sk-test-01***ef"))
    failed = await desk.start("office", "hello")
    with pytest.raises(RunFailed, match="did not accept the key. Check OPENAI_API_KEY") as error:
        await desk.wait(failed)

    assert "sk-test" not in str(error.value)
    assert "sk-test" not in (server.folder / ".signoff/logs/server.log").read_text()
    thread = await run(desk, "office", "again", thread_id=failed.thread_id)
    assert thread.messages[-1].text == "Done."


async def test_an_argument_that_the_tool_would_drop_is_never_dropped_unseen(desk, model, database):
    model.script(call("delete_record", table="logs", record_id=2, dry_run=True))
    review = await ask(desk, "office")
    assert "takes no dry_run" in review.actions[0].note

    args = {"table": "logs", "record_id": 2, "only_if_old": True}
    await desk.decide(review, Edit.call("delete_record", args))

    assert "takes no only_if_old, so it did not run" in model.heard[0]
    assert 2 in database.ids("logs")


@pytest.mark.every_case
@pytest.mark.parametrize(
    "said",
    [INVITE, [["system", "Be brief."], ["user", INVITE]], [{"role": "user", "content": INVITE}]],
    ids=["text", "pairs", "objects"],
)
async def test_messages_that_are_replayed_from_their_writes_keep_their_ids(desk, model, said):
    model.script(mail())
    thread = await run(desk, "office", {"messages": said})

    again = await desk.thread(thread.id)

    assert [each.id for each in again.messages] == [each.id for each in thread.messages]
