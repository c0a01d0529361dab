"""Several reviews at once, and the Threads page."""

import pytest
from playwright.sync_api import expect

from signoff import Approve, Reject
from tests.support.browser import button, opened, press, rows, say, sees, visit
from tests.support.foreign import script
from tests.support.talk import paused


@pytest.mark.heavy
def test_exactly_the_selected_reviews_are_decided_and_each_has_its_outcome(
    page, theirs, their_desk
):
    reviews = {n: paused(theirs, "batched", script(n)) for n in ("one", "two", "taken", "left")}
    paused(theirs, "question", {"ask": "Which region?"})
    visit(page, theirs, reviews["one"])
    expect(current := page.locator("ul.rows li:has([aria-current]) input")).to_be_attached()
    press(page, "x", "Approve")
    expect(current).to_be_checked()
    for text in ("two", "taken", "left", "Which region?"):
        rows(page, text).get_by_role("checkbox").check()

    button(page, "Approve selected").click()
    sees(page, "Left out: Question · Which region?")
    rows(page, "left").get_by_role("checkbox").uncheck()
    expect(page.locator('[class*="st-key-listed"] dd', has_not_text="ok")).to_have_text(
        ["one", "two", "taken"]
    )
    their_desk.decide(reviews["taken"], Reject())
    paused(theirs, "batched", script("late"))
    button(page, "Approve these 3").dblclick()

    sees(page, "3 of 3 finished")
    outcomes = ["approved: act · one", "approved: act · two", "rejected this at"]
    expect(opened(page).locator(".notice")).to_contain_text(outcomes)
    assert sorted(theirs.acts()) == ["one", "two"]

    expect(rows(page)).to_have_count(3)
    page.get_by_label("All on this page").check()
    button(page, "Reject selected").click()
    page.get_by_label("Reason").fill("closing")
    press(page, "Control+Enter", "Reject these 3")
    sees(page, "Nothing is waiting")
    sees(page, "3 of 3 finished")
    assert list(their_desk.waiting()) == []
    assert sorted(theirs.acts()) == ["one", "two"]


@pytest.mark.long
def test_a_finished_thread_is_found_continued_and_forked(page, theirs, their_desk):
    review = paused(theirs, "batched", script("needle"))
    their_desk.decide(review, Approve())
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
