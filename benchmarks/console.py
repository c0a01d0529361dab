"""The console in Chromium, beside a bare Streamlit page on the same server."""

import contextlib
import random
import shutil
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from statistics import median
from typing import NamedTuple

import httpx
from langgraph_sdk import get_sync_client
from playwright.sync_api import Browser, Page

from benchmarks import relay, table
from benchmarks.seed import guarded
from tests.support import foreign, stack
from tests.support.browser import chromium

ROUNDS, DECISIONS = 3, 15
OPENED = (9, 4, 20, 13, 6)  # no row is the one after the last, whose thread is read ahead
# One to two seconds pass before each click, so that none keeps step with the page's own refresh.
READING = random.Random(0)
APPROVE = '[class*="st-key-approve--"] button'
ROW = 'ul.rows a, [data-testid="stRadio"] [role="radiogroup"] label'

# Timed inside the page, up to the frame in which the element is there.
UNTIL = """
window.until = (find) => new Promise((done, fail) => {
  const look = () => (find() ? done(performance.now()) : requestAnimationFrame(look));
  look();
  setTimeout(() => fail(new Error(`Never: ${find}\\n${document.body.innerText}`)), 180e3);
});
"""
CLICK = """async ([target, approve]) => {
  const holder = () => document.querySelector(approve)?.closest('[class*="st-key-"]');
  const shown = () => holder()?.className.match(/st-key-[^ ]+/)[0];
  const works = (button) => getComputedStyle(button).pointerEvents !== "none";
  await until(() => works(target)); // a new button is deaf
  const before = shown(), began = performance.now(), other = () => shown() && shown() !== before;
  target.click();
  const card = until(() => document.querySelector(".cover") || other());
  const whole = until(other);
  const buttons = until(() => other() && works(document.querySelector(approve)));
  return (await Promise.all([card, whole, buttons])).map((at) => at - began);
}"""


class Times(NamedTuple):
    """In milliseconds, from a click."""

    card: float
    review: float
    buttons: float


@dataclass
class Subject:
    url: str
    relay: relay.Relay
    loads: list[float] = field(default_factory=list)
    decisions: list[Times] = field(default_factory=list)
    openings: list[Times] = field(default_factory=list)
    received: int = 0


@contextlib.contextmanager
def bare_page(folder: Path, url: str) -> Iterator[str]:
    """With the console's own Streamlit settings."""
    shutil.copytree(stack.ROOT / "reviewer_ui/.streamlit", folder / ".streamlit")
    port, script = stack.free_port(), Path(__file__).with_name("bare_page.py")
    command = [sys.executable, "-m", "streamlit", "run", script, "--server.port", str(port)]

    def answers() -> bool:
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}", trust_env=False).is_success
        return False

    with stack.background(command, folder, SIGNOFF_URL=url):
        stack.eventually(answers)
        yield f"http://127.0.0.1:{port}"


@contextlib.contextmanager
def visit(browser: Browser, subject: Subject) -> Iterator[Page]:
    """With an empty cache."""
    with browser.new_context(viewport={"width": 1440, "height": 900}, locale="en-GB") as context:
        context.add_cookies([{"name": "signoff_after", "value": "next", "url": subject.url}])
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.add_init_script(
            f"{UNTIL} window.loaded = until(() => document.querySelector({ROW!r}))"
        )
        page.goto(subject.url)
        subject.loads.append(page.evaluate("loaded"))
        page.wait_for_selector(APPROVE)
        yield page


def click(page: Page, selector: str) -> Times:
    """Until another review is open."""
    page.wait_for_selector(selector)
    time.sleep(READING.uniform(1, 2))
    return Times(*page.evaluate(CLICK, [page.wait_for_selector(selector), APPROVE]))


def decide(browser: Browser, subject: Subject) -> None:
    with visit(browser, subject) as page:
        time.sleep(2)
        before = subject.relay.received
        subject.decisions += [click(page, APPROVE) for _ in range(DECISIONS)]
        time.sleep(3)
        subject.received += subject.relay.received - before
        subject.openings += [click(page, f":nth-match(:is({ROW}), {n})") for n in OPENED]
    for _ in range(4):
        with visit(browser, subject):
            pass


