import contextlib
import re

from playwright.sync_api import expect, sync_playwright

from tests.support import programs

expect.set_options(timeout=30_000)

# The parts of a page arrive one by one. Letters within 300 ms of each other would be typing.
READY = """async (button) => {
  await new Promise((done) => setTimeout(done, 300));
  const until = async (holds) => { while (!holds()) await new Promise(requestAnimationFrame); };
  await until(() => window.signoffKeys && document.querySelector("ul.rows"));
  await until(() => getComputedStyle(button).pointerEvents !== "none");
  return true;
}"""


@contextlib.contextmanager
def chromium():
    path = programs.need(programs.chromium)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


def button(page, name):
    """A note in brackets may follow its name."""
    return page.get_by_role("button", name=re.compile(rf"^{re.escape(name)}( \(.*\))?$"))


def field(page, name):
    """By its label, or by the name of which that is the title."""
    return page.get_by_label(re.compile(f"^{re.escape(name).replace('_', '[_ ]')}$", re.IGNORECASE))


def rows(page, text=None):
    return page.locator("ul.rows li:has(a)", has_text=text)


def opened(page):
    """The right pane."""
    return page.locator(".st-key-open")


def sees(page, text):
    expect(page.get_by_text(text).filter(visible=True).first).to_be_visible()


def shows(page, text):
    expect(page.locator('[class*="st-key-card"]', has_text=text).first).to_be_visible()


def hint(page):
    """What the keyboard says."""
    return page.locator(".key-hint")


def press(page, key, on):
    """A shortcut, once the button that it stands for takes input, and apart from the last key."""
    expect(button(page, on)).to_have_count(1)  # the last review's buttons have gone
    page.wait_for_function(READY, arg=button(page, on).element_handle())
    page.keyboard.press(key)


def take(page, key, on):
    """A deciding key, on a review that was not chosen."""
    press(page, key, on)
    expect(hint(page)).to_contain_text("press Ctrl+Enter now" if key == "a" else "the key again")


def visit(page, running, review):
    page.goto(f"{running.console}/?review={review.id}")
    expect(page.locator(".st-key-bar")).to_be_visible()
    page.wait_for_function("window.signoffKeys")


def send_edit(page, **values):
    button(page, "Edit").click()
    for name, text in values.items():
        field(page, name).fill(text)
    button(page, "Show changes").click()
    button(page, "Send edited version").click()


def say(page, message):
    page.get_by_test_id("stChatInputTextArea").fill(message)
    page.keyboard.press("Enter")
