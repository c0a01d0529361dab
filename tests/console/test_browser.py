"""The console in Chromium."""

import threading

from langgraph_sdk import get_sync_client
from playwright.sync_api import expect

from tests.support import stack, web
from tests.support.browser import button, give_task, sees
from tests.support.model import call, delete, mail
from tests.support.talk import INVITE, paused
from tests.support.world import parse_mail


def test_the_first_run_with_no_key(page, demo):
    give_task(page, demo.console, INVITE)
    sees(page, "zhangsan@example.com")
    sees(page, "Demo model")
    assert demo.outbox == []

    button(page, "Edit").click()
    page.get_by_label("to", exact=True).fill("lisi@example.com")
    button(page, "Send edited version").click()

    sees(page, "send_email ran as edited")
    sees(page, "【演示模型】send_email 的结果")
    assert [parse_mail(saved.read_bytes())["To"] for saved in demo.outbox] == ["lisi@example.com"]


def test_a_review_appears_is_edited_and_the_answer_streams_in(page, server, model, mailbox):
    go_on = threading.Event()
    model.script(mail(), ["邮件已经", go_on, "发给李四。"])
    page.goto(server.console)
    sees(page, "Nothing is waiting")
    paused(server)

    button(page, "Edit").click()
    page.get_by_label("to", exact=True).fill("lisi@example.com")
    button(page, "Send edited version").click()

    sees(page, "邮件已经")
    go_on.set()
    sees(page, "邮件已经发给李四。")
    sees(page, "Nothing is waiting")
    assert mailbox.recipients == ["lisi@example.com"]
    assert mailbox.mails[0].get_content() == "周五 15:00\n三楼会议室"


def test_a_double_click_and_a_second_tab_run_one_call(new_page, server, model, mailbox, database):
    model.script(mail(), delete("customers", "1"))
    link = f"{server.console}/?review={paused(server).id}"
    first, second = new_page(), new_page()
    for page in (first, second):
        page.goto(link)
        expect(button(page, "Approve")).to_be_visible()

    button(first, "Approve").dblclick()
    sees(first, "The agent now waits on delete_record")
    second.reload()
    sees(second, "approved this at")

    assert mailbox.recipients == ["zhangsan@example.com"]
    assert 1 in database.ids("customers")


def test_several_actions_get_a_decision_each(page, server, model, mailbox, database):
    model.script([mail(), delete("logs", 1)])
    page.goto(f"{server.console}/?review={paused(server).id}")
    expect(button(page, "Approve all")).to_be_visible()

    button(page, "Approve").first.click()
    expect(button(page, "Send decisions")).to_be_disabled()
    button(page, "Edit").last.click()
    page.get_by_label("table", exact=True).fill("customers")
    button(page, "Send decisions").click()

    sees(page, "Done.")
    assert '{"table": "customers", "record_id": 1}' in model.heard[1]
    assert (mailbox.recipients, database.ids("customers")) == (["zhangsan@example.com"], [2, 3])


def test_reject_then_respond_in_chinese(new_page, server, model, mailbox):
    model.script(mail(), mail(), call("ask_user", question="您喜欢什么颜色？"))
    page = new_page("zh-CN")
    page.goto(f"{server.console}/?review={paused(server).id}")

    for reason in ("先别发", "还是别发"):
        button(page, "拒绝").click()
        page.get_by_label("理由").fill(reason)
        button(page, "确认拒绝").click()
        button(page, "打开这项审批").click()
        if reason == "先别发":
            sees(page, "完全相同的调用此前已被拒绝")
    page.get_by_label("你的回复").fill("我喜欢蓝色。")
    button(page, "发送回复").click()

    sees(page, "Done.")
    assert "先别发" in model.heard[0]
    assert (model.heard[2], mailbox.recipients) == ("我喜欢蓝色。", [])


def test_text_from_the_model_stays_text(page, server, model):
    fetched = []
    with web.serve(fetched.append) as trap:
        hostile = f"![]({trap}/x) <b>bold</b> $x$ \u202e"
        model.script(
            [
                hostile,
                call("send_email", to=hostile, subject="", body=hostile, **{hostile: hostile}),
            ]
        )
        page.goto(f"{server.console}/?review={paused(server, message=hostile).id}")
        sees(page, f"![]({trap}/x) <b>bold</b> $x$ ⟨U+202E⟩")
        button(page, "Edit").click()
        expect(button(page, "Send edited version")).to_be_visible()
        assert page.locator(f'[src*="{trap}"], [href*="{trap}"], b, .katex').count() == 0
    assert fetched == []


def test_with_the_server_down_it_says_how_to_start_it(page, tmp_path):
    with stack.console(tmp_path, f"127.0.0.1:{stack.free_port()}") as alone:
        for path in ("", "/task"):
            page.goto(alone.console + path)
            sees(page, "The server is not answering")
            sees(page, "signoff up")


def test_on_the_task_page_the_next_review_does_not_slide_under_the_pointer(
    page, server, model, mailbox
):
    model.script([mail(), mail("lisi@example.com")])
    page.goto(f"{server.console}/task?thread={paused(server, 'office_per_call').thread_id}")
    expect(button(page, "Approve")).to_have_count(2)

    button(page, "Approve").last.click()
    sees(page, "The agent now waits on send_email")
    expect(button(page, "Approve")).to_have_count(0)
    button(page, "Open that review").click()
    button(page, "Approve").click()

    sees(page, "Done.")
    assert mailbox.recipients == ["lisi@example.com", "zhangsan@example.com"]


def test_a_jammed_thread_shows_its_error_and_is_repaired(page, server, model, mailbox):
    model.script(mail())
    with get_sync_client(url=server.url, api_key=None) as sdk:
        malformed = {"resume": {"decisions": []}}
        sdk.runs.wait(paused(server).thread_id, "office", command=malformed, raise_error=False)
    page.goto(server.console)
    sees(page, "Number of human decisions (0)")

    button(page, "Repair").click()
    button(page, "Approve").click()

    sees(page, "Done.")
    assert mailbox.recipients == ["zhangsan@example.com"]
