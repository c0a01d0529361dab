import contextlib

from playwright.sync_api import expect, sync_playwright

from tests.support import programs

expect.set_options(timeout=30_000)


@contextlib.contextmanager
def chromium():
    path = programs.need(programs.chromium)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, name):
    return page.get_by_label(name, exact=True)


def rows(page, text=None):
    return page.locator("ul.rows li:has(a)", has_text=text)


def opened(page):
    """The right pane."""
    return page.locator(".st-key-open")


def sees(page, text):
    expect(page.get_by_text(text).filter(visible=True).first).to_be_visible()


def press(page, key, on):
    """A shortcut, once the button that it stands for takes input."""
    expect(button(page, on)).to_have_count(1)  # the last review's buttons have gone
    button(page, on).click(trial=True)
    page.keyboard.press(key)


def visit(page, running, review):
    page.goto(f"{running.console}/?review={review.id}")
    expect(page.locator(".st-key-bar")).to_be_visible()


def send_edit(page, **values):
    button(page, "Edit").click()
    for name, text in values.items():
        field(page, name).fill(text)
    button(page, "Show changes").click()
    button(page, "Send edited version").click()


def say(page, message):
    page.get_by_test_id("stChatInputTextArea").fill(message)
    page.keyboard.press("Enter")
