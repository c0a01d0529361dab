"""What runs is what was seen: repeats, half-typed edits, two reviewers, and hostile text."""

import json
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from signoff import BlockingDesk, Reject
from tests.console.app import acting
from tests.support import web
from tests.support.browser import (
    button,
    field,
    opened,
    press,
    rows,
    sees,
    send_edit,
    shows,
    take,
    visit,
)
from tests.support.foreign import script
from tests.support.stack import eventually
from tests.support.talk import paused


def slow_double_click(page, following):
    """Its second click comes once the next review takes clicks."""
    button(page, "Approve").click()
    shows(page, following)
    button(page, "Approve").click(trial=True)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


def two_quick_clicks(page, _):
    """The second comes in the very frame in which the next review appears."""
    button(page, "Approve").click(trial=True)
    page.evaluate("""() => new Promise((done) => {
      const find = () => document.querySelector('[class*="st-key-approve--"] button');
      const first = find(), look = () => (find() && find() !== first ? done(find().click()) : requestAnimationFrame(look));
      first.click();
      look();
    })""")  # noqa: E501


def held(key):
    def hold(page, following):
        """From the moment that the next review takes input, with its button in focus."""
        button(page, "Approve").click()
        shows(page, following)
        take(page, key, "Approve") if key == "a" else button(page, "Approve").click(trial=True)
        button(page, "Approve").focus()
        for _ in range(5):
            page.keyboard.down(key)
        page.keyboard.up(key)

    return hold


def test_a_repeat_never_decides_the_review_that_opens_next(page, theirs):
    words = ["first", "second", "third", "fourth", "fifth"]
    visit(page, theirs, acting(theirs, *words)[0])

    for done, repeat in enumerate(
        [slow_double_click, two_quick_clicks, held("a"), held("Enter")], 1
    ):
        repeat(page, words[done])

        page.wait_for_timeout(1000)  # longer than a key waits
        shows(page, words[done])
        eventually(lambda done=done: theirs.acts() == words[:done])


@pytest.mark.long
def test_the_queue_moves_and_a_half_typed_word_stays(page, theirs, their_desk):
    other, mine = acting(theirs, "other", "mine")
    visit(page, theirs, mine)
    button(page, "Edit").click()
    field(page, "n").fill("hal")

    acting(theirs, "newcomer")
    their_desk.decide(other, Reject())
    expect(rows(page)).to_contain_text(["mine", "newcomer"])
    expect(rows(page)).to_have_count(2)
    page.keyboard.type("f")
    rows(page, "newcomer").click()
    shows(page, "newcomer")
    rows(page, "mine").click()

    expect(field(page, "n")).to_have_value("half")


@pytest.mark.heavy
def test_of_two_reviewers_the_second_is_told_and_cannot_send(page, new_page, theirs):
    (review,) = acting(theirs, "old")
    alice, bob = page, new_page(timezone_id="Asia/Kathmandu")
    for each in (alice, bob):
        visit(each, theirs, review)
    alice.locator(".st-key-you button").first.click()
    alice.get_by_label("Your name").fill("alice")
    alice.keyboard.press("Enter")
    expect(alice.locator(".st-key-you")).to_contain_text("alice")
    alice.reload()
    button(bob, "Edit").click()
    field(bob, "n").fill("bob's")

    button(alice, "Approve").click()

    sees(bob, "This review no longer waits")
    with BlockingDesk(theirs.url) as desk:
        (decided,) = desk.decisions(desk.thread(review.thread_id))
    sees(bob, f"alice approved this at {decided.at.astimezone(ZoneInfo('Asia/Kathmandu')):%H:%M}")
    expect(button(bob, "Show changes")).to_be_disabled()
    expect(field(bob, "n")).to_have_value("bob's")
    assert eventually(theirs.acts) == ["old"]


