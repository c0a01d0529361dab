"""Deciding the office agent's reviews in Chromium."""

import threading

import pytest
from playwright.sync_api import expect

from tests.support.browser import button, field, opened, press, rows, say, sees, send_edit, visit
from tests.support.model import call, delete, mail
from tests.support.talk import INVITE, paused
from tests.support.world import parse_mail


def test_the_first_run_with_no_key(page, demo):
    page.goto(f"{demo.console}/task")
    say(page, INVITE)
    sees(page, "zhangsan@example.com")
    sees(page, "Demo model")
    assert demo.outbox == []

    send_edit(page, to="lisi@example.com")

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
    field(page, "to").fill("lisi@example.com")
    button(page, "Show changes").click()
    expect(page.locator(".diff del")).to_have_text("zhangsan")
    expect(page.locator(".diff ins")).to_have_text("lisi")
    assert mailbox.recipients == []
    button(page, "Send edited version").click()

    sees(page, "邮件已经")
    go_on.set()
    sees(page, "邮件已经发给李四。")
    sees(page, "Nothing is waiting")
    assert mailbox.recipients == ["lisi@example.com"]
    assert mailbox.mails[0].get_content() == "周五 15:00\n三楼会议室"


@pytest.mark.long
def test_the_next_review_opens_while_the_agent_still_works(page, server, model, mailbox):
    go_on = threading.Event()
    model.script(mail(), mail("lisi@example.com"), [go_on, "Sent."])
    first, _ = paused(server), paused(server)
    visit(page, server, first)

    button(page, "Approve").click()

    expect(opened(page)).to_contain_text("lisi@example.com")
    expect(rows(page)).to_have_count(1)
    sees(page, "The agent is working")
    go_on.set()
    sees(page, "send_email ran")
    assert mailbox.recipients == ["zhangsan@example.com"]


@pytest.mark.long
def test_several_actions_get_a_decision_each(page, server, model, mailbox, database):
    model.script([mail(), delete("logs", 1)])
    visit(page, server, paused(server))
    expect(button(page, "Approve all")).to_be_visible()

    button(page, "Approve").first.click()
    expect(button(page, "Send decisions")).to_be_disabled()
    button(page, "Edit").last.click()
    field(page, "table").fill("customers")
    button(page, "Show changes").click()
    sees(page, "The edited call has no preview")
    button(page, "Send decisions").click()

    sees(page, "Done.")
    assert '{"table": "customers", "record_id": 1}' in model.heard[1]
    assert (mailbox.recipients, database.ids("customers")) == (["zhangsan@example.com"], [2, 3])


@pytest.mark.long
def test_reject_then_respond_in_chinese_on_a_phone(new_page, server, model, mailbox):
    model.script(mail(), mail(), call("ask_user", question="您喜欢什么颜色？"))
    page = new_page("zh-CN", 390, is_mobile=True, has_touch=True, color_scheme="dark")
    visit(page, server, paused(server))
    expect(button(page, "批准")).to_be_in_viewport(ratio=1)
    expect(opened(page).get_by_text("zhangsan@example.com").first).to_be_in_viewport(ratio=1)
    main = page.get_by_test_id("stMain")
    assert main.evaluate("main => main.scrollWidth") == 390
    assert page.locator(".st-key-bar").evaluate(DARKNESS) > 0.8

    for reason in ("先别发", "还是别发"):
        button(page, "拒绝").tap()
        page.get_by_label("理由").fill(reason)
        button(page, "确认拒绝").tap()
        sees(page, "完全相同的调用此前已被拒绝" if reason == "先别发" else "您喜欢什么颜色")
    field(page, "你的回复").fill("我喜欢蓝色。")
    button(page, "发送回复").tap()

    sees(page, "Done.")
    assert "先别发" in model.heard[0]
    assert (model.heard[2], mailbox.recipients) == ("我喜欢蓝色。", [])


DARKNESS = "bar => 1 - getComputedStyle(bar).backgroundColor.match(/\\d+/)[0] / 255"


@pytest.mark.long
def test_a_failed_tool_stays_on_screen_until_it_is_dismissed(page, server, model):
    model.script(delete("customers", 99), mail(), mail())
    first, *_ = paused(server), paused(server), paused(server)
    visit(page, server, first)
    button(page, "Approve").click()
    sees(page, "delete_record did not succeed")
    button(page, "Approve").click()
    success = page.locator(".st-key-tray").get_by_text("send_email ran")
    expect(success).to_be_visible()

    page.get_by_role("link", name="Threads").click()
    expect(rows(page)).to_have_count(3)
    expect(success).to_have_count(0)
    sees(page, "delete_record did not succeed")
    press(page, "d", "Dismiss")

    expect(page.get_by_text("did not succeed")).to_have_count(0)
