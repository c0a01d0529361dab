"""A team at work: 20 open consoles and 4 services. `python -m benchmarks.load [SIZE MINUTES]`."""

import asyncio
import contextlib
import random
import re
import statistics
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from multiprocessing import get_context
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Page, expect

from benchmarks import relay, table
from benchmarks.console import APPROVE, UNTIL, click
from benchmarks.listing import milliseconds
from benchmarks.seed import Guarded, guarded
from benchmarks.table import amount
from benchmarks.unseen_tab import UnseenTab
from signoff import Approve, BlockingDesk, Desk, Review, Stale
from signoff.desk import in_background
from tests.support import stack
from tests.support.browser import button, chromium, field, rows
from tests.support.foreign import script
from tests.support.talk import ask
from tests.support.team import token

CONSOLES, BROWSERS, SERVICES = 20, 2, 4
IDLE_SECONDS = 15
MOST_MEGABYTES, FLAT = 500, 1.05
ROLES = {f"person{n}": ["reviewer"] for n in range(CONSOLES)} | {"admin": ["admin"]}
ROLES |= {f"service{n}": ["service", "reviewer"] for n in range(SERVICES)}
CHANCE = random.Random(0)
# Whatever a page shows that is amiss, however briefly.
NOTICE = """
window.amiss = new Set();
new MutationObserver(() => {
  for (const each of document.querySelectorAll('[data-testid="stException"], .bad'))
    amiss.add(each.innerText);
}).observe(document, { childList: true, subtree: true });
"""


async def _serve(url: str, services: int, seconds: float) -> list[float]:
    """Each starts a task every few seconds, which the next approves. Returns how long that took."""
    until, times = time.monotonic() + seconds, []

    async def decide(desk: Desk, review: Review) -> None:
        with contextlib.suppress(Stale):
            times.append(await milliseconds(desk.decide(review, Approve(), wait=False)))

    async def work(asker: Desk, *others: Desk) -> None:
        while time.monotonic() < until:
            review = await ask(asker, CHANCE.choice(["batched", "static"]), script(1))
            await asyncio.sleep(CHANCE.uniform(2, 6))
            racing = others[: CHANCE.choice([1, 1, 1, 2])]
            await asyncio.gather(*(decide(desk, review) for desk in racing))

    async with contextlib.AsyncExitStack() as opened:
        desks = [Desk(url, token=token(f"service{n}")) for n in range(SERVICES)]
        desks = [await opened.enter_async_context(desk) for desk in desks]
        await asyncio.gather(*(work(*desks[n:], *desks[:n]) for n in range(services)))
    return times


def serve(url: str, services: int, seconds: float) -> list[float]:
    """In a process of their own, or their times would include this one's work for the tabs."""
    return asyncio.run(_serve(url, services, seconds))


def signed_in(browser: Browser, address: str, n: int) -> Page:
    page = browser.new_page(viewport={"width": 1440, "height": 900}, locale="en-GB")
    page.context.add_cookies([{"name": "signoff_after", "value": "next", "url": address}])
    page.set_default_timeout(180_000)
    page.add_init_script(UNTIL + NOTICE)
    page.goto(address)
    field(page, "Token").fill(token(f"person{n}"))
    button(page, "Sign in").click()
    page.wait_for_selector(APPROVE)
    page.wait_for_selector("#queue .quiet:not(:has-text('…'))")  # the whole queue has been read
    return page


def approve(page: Page, taken: set[str], service: BlockingDesk) -> float:
    """A row that nobody has had. Milliseconds from the click until the next review is open."""
    service.start("batched", script(1))  # to take its place
    keys = rows(page).evaluate_all("rows => rows.map(row => row.dataset.key)")
    taken.add(key := next(key for key in keys[::-1] if key not in taken))
    page.locator(f'li[data-key="{key}"] a').click()
    return click(page, f'[class*="st-key-approve--{key[:36]}"] button').review


def unseen(page: Page, address: str) -> UnseenTab:
    """It takes over the page's sign-in."""
    cookies = "; ".join(f"{each['name']}={each['value']}" for each in page.context.cookies())
    page.close()
    return UnseenTab(address, cookies)


def when_idle(server: Guarded, between: relay.Relay) -> tuple[int, float]:
    """The console's requests, and the server's share of a core."""
    time.sleep(5)
    before, _ = between.requests, server.process.cpu_percent()
    time.sleep(IDLE_SECONDS)
    return between.requests - before, server.process.cpu_percent()