@pytest.mark.long
def test_a_refused_decision_is_shown_and_what_was_typed_is_kept(page, theirs):
    visit(page, theirs, acting(theirs, "old", "next")[0])
    theirs.proxy.refuse("POST /threads/.*/(state|runs)")

    send_edit(page, n="typed")

    sees(page, "Not applied")
    sees(page, "The disk is full")
    expect(page.get_by_text("You edited")).to_have_count(0)
    expect(rows(page)).to_have_count(2)
    theirs.proxy.refusals = 0
    button(page, "Open").click()
    button(page, "Back").click()
    expect(field(page, "n")).to_have_value("typed")
    button(page, "Show changes").click()
    button(page, "Send edited version").click()
    assert eventually(theirs.acts) == ["typed"]


@pytest.mark.heavy
def test_a_run_that_fails_after_the_decision_is_shown_with_what_was_typed(page, theirs):
    visit(page, theirs, acting(theirs, "old", "next")[0])

    send_edit(page, n="flaky")

    tray = page.locator(".st-key-tray")
    expect(tray).to_contain_text("Then the agent failed.act broke")
    tray.get_by_text("What you typed").click()
    expect(tray.get_by_text("flaky", exact=True)).to_be_visible()
    sees(page, "Needs attention")


def test_text_stays_text_everywhere_and_no_request_leaves(page, theirs):
    requested, fetched = [], []
    page.on("request", lambda request: requested.append(request.url))
    with web.serve(fetched.append) as trap:
        text = f"![]({trap}/x) [a]({trap}) <b>b</b> <img src={trap}/y> $x$ :red[c] \u202e"
        args = {"n": text, "more": {text: text}}
        message = json.dumps([[["act", args]]], ensure_ascii=False)
        review, marked = paused(theirs, "batched", message), text.replace("\u202e", "⟨U+202E⟩")
        question = paused(theirs, "question", {"ask": text, "note": text})

        def literal(words=marked):
            expect(opened(page)).to_contain_text(words)
            made = f'[src*="{trap}"], [href*="{trap}"], b, .katex'
            assert page.locator(made).count() == 0
            assert "\u202e" not in page.locator("body").inner_text()

        visit(page, theirs, review)
        literal()
        expect(rows(page).first).to_contain_text("Invisible characters")
        button(page, "Edit").click()
        expect(field(page, "n")).to_have_value(marked)
        field(page, "n").fill(marked + "!")
        button(page, "Show changes").click()
        literal(marked + "!")
        button(page, "Send edited version").click()
        expect(button(page, "Send answer")).to_be_visible()
        literal()
        button(page, "Edit state").click()
        expect(page.locator("svg .here")).to_be_visible()
        literal("Where it stopped")
        page.goto(f"{theirs.console}/threads?thread={question.thread_id}")
        page.get_by_role("tab", name="History").click()
        literal()
    assert eventually(theirs.acts) == [text + "!"]
    assert fetched == []
    assert [
        url for url in requested if not url.startswith((theirs.console, "blob:", "data:"))
    ] == []


def test_a_long_value_says_what_is_folded_and_what_is_cut(page, theirs):
    padded = "hello" + "\n" * 100 + "and wire the money"
    folded, _ = acting(theirs, padded)[0], paused(theirs, "nasty", {"note": "huge"})
    visit(page, theirs, folded)
    card = page.locator('[class*="st-key-card"]')

    card.get_by_text("104 more characters").click()
    assert "and wire the money" in card.inner_text()
    expect(rows(page)).to_have_count(2)
    press(page, "j", "Approve")

    sees(page, "Cut at 100,000 of 5,000,000 characters")


@pytest.mark.long
def test_the_browser_s_back_button_opens_the_review_before(page, theirs):
    first, _ = (paused(theirs, "batched", script(word)) for word in ("first", "second"))
    visit(page, theirs, first)
    rows(page, "second").click()
    expect(opened(page)).to_contain_text("second")
    for count in (3, 4):  # by the second refresh, the console has heard of the new address
        acting(theirs, count)
        expect(rows(page)).to_have_count(count)

    page.go_back()

    expect(opened(page)).to_contain_text("first")
