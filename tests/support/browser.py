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


def sees(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def give_task(page, console, message):
    page.goto(f"{console}/task")
    page.get_by_test_id("stChatInputTextArea").fill(message)
    page.keyboard.press("Enter")
