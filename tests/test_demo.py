"""With no key at all, the demo model drives the real graphs and tools."""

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
