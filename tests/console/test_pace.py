"""Every kind of review from the keyboard, several at once, and the Threads page."""

import json

from playwright.sync_api import expect

from tests.support.browser import button, opened, press, rows, say, sees, visit
from tests.support.foreign import script
from tests.support.stack import eventually
from tests.support.talk import paused

INBOX = {
    "action_request": {"action": "refund", "args": {"amount": 3}},
    "config": {"allow_accept": True, "allow_edit": False, "allow_ignore": True},
}


def test_a_mixed_queue_is_cleared_from_the_keyboard(page, theirs):
    asked = [
        ("batched", script([1, 2])),
        ("per_call", script("no")),
        ("static", script("at a breakpoint")),
        ("question", {"ask": INBOX}),
        ("question", {"ask": "Which region?"}),
        ("order", {"note": ""}),
        ("nested_stop", {"note": "old"}),
    ]
    reviews = [paused(theirs, graph, task) for graph, task in asked]
    page.goto(theirs.console)

    def at(text):
        expect(opened(page)).to_contain_text(text)

    def types(key, on, text):
        press(page, key, on)
        expect(page.locator("input:focus, textarea:focus")).to_be_visible()
        page.keyboard.press("Control+a")
        page.keyboard.type(text)

    press(page, "j", "Approve all")
    at("per_call")
    page.keyboard.press("k")
    press(page, "a", "Approve all")
    at("per_call")
    press(page, "r", "Approve")
    page.keyboard.type("not today")  # before the field is there
    expect(page.get_by_label("Reason")).to_have_value("not today")
    press(page, "Control+Enter", "Send rejection")
    at("Paused before the step: tools")
    press(page, "a", "Approve")
    at("refund")
    expect(button(page, "Edit")).to_have_count(0)
    press(page, "a", "Approve")
    at("Which region?")
    button(page, "Send answer").click(trial=True)
    page.keyboard.type("red area")
    page.keyboard.press("Control+Enter")
    at("What shall I order?")
    button(page, "Send answer").click(trial=True)
    page.keyboard.type("1.5")
    page.keyboard.press("Control+Enter")
    sees(page, "This must be a whole number")
    page.keyboard.press("Escape")
    types("m", "Send answer", "12")
    page.keyboard.press("Control+Enter")
    at("sub/gated")
    types("s", "Approve", "new")
    expect(page.locator("svg .here").last).to_contain_text("gated")
    page.keyboard.press("Control+Enter")
    button(page, "Save and leave it waiting").click()
    sees(page, "Saved. It still waits.")
    expect(button(page, "keep")).to_have_count(0)  # the style sheet, which hides it, is still there
    press(page, "a", "Approve")

    sees(page, "Nothing is waiting")
    eventually(lambda: "z" in theirs.steps(reviews[-1]))
    assert sorted(map(str, theirs.acts())) == ["1", "2", "at a breakpoint"]
    assert [theirs.effects(review)[0][1] for review in reviews[3:6]] == [
        [{"type": "accept", "args": None}],
        "red area",
        {"size": 12, "rush": False},
    ]
    assert ("gated", "new") in theirs.effects(reviews[-1])


def test_exactly_the_selected_reviews_are_decided_and_each_has_its_outcome(page, theirs):
    reviews = {n: paused(theirs, "batched", script(n)) for n in ("one", "two", "taken", "left")}
    paused(theirs, "question", {"ask": "Which region?"})
    visit(page, theirs, reviews["one"])
    press(page, "x", "Approve")
    for text in ("two", "taken", "left", "Which region?"):
        rows(page, text).get_by_role("checkbox").check()

    button(page, "Approve selected").click()
    sees(page, "Left out: Question · Which region?")
    rows(page, "left").get_by_role("checkbox").uncheck()
    expect(page.locator('[class*="st-key-listed"] dd')).to_have_text(["one", "two", "taken"])
    theirs.cli("reject", reviews["taken"].id)
    paused(theirs, "batched", script("late"))
    button(page, "Approve these 3").dblclick()

    sees(page, "3 of 3 finished")
    outcomes = ["approved: act · one", "approved: act · two", "rejected this at"]
    expect(opened(page).locator(".notice")).to_contain_text(outcomes)
    assert sorted(theirs.acts()) == ["one", "two"]

    expect(rows(page)).to_have_count(3)
    page.get_by_label("All on this page").check()
    press(page, "Shift+R", "Reject selected")
    page.get_by_label("Reason").fill("closing")
    press(page, "Control+Enter", "Reject these 3")
    sees(page, "Nothing is waiting")
    sees(page, "3 of 3 finished")
    assert json.loads(theirs.cli("list", "--json").stdout) == []
    assert sorted(theirs.acts()) == ["one", "two"]


def test_a_finished_thread_is_found_continued_and_forked(page, theirs):
    review = paused(theirs, "batched", script("needle"))
    theirs.cli("approve", review.id)
    paused(theirs, "batched", script("hay"))
    page.goto(f"{theirs.console}/threads")
    expect(rows(page)).to_have_count(2)
    page.get_by_placeholder("Words in it").fill(" ＮＥＥＤＬＥ")
    page.keyboard.press("Enter")
    expect(rows(page)).to_have_count(1)
    rows(page).click()
    sees(page, "approved this at")

    say(page, script("again"))
    button(page, "Approve").click()
    expect(opened(page).get_by_text("act ran")).to_have_count(2)
    expect(opened(page)).to_contain_text("batched · Finished")
    page.get_by_role("tab", name="History").click()
    for back in range(1, 5):
        button(page, "Earlier").click()
        sees(page, f"Steps back: {back}")
    expect(page.locator("svg .here")).to_contain_text("HumanInTheLoop")
    button(page, "Fork from here").click()

    expect(button(page, "Approve")).to_be_visible()
    sees(page, "may already have run in the original")
    assert review.thread_id not in page.url
    page.get_by_role("link", name="Reviews").click()
    expect(rows(page, "again")).to_contain_text("Fork")
    assert theirs.acts() == ["needle", "again"]
