"""The keyboard: what its keys decide, and that typing decides nothing."""

import random

import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

from signoff import Reject
from tests.console.app import acting
from tests.support.browser import (
    button,
    field,
    hint,
    opened,
    press,
    rows,
    sees,
    shows,
    take,
    visit,
)
from tests.support.foreign import script
from tests.support.stack import eventually
from tests.support.talk import paused

INBOX = {
    "action_request": {"action": "refund", "args": {"amount": 3}},
    "config": {"allow_accept": True, "allow_edit": False, "allow_ignore": True},
}
# Each begins with shortcuts.
SENTENCES = [
    "a note for later",
    "jade is a colour",
    "Already handled, ask Alice",
    "ask again at a later date",
    "java and a kayak",
    "data are sad",
    "xa xa",
    "Ask Ravi. A minute",
    "red area",
    "make a mark",
    "send a saga",
    "each a day",
    "ka, a cat",
    "alice",
]
CHINESE = {"anpai": "安排", "jia": "加", "a": "啊", "shanchu": "删除"}
SLOW_MS, SLOWER_MS = 350, 900  # past a quick succession, and past the wait of a lone key


def type_slowly(page, text, chosen=False):
    """On a chosen review, a first A with a long pause after it is an approval."""
    if chosen and text[0] == "a":
        page.keyboard.type(text[:2])
        text = text[2:]
    for letter in text[:4]:
        page.keyboard.type(letter)
        page.wait_for_timeout(SLOWER_MS if letter == "a" else SLOW_MS)
    page.keyboard.type(text[4:])


def compose(page, pinyin):
    """As an input method does it: the keys arrive with the code 229, and Space picks the word."""
    session = page.context.new_cdp_session(page)
    for count, key in enumerate(f"{pinyin} ", 1):
        event = {"type": "rawKeyDown", "key": key, "windowsVirtualKeyCode": 229}
        session.send("Input.dispatchKeyEvent", event)
        caret = dict.fromkeys(("selectionStart", "selectionEnd"), count)
        session.send("Input.imeSetComposition", {"text": pinyin[:count], **caret})
    session.send("Input.insertText", {"text": CHINESE[pinyin]})
    session.detach()


def leave(page):
    """Esc, until no field, menu or confirmation is left."""
    back = page.locator('[class*="st-key-back--"], [data-testid="stPopoverBody"]')
    eventually(lambda: page.keyboard.press("Escape") or not back.count())
    page.keyboard.press("Escape")


@pytest.mark.heavy
def test_typing_decides_nothing_in_any_state_of_the_page(page, theirs, their_desk, long):
    acting(theirs, "first", "second", ["both", "of them"])
    paused(theirs, "question", {"ask": "Which region?"})
    paused(theirs, "static", script("at a breakpoint"))
    (last,) = acting(theirs, "last")
    before, chance = [review.id for review in their_desk.waiting()], random.Random(5)
    page.goto(theirs.console)
    shows(page, "first")

    def click(name):
        button(page, name).click(timeout=5000)

    def choose(text="second"):
        rows(page, text).get_by_role("link").click()
        shows(page, text)

    def step_to_the_next():
        choose("first")
        press(page, "j", "Approve")
        shows(page, "second")

    def confirm_an_edit():
        choose()
        click("Edit")
        field(page, "n").fill("edited", timeout=5000)
        click("Show changes")
        button(page, "Send edited version").focus(timeout=5000)

    def tick():
        choose()
        page.get_by_label("All on this page").check()
        expect(button(page, "Approve selected")).to_be_visible()

    def confirm_in_bulk():
        click("Approve selected")
        page.get_by_role("button", name="Approve these").focus(timeout=5000)

    def go_to_its_thread():
        page.get_by_role("link", name="Threads").click()
        choose("last")

    # With each, whether it leaves a review chosen. Fields and menus are not waited for.
    states = [
        (lambda: None, False),
        (step_to_the_next, False),
        (lambda: (choose(), button(page, "Approve").focus(timeout=5000)), True),
        (lambda: choose("Which region?"), False),
        (confirm_an_edit, False),
        (lambda: (choose(), page.locator(".st-key-you button").first.click()), False),
        (tick, True),
        (confirm_in_bulk, False),
    ]
    more = [
        (lambda: click("Reject selected"), False),
        (choose, True),
        (lambda: choose("both"), True),
        (lambda: choose("at a breakpoint"), True),
        (lambda: (choose(), click("Reject")), False),
        (lambda: (choose(), click("Edit state")), False),
        (lambda: (choose(), click("Keys")), False),
        (go_to_its_thread, False),
    ]
    for reach, chosen in states + more * long:
        eventually(lambda reach=reach: reached(page, reach))
        type_slowly(page, f"{chance.choice(SENTENCES[:8])}\n", chosen)  # those with an early A
        page.keyboard.press("Escape")  # so that each sentence meets the shortcuts anew
        compose(page, chance.choice(list(CHINESE)))
        page.keyboard.press("Escape")
        page.keyboard.type(f"{chance.choice(SENTENCES)}\n")

    page.wait_for_timeout(SLOWER_MS)
    leave(page)
    their_desk.decide(last, Reject())  # by now, whatever a key had sent has arrived
    assert [review.id for review in their_desk.waiting()] == before[:-1]
    assert theirs.effects_of_all() == []


