"""With no key at all, the demo model drives the real graphs and tools."""

import contextlib
import sqlite3

import pytest

from graphs.demo import DemoModel
from graphs.tools.mail import send_email
from signoff import Approve, Desk, Edit, Reject, Respond
from tests.support.talk import ask, run
from tests.support.world import parse_mail


@pytest.fixture
async def desk(demo):
    async with Desk(demo.url) as desk:
        yield desk


def test_the_sample_database_is_there_from_the_first_start(keyless):
    assert set(keyless.first_start) == {"contacts", "customers", "temp_data", "logs"}
    assert all(keyless.first_start.values())


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("给张三发一封会议邀请邮件", ["zhangsan@example.com"]),
        ("请给李四发个邮件。", ["lisi@example.com"]),
        ("Send Zhang San a meeting invitation", ["zhangsan@example.com"]),
        ("EMAIL bob@example.org about the meeting", ["bob@example.org"]),
        ("给张三发确认邮件，然后删除临时数据", ["zhangsan@example.com", "temp_data batch_002"]),
        (
            "Email zhangsan a confirmation, then delete the temp data",
            ["zhangsan@example.com", "temp_data batch_002"],
        ),
        ("删除旧数据", ["logs 1"]),
        ("Delete old data", ["logs 1"]),
        ("删除客户２的记录", ["customers 2"]),
        ("问问我喜欢什么颜色", ["您喜欢什么颜色？"]),
        ("Ask me for my favourite colour", ["Which colour do you like?"]),
        ("How many customers are there?", ["SELECT count(*) FROM customers"]),
        ("不要给张三发邮件", []),
        ("Send a mail to someone I have not named", []),
    ],
)
def test_requests_and_their_near_variants(request_, expected):
    answer = DemoModel().bind_tools([send_email]).invoke(request_)
    args = [call["args"] for call in answer.tool_calls]
    assert [each.get("to") or " ".join(each.values()) for each in args] == expected


async def test_mail_and_delete(desk, demo):
    review = await ask(desk, "office", "给张三发确认邮件，然后删除临时数据")
    edit = Edit(table="temp_data", record_id="batch_001")
    outcome = await desk.decide(review, Approve(), edit)

    assert [parse_mail(mail.read_bytes())["To"] for mail in demo.outbox] == ["zhangsan@example.com"]
    assert demo.database.ids("temp_data")[0] == "batch_002"
    assert outcome.messages[-1].text.startswith("【演示模型】")
    assert "was not sent" in outcome.messages[-1].text
    assert outcome.waiting == ()


async def test_it_reports_a_rejection_and_a_response_and_does_not_try_again(desk, demo, office):
    rejected = await desk.decide(await ask(desk, office, "Delete customer 1"), Reject("archive it"))
    answered = await desk.decide(await ask(desk, office, "问我颜色"), Respond("我喜欢蓝色。"))

    assert "was rejected and did not run. archive it" in rejected.messages[-1].text
    assert "我喜欢蓝色。" in answered.messages[-1].text
    assert (rejected.waiting, demo.database.ids("customers")) == ((), [1, 2, 3])


async def test_for_anything_else_it_says_how_to_set_a_key(desk):
    answer = (await run(desk, "office", "Write a poem")).messages[-1]
    assert answer.model == "demo"
    assert "cannot help" in answer.text
    assert "OPENAI_API_KEY" in answer.text


@pytest.mark.parametrize("request_", ["删除30天前的日志记录", "Delete logs older than 30 days"])
async def test_the_dba_backs_up_when_asked_and_tries_again(desk, demo, request_):
    review = await ask(desk, "dba", request_)
    (again,) = (await desk.decide(review, Reject("Please back it up first"))).waiting
    await desk.decide(again, Approve())

    sizes = {name[:11]: len(rows) for name, rows in demo.database.dump().items()}
    assert (sizes["logs"], sizes["logs_backup"]) == (6, 16)


@pytest.mark.parametrize(("first", "city"), [(Approve(), "Beijing"), (Respond("杭州"), "Hangzhou")])
async def test_the_forecaster_follows_the_context_or_the_response(desk, first, city):
    review = await ask(desk, "weather", "what is weather outside?", context={"user_id": "2"})
    (second,) = (await desk.decide(review, first)).waiting
    assert second.actions[0].args == {"city": city}

    forecast = (await desk.decide(second, Approve())).messages[-1].call.args
    assert forecast["weather_conditions"].startswith(f"{city}, China: rain")


async def test_the_researcher_answers_from_the_result_and_invents_none(desk):
    review = await ask(desk, "research_review", "2024年北京半程马拉松的前3名成绩是多少")
    assert "not configured: set SERPER_API_KEY" in review.results[0].text
    outcome = await desk.decide(review, Edit.result("甲 1:00:01"))
    assert "甲 1:00:01" in outcome.messages[-1].text

    drawing = await ask(desk, "research_approve", "请帮我绘制一幅老爷爷爬山的图片")
    assert drawing.title == "openai_dalle"


@pytest.mark.parametrize(
    "graph", ["office", "office_per_call", "research_approve", "research_review", "weather", "dba"]
)
async def test_a_later_turn_does_not_store_the_conversation_again(demo, desk, graph):
    first = await desk.start(graph, "Remember the marmalade")
    await desk.wait(first)

    def copies():
        with contextlib.closing(sqlite3.connect(demo.folder / ".signoff/state.db")) as database:
            query = "SELECT checkpoint FROM checkpoints WHERE thread_id = ?"
            return sum(b"marmalade" in row for (row,) in database.execute(query, [first.thread_id]))

    before = copies()
    await desk.wait(await desk.start(graph, "Hello", thread_id=first.thread_id))

    assert copies() == before > 0
    assert "marmalade" in (await desk.thread(first.thread_id)).messages[0].text