def errors(folder: Path, pages: list[Page]) -> list[str]:
    logs = [*folder.glob("**/.signoff/logs/*.log"), *folder.glob("**/printed.txt")]
    lines = chain.from_iterable(log.read_text().splitlines() for log in logs)
    found = [line for line in lines if re.search(r"\[error|Traceback", line)]
    return found + [words for page in pages for words in page.evaluate("[...amiss]")]


def measure(size: int, minutes: float) -> None:
    with contextlib.ExitStack() as opened:
        team = opened.enter_context(guarded(size, roles=ROLES))
        between = opened.enter_context(relay.before(team.url))
        (team.folder / "console").mkdir()
        running = opened.enter_context(stack.console(team.folder / "console", between.url))
        (console,) = psutil.Process(running.process.pid).children()
        processes, address = {"console": console, "server": team.process}, running.console

        service = opened.enter_context(BlockingDesk(team.url, token=token("service0")))
        browser, taken = opened.enter_context(chromium()), set[str]()
        aside = opened.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
        pages, services = [signed_in(browser, address, 0)], aside.submit(serve, team.url, 1, 60)
        alone = [approve(pages[0], taken, service) for _ in range(25)], services.result()
        idle = [when_idle(team, between)]
        pages += [signed_in(browser, address, n) for n in range(1, BROWSERS)]
        tabs = [unseen(signed_in(browser, address, n), address) for n in range(BROWSERS, CONSOLES)]
        for tab in tabs:
            opened.callback(in_background(tab.stay_open()).cancel)
            time.sleep(CHANCE.uniform(0.1, 0.5))

        until, memory, clicks = time.monotonic() + minutes * 60, defaultdict(list), list[float]()
        services = aside.submit(serve, team.url, SERVICES, minutes * 60)
        for each in (*processes.values(), psutil):
            each.cpu_percent()
        while time.monotonic() < until:
            clicks.append(approve(pages[len(clicks) % BROWSERS], taken, service))
            for name, process in processes.items():
                memory[name].append(process.memory_info().rss / 1e6)
        cores = {name: process.cpu_percent() for name, process in processes.items()}
        cores["all, with the browsers,"] = psutil.cpu_percent() * psutil.cpu_count()
        together = clicks, services.result()

        count = sum(map(len, (*alone, *together)))
        applied = {"kind": "decision", "outcome": "applied"}
        stack.eventually(lambda: len(team.trail(**applied)) >= count <= len(team.acts()))
        ran = Counter(thread_id for thread_id, *_ in team.effects_of_all())
        decided = Counter(event.thread_id for event in team.trail(**applied))
        assert (ran, len(ran), ran.total()) == (decided, count, count)
        for page in pages:  # each has kept up, and the queue is as long as it was
            expect(page.locator("#queue .quiet")).to_have_text(f"{size:,}")
        stack.eventually(lambda: {tab.count for tab in tabs} == {f"{size:,}"})
        assert min(tab.refreshes for tab in tabs) > minutes * 20, "A tab has fallen silent."
        assert team.hook.tries[-1] > until - 60, "No notification has come lately."
        idle.append(when_idle(team, between))
        found = errors(team.folder, pages) + [words for tab in tabs for words in tab.errors]
        assert not found, found[:5]

    where = f"{size:,} waiting"
    table.row(
        f"{where}, for {minutes:g} minutes",
        f"{count:,} decisions",
        f"{len(ran):,} ran once, no error",
        "The same",
    )
    one, twenty = (f"{requests} requests, {share:.0f}% of a core" for requests, share in idle)
    what = f"{where}: the server over {IDLE_SECONDS} idle seconds"
    table.row(what, f"One console: {one}", twenty, "1×", idle[1][0] <= idle[0][0])
    for what, few, all_ in zip(("a click", "a service's decision"), alone, together, strict=True):
        slow = amount(statistics.quantiles(all_, n=20)[-1])
        medians = statistics.median(few), statistics.median(all_)
        table.ratio(
            f"{where}: {what}, median (95th percentile: {slow})", "One of each", *medians, 2
        )
    for name, sizes in memory.items():
        warm, most = sizes[len(sizes) // 3], max(sizes)
        table.row(
            f"{where}: the {name}'s memory, at its peak",
            f"A third in: {amount(warm, 'MB')}",
            amount(most, "MB"),
            *(
                [f"{FLAT}×, {MOST_MEGABYTES} MB", most <= min(FLAT * warm, MOST_MEGABYTES)]
                if name != "server"
                else []
            ),
        )
    shares = ", ".join(f"{name} {percent:.0f}%" for name, percent in cores.items())
    table.row(f"{where}: shares of a core", "", shares)


if __name__ == "__main__":
    for size, minutes in [sys.argv[1:]] if sys.argv[1:] else [(10_000, 2)]:
        measure(int(size), float(minutes))