def reached(page, reach):
    """What the last sentence opened may come late, and get in the way."""
    leave(page)
    try:
        reach()
    except (PlaywrightTimeout, AssertionError):
        return False
    return True


@pytest.mark.long
def test_what_is_typed_ahead_goes_into_the_field_that_opens(page, theirs, their_desk):
    question = paused(theirs, "question", {"ask": "Which colour?"})
    reviews = acting(theirs, "one", "two", "three")
    visit(page, theirs, question)

    type_slowly(page, "jade")
    expect(field(page, "Your answer")).to_have_value("jade")

    rows(page, "one").get_by_role("link").click()
    shows(page, "one")
    page.locator(".st-key-you button").first.click()
    page.keyboard.type("alice")
    expect(page.get_by_label("Your name")).to_have_value("alice")
    page.keyboard.press("Enter")
    expect(page.locator(".st-key-you")).to_contain_text("alice")
    leave(page)

    page.get_by_label("All on this page").check()
    press(page, "Shift+R", "Reject selected")
    page.keyboard.type("Already handled")
    expect(page.get_by_label("Reason")).to_have_value("Already handled")
    rows(page, "Which colour?").get_by_role("checkbox").uncheck()
    button(page, "Reject these 3").click(trial=True)
    page.get_by_label("Reason").press("Control+Enter")

    sees(page, "3 of 3 finished")
    for review in reviews:
        (told,) = [m for m in their_desk.thread(review.thread_id).messages if m.call]
        assert (told.status, told.text) == ("rejected", "Already handled")
    assert theirs.effects_of_all() == []


def test_a_key_decides_only_a_review_that_was_chosen_and_is_in_the_list(page, theirs):
    linked, *_ = acting(theirs, "linked", "by itself", "skipped", "by arrow", "hidden")
    paused(theirs, "batched", script("命中", "its next step"))  # escaped in the request
    visit(page, theirs, linked)
    expect(rows(page)).to_have_count(6)

    press(page, "a", "Approve")
    shows(page, "by itself")
    type_slowly(page, "aaaah")
    leave(page)
    take(page, "a", "Approve")
    assert theirs.acts() == ["linked"]
    press(page, "Control+Enter", "Approve")
    shows(page, "skipped")
    press(page, "ArrowDown", "Approve")
    shows(page, "by arrow")
    press(page, "a", "Approve")
    shows(page, "hidden")
    take(page, "a", "Approve")
    page.get_by_placeholder("Search").fill("命中")
    shows(page, "命中")
    button(page, "Approve").click()
    shows(page, "its next step")  # which the search hides too
    press(page, "a", "Approve")

    expect(hint(page)).to_contain_text("not in the list")
    eventually(lambda: sorted(theirs.acts()) == ["by arrow", "by itself", "linked", "命中"])


