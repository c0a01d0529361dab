"""The research, weather and DBA agents in Chromium."""

import os

import pytest
from playwright.sync_api import expect

from tests.console.app import App
from tests.support.browser import button, rows, say, sees
from tests.support.model import answer, call, delete
from tests.support.talk import paused


@pytest.mark.long
def test_the_picture_shows_in_a_console_that_shares_no_files(page, server, model, in_process):
    model.script(call("openai_dalle", query="老爷爷爬山"))
    review = paused(server, "research_approve")
    page.goto(f"{server.console}/?review={review.id}")
    button(page, "Approve").click()
    sees(page, "Done.")
    expect(page.get_by_test_id("stImage").locator("img")).to_have_js_property("naturalWidth", 96)

    os.environ["SIGNOFF_URL"] = server.url  # this process has neither its folder nor its home
    assert len(App(review).at.get("image")) == 1


@pytest.mark.long
def test_a_result_is_replaced_and_the_next_pause_is_rejected(page, server, model):
    model.script(call("google_serper", query="a"), call("google_serper", query="b"))
    page.goto(f"{server.console}/?review={paused(server, 'research_review').id}")
    sees(page, "The winner ran 1:03:44")

    button(page, "Replace result").click()
    page.get_by_role("textbox", name="Result of google").fill("甲 1:00:01")
    button(page, "Replace and continue").click()
    button(page, "Reject").click()
    button(page, "Send rejection").click()

    sees(page, "Nothing is waiting")
    assert (model.heard, len(model.requests)) == (["甲 1:00:01"], 2)


@pytest.mark.long
def test_the_context_form_and_the_structured_answer(page, server, model):
    model.script(
        call("get_user_location"), answer(punny_response="京喜连连", weather_conditions="晴")
    )
    page.goto(f"{server.console}/task")
    page.get_by_role("combobox", name="Agent").click()
    page.get_by_role("option", name="weather").click()
    page.get_by_label("user").fill("2")
    say(page, "what is weather outside?")

    button(page, "Approve").click()

    expect(page.locator(".message.tool dl").last).to_contain_text("punny_response京喜连连")
    assert model.heard == ["Beijing"]


@pytest.mark.heavy
def test_a_preview_shows_rows_changes_and_warnings(page, server, model, database):
    database.run("UPDATE customers SET name = '<b>x</b>' WHERE id = 1")
    model.script(call("execute_sql", query="UPDATE customers SET tier = 'bronze'"))
    page.goto(f"{server.console}/?review={paused(server, 'dba').id}")

    for words in ("Rows it would touch: 3", "No WHERE", "silver → bronze", "<b>x</b>"):
        sees(page, words)
    expect(rows(page)).to_contain_text("No WHERE")
    expect(button(page, "Edit")).to_have_count(0)
    button(page, "Approve").click()

    sees(page, "UPDATE done: 3 rows")
    assert database.run("SELECT DISTINCT tier FROM customers") == [("bronze",)]


@pytest.mark.heavy
def test_a_call_that_a_state_edit_changes_has_lost_its_preview(server, model, in_process):
    model.script(delete("logs", 1))
    os.environ["SIGNOFF_URL"] = server.url
    app = App(paused(server)).sees("Rows it would touch").click("Edit state")
    app.fill(table="customers")

    app.click("Show changes").sees("table customers record_id 1 The edited call has no preview.")

    assert "Rows it would touch" not in app.text