def pause(server: foreign.Foreign, word: str, messages: int = 2) -> float:
    """Makes a review, and returns the time at which the server had it."""
    earlier = [["user" if n % 2 else "system", f"{n} " + "word " * 40] for n in range(messages - 2)]
    task = {"messages": [*earlier, ["user", foreign.script(word)]]}
    with get_sync_client(url=server.url, api_key=None) as client:
        thread = client.threads.create()["thread_id"]
        client.runs.wait(thread, "batched", input=task, durability="exit")
        return datetime.fromisoformat(client.threads.get(thread)["updated_at"]).timestamp()


def appearances(page: Page, server: foreign.Foreign) -> list[float]:
    """The newest is on the last page, so a search brings it into view."""
    page.get_by_placeholder("Search").fill("newcomer")
    page.get_by_text("No review matches").wait_for()
    delays = []
    for n in range(10):
        shown = f"document.querySelectorAll({ROW!r}).length > {n}"
        page.evaluate(f"void (window.came = until(() => {shown}).then(Date.now))")
        since = pause(server, "newcomer")
        delays.append(page.evaluate("came") / 1000 - since)
        time.sleep(n / 7)
    return delays


def openings(page: Page, server: foreign.Foreign) -> dict[int, list[float]]:
    """The console reads the next row ahead, so a spacer stands between those that are timed."""
    times: dict[int, list[float]] = {20: [], 2000: []}
    rows = [(f"long-{n}-{size}.", size) for n in range(5) for size in times]
    pause(server, "long-first")  # which the search opens
    for word, size in rows:
        pause(server, "long-spacer")
        pause(server, word, size)
    page.get_by_placeholder("Search").fill("long-")
    for word, size in rows:
        times[size].append(click(page, f'ul.rows a:has-text("{word}")').review)
    return times


def compare(size: int) -> None:
    with (
        guarded(size) as server,
        relay.before(server.url) as to_bare,
        relay.before(server.url) as to_ours,
        chromium() as browser,
    ):
        for name in ("bare", "ours"):
            (server.folder / name).mkdir()
        with (
            bare_page(server.folder / "bare", to_bare.url) as address,
            stack.console(server.folder / "ours", to_ours.url) as console,
        ):
            bare, ours = Subject(address, to_bare), Subject(console.console, to_ours)
            with visit(browser, ours) as page:  # first: tabs that were just closed slow the pace
                delays = appearances(page, server)
            for subject in [bare, ours] * ROUNDS:
                decide(browser, subject)
            with visit(browser, ours) as page:
                opened = openings(page, server)
        assert len(server.effects_of_all()) == 2 * ROUNDS * DECISIONS

    where, plain = f"{size:,} waiting", "A bare page"
    for what, kind, target in (
        ("a decision", "decisions", 1),
        ("a click on a row", "openings", 0.6),
    ):
        base, own = (Times(*map(median, zip(*getattr(s, kind), strict=True))) for s in (bare, ours))
        table.ratio(f"{where}: from {what} to the next card", plain, base.card, own.card, target)
        later = f"{table.amount(own.buttons)} (drawn after {table.amount(own.review)})"
        table.row(
            f"{where}: from {what} until the buttons work",
            f"{plain}: {table.amount(base.buttons)}",
            later,
        )
    loaded = median(bare.loads[1:]), median(ours.loads[1:])
    table.ratio(f"{where}: from a cold load to the first row", plain, *loaded, 1)
    base, sent = (each.received / len(each.decisions) / 1000 for each in (bare, ours))
    shown = f"{plain}: {base:.0f} KB", f"{sent:.0f} KB"
    table.row(f"{where}: from the server for each decision", *shown, "30 KB", sent <= 30)
    what = f"{where}: until a new review appears, worst of {len(delays)}"
    table.row(what, "", f"{max(delays):.2f} s", "1 s", max(delays) <= 1)
    short, long = median(opened[20]), median(opened[2000])
    table.ratio(f"{where}: opening a thread of 2,000 messages", "Of 20", short, long, 2)


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or [10_000]):
        compare(size)