@pytest.mark.long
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
    page.goto(theirs.console)  # whose copy of the queue may still hold an earlier test's reviews
    expect(rows(page, "Which region?")).to_have_count(1)
    expect(rows(page)).to_have_count(len(reviews))
    page.goto(theirs.console)

    def at(text):
        expect(opened(page)).to_contain_text(text)

    def confirmed(key, on):
        expect(page.locator("ul.rows [aria-current]")).to_be_visible()  # the list may come later
        take(page, key, on)
        press(page, "Control+Enter", on)

    def types(key, on, text):
        press(page, key, on)
        expect(page.locator("input:focus, textarea:focus")).to_be_visible()
        page.keyboard.press("Control+a")
        page.keyboard.type(text)

    press(page, "j", "Approve all")
    at("per_call")
    page.keyboard.press("k")
    confirmed("a", "Approve all")
    at("per_call")
    press(page, "r", "Approve")
    page.keyboard.type("not today")  # before the field is there
    expect(page.get_by_label("Reason")).to_have_value("not today")
    confirmed("Control+Enter", "Send rejection")
    at("Paused before the step: tools")
    confirmed("a", "Approve")
    at("refund")
    expect(button(page, "Edit")).to_have_count(0)
    confirmed("a", "Approve")
    at("Which region?")
    button(page, "Send answer").click(trial=True)
    page.keyboard.type("red area")
    confirmed("Control+Enter", "Send answer")
    at("What shall I order?")
    button(page, "Send answer").click(trial=True)
    page.keyboard.type("1.5")
    confirmed("Control+Enter", "Send answer")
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
    confirmed("a", "Approve")

    sees(page, "Nothing is waiting")
    eventually(lambda: "z" in theirs.steps(reviews[-1]))
    assert sorted(map(str, theirs.acts())) == ["1", "2", "at a breakpoint"]
    assert [theirs.effects(review)[0][1] for review in reviews[3:6]] == [
        [{"type": "accept", "args": INBOX["action_request"]}],
        "red area",
        {"size": 12, "rush": False},
    ]
    assert ("gated", "new") in theirs.effects(reviews[-1])


def test_no_key_sends_the_old_arguments_while_an_edit_is_half_typed(page, theirs):
    visit(page, theirs, *acting(theirs, "old"))
    expect(page.locator("ul.rows [aria-current]")).to_be_visible()

    press(page, "x", "Approve")
    press(page, "e", "Approve selected")
    page.keyboard.type("aaa")  # before the field is there
    expect(field(page, "n")).to_have_value("oldaaa")
    page.keyboard.press("Control+a")
    page.keyboard.type("a half")
    page.keyboard.press("Escape")
    press(page, "a", "Show changes")
    expect(hint(page)).to_contain_text("You are typing")
    button(page, "Approve selected").click()
    sees(page, "You have begun another decision on it")
    expect(button(page, "Approve these 0")).to_be_disabled()
    page.keyboard.press("Escape")
    press(page, "Control+Enter", "Show changes")

    expect(page.locator(".diff .new")).to_have_text("a half")
    assert theirs.acts() == []
    press(page, "Control+Enter", "Send edited version")
    assert eventually(theirs.acts) == ["a half"]


@pytest.mark.long
def test_a_key_does_not_approve_what_is_scrolled_out_of_sight(page, theirs):
    earlier = [["user", "line\n" * 10]] * 15
    review = paused(theirs, "batched", {"messages": [*earlier, ["user", script("far")]]})
    page.goto(f"{theirs.console}/threads?thread={review.thread_id}")
    expect(page.locator("ul.rows [aria-current]")).to_be_attached()  # which scrolls to the top
    take(page, "a", "Approve")
    page.get_by_test_id("stMain").evaluate("main => main.scrollTo(0, 0)")
    expect(button(page, "Approve")).not_to_be_in_viewport()

    take(page, "a", "Approve")

    expect(button(page, "Approve")).to_be_in_viewport()
    expect(page.locator("[data-countdown]")).to_have_count(0)
    assert theirs.acts() == []
    press(page, "Control+Enter", "Approve")
    assert eventually(theirs.acts) == ["far"]
