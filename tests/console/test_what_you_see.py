"""What runs is what was seen: repeats, half-typed edits, two reviewers, and hostile text."""

import json
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from signoff import BlockingDesk
from tests.support import web
from tests.support.browser import button, field, opened, press, rows, sees, send_edit, visit
from tests.support.foreign import script
from tests.support.stack import eventually
from tests.support.talk import paused


def acting(server, *values):
    return [paused(server, "batched", script(value)) for value in values]


def shows(page, text):
    expect(page.locator('[class*="st-key-card"]')).to_contain_text(text)


def slow_double_click(page):
    """Its second click comes once the next review takes clicks."""
    button(page, "Approve").click()
    shows(page, "second")
    button(page, "Approve").click(trial=True)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


def two_quick_clicks(page):
    """The second comes in the very frame in which the next review appears."""
    button(page, "Approve").click(trial=True)
    page.evaluate("""() => new Promise((done) => {
      const find = () => document.querySelector('[class*="st-key-approve--"] button');
      const first = find(), look = () => (find() && find() !== first ? done(find().click()) : requestAnimationFrame(look));
      first.click();
      look();
    })""")  # noqa: E501


def held(key):
    def hold(page):
        button(page, "Approve").click(trial=True)
        page.keyboard.down(key)
        shows(page, "second")
        button(page, "Approve").click(trial=True)
        button(page, "Approve").focus()
        for _ in range(5):
            page.keyboard.down(key)
        page.keyboard.up(key)

    return hold


def held_enter(page):
    button(page, "Approve").focus()
    held("Enter")(page)


@pytest.mark.parametrize("repeat", [slow_double_click, two_quick_clicks, held("a"), held_enter])
def test_a_repeat_never_decides_the_review_that_opens_next(page, theirs, repeat):
    visit(page, theirs, acting(theirs, "first", "second", "third")[0])

    repeat(page)

    sees(page, "act ran")
    page.wait_for_timeout(1000)
    shows(page, "second")
    assert theirs.acts() == ["first"]


def test_no_key_sends_the_old_arguments_while_an_edit_is_half_typed(page, theirs):
    visit(page, theirs, *acting(theirs, "old"))

    press(page, "e", "Approve")
    page.keyboard.type("aaa")  # before the field is there
    expect(field(page, "n")).to_be_focused()
    page.keyboard.press("Control+a")
    page.keyboard.type("a half")
    page.keyboard.press("Escape")
    page.keyboard.press("a")
    page.keyboard.press("x")
    press(page, "Shift+A", "Approve selected")
    sees(page, "You have begun another decision on it")
    expect(button(page, "Approve these 0")).to_be_disabled()
    page.keyboard.press("Escape")
    press(page, "Control+Enter", "Show changes")

    expect(page.locator(".diff .new")).to_have_text("a half")
    assert theirs.acts() == []
    press(page, "Control+Enter", "Send edited version")
    assert eventually(theirs.acts) == ["a half"]


def test_a_key_does_not_approve_what_is_scrolled_out_of_sight(page, theirs):
    earlier = [["user", "line\n" * 10]] * 15
    review = paused(theirs, "batched", {"messages": [*earlier, ["user", script("far")]]})
    page.goto(f"{theirs.console}/threads?thread={review.thread_id}")
    # The parts of a page arrive one by one: the list, which scrolls to the top, and the keyboard.
    expect(page.locator("ul.rows [aria-current]")).to_be_attached()
    page.wait_for_function("window.signoffListens")
    button(page, "Approve").wait_for()
    expect(button(page, "Approve")).not_to_be_in_viewport()

    page.keyboard.press("a")

    expect(button(page, "Approve")).to_be_in_viewport()
    page.wait_for_timeout(1500)
    assert theirs.acts() == []
    page.keyboard.press("a")
    assert eventually(theirs.acts) == ["far"]


def test_the_queue_moves_and_a_half_typed_word_stays(page, theirs):
    other, mine = acting(theirs, "other", "mine")
    visit(page, theirs, mine)
    button(page, "Edit").click()
    field(page, "n").fill("hal")

    acting(theirs, "newcomer")
    theirs.cli("reject", other.id)
    expect(rows(page)).to_contain_text(["mine", "newcomer"])
    expect(rows(page)).to_have_count(2)
    page.keyboard.type("f")
    rows(page, "newcomer").click()
    shows(page, "newcomer")
    rows(page, "mine").click()

    expect(field(page, "n")).to_have_value("half")


def test_of_two_reviewers_the_second_is_told_and_cannot_send(new_page, theirs):
    (review,) = acting(theirs, "old")
    alice, bob = new_page(), new_page(timezone_id="Asia/Kathmandu")
    for page in (alice, bob):
        visit(page, theirs, review)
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


def test_a_review_that_someone_changed_cannot_be_sent(page, theirs):
    review = paused(theirs, "stops", {"note": "old"})
    visit(page, theirs, review)

    theirs.cli("edit", review.id, "--state", '{"note": "new"}', "--stay")

    sees(page, "This review no longer waits")
    expect(button(page, "Approve")).to_be_disabled()
    button(page, "Open that review").click()
    button(page, "Approve").click()
    eventually(lambda: theirs.effects(review) == [("a", "old"), ("b", "new")])


def test_a_refused_decision_is_shown_and_what_was_typed_is_kept(page, theirs):
    visit(page, theirs, acting(theirs, "old", "next")[0])
    theirs.proxy.refuse("POST /threads/.*/runs")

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
    page.keyboard.press("j")

    sees(page, "Cut at 100,000 of 5,000,000 characters")


def test_the_browser_s_back_button_opens_the_review_before(page, theirs):
    first, _ = (paused(theirs, "batched", script(word)) for word in ("first", "second"))
    visit(page, theirs, first)
    rows(page, "second").click()
    expect(opened(page)).to_contain_text("second")
    page.wait_for_timeout(4000)  # for a refresh

    page.go_back()

    expect(opened(page)).to_contain_text("first")
