"""A team at work: 20 open consoles and 4 services. `python -m benchmarks.load [SIZE MINUTES]`."""

import asyncio
import contextlib
import random
import re
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Page, expect

from benchmarks import table
from benchmarks.console import APPROVE, UNTIL, click
from benchmarks.listing import milliseconds
from benchmarks.seed import snapshot_of
from benchmarks.table import amount
from signoff import Approve, BlockingDesk, Desk, Review, Stale
from tests.support import foreign, stack
from tests.support.browser import button, chromium, field, rows
from tests.support.foreign import script
from tests.support.receiver import receiver
from tests.support.talk import ask
from tests.support.team import Team, token

CONSOLES, SERVICES = 20, 4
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


async def serve(url: str, services: int, seconds: float) -> list[float]:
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


def signed_in(browser: Browser, address: str, n: int) -> Page:
    page = browser.new_page(viewport={"width": 1440, "height": 900}, locale="en-GB")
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
    return click(page, f'[class*="st-key-approve--{key[:36]}"] button')


def errors(folder: Path, pages: list[Page]) -> list[str]:
    logs = {log.name: log.read_text().splitlines() for log in folder.glob(".signoff/logs/*.log")}
    found = [line for line in logs.pop("watch.log") if " Told " not in line]
    rest = chain(*logs.values(), (folder / "printed.txt").read_text().splitlines())
    found += [line for line in rest if re.search(r"\[error|Traceback", line)]
    return found + [words for page in pages for words in page.evaluate("[...amiss]")]


def measure(size: int, minutes: float) -> None:
    with contextlib.ExitStack() as opened:
        folder = foreign.project(Path(opened.enter_context(tempfile.TemporaryDirectory())))
        shutil.copytree(snapshot_of(size), folder / ".signoff")
        hook = opened.enter_context(receiver())
        team = Team(folder, "").configure(f'[[rule]]\nnotify = "{hook.address}"\n', ROLES)
        began = time.monotonic()
        running = opened.enter_context(stack.up(folder))
        ready = time.monotonic() - began
        team.url, watcher = running.url, psutil.Process(running.process.pid)
        server, console = sorted(watcher.children(), key=lambda child: child.pid)
        processes = {"console": console, "watcher": watcher, "server": server}

        service = opened.enter_context(BlockingDesk(running.url, token=token("service0")))
        browser, taken = opened.enter_context(chromium()), set[str]()
        pages, aside = [signed_in(browser, running.console, 0)], ThreadPoolExecutor(1)
        services = aside.submit(asyncio.run, serve(running.url, 1, 30))
        alone = [approve(pages[0], taken, service) for _ in range(15)], services.result()
        began = time.monotonic()
        pages += [signed_in(browser, running.console, n) for n in range(1, CONSOLES)]
        joined = (time.monotonic() - began) / (CONSOLES - 1)

        until, memory, clicks = time.monotonic() + minutes * 60, defaultdict(list), list[float]()
        services = aside.submit(asyncio.run, serve(running.url, SERVICES, minutes * 60))
        for each in (*processes.values(), psutil):
            each.cpu_percent()
        while time.monotonic() < until:
            clicks.append(approve(pages[len(clicks) % CONSOLES], taken, service))
            for name, process in processes.items():
                memory[name].append(process.memory_info().rss / 1e6)
        cores = {name: process.cpu_percent() for name, process in processes.items()}
        cores["all, with the browsers,"] = psutil.cpu_percent() * psutil.cpu_count()
        together = clicks, services.result()

        count = sum(map(len, (*alone, *together)))
        stack.eventually(lambda: len(team.trail(outcome="applied")) >= count <= len(team.acts()))
        ran = Counter(thread_id for thread_id, *_ in team.effects_of_all())
        decided = Counter(event.thread_id for event in team.trail(outcome="applied"))
        assert (ran, len(ran), ran.total()) == (decided, count, count)
        for page in pages:  # each has kept up, and the queue is as long as it was
            expect(page.locator("#queue .quiet")).to_have_text(f"{size:,}")
        assert hook.tries[-1] > until - 60, "The watcher has fallen silent."
        assert not (found := errors(folder, pages)), found[:5]

    where = f"{size:,} waiting"
    table.row(
        f"{where}, for {minutes:g} minutes",
        f"{count:,} decisions",
        f"{len(ran):,} ran once, no error",
        "The same",
    )
    table.row(
        f"{where}: the start; a sign-in, until the queue is whole",
        "",
        f"{ready:.0f} s; {joined:.0f} s",
    )
    for what, one, all_ in zip(("a click", "a service's decision"), alone, together, strict=True):
        slow = statistics.quantiles(all_, n=20)[-1]
        table.row(
            f"{where}: {what}, median; 95th percentile",
            f"One of each: {amount(statistics.median(one))}",
            f"{amount(statistics.median(all_))}; {amount(slow)}",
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
    for size, minutes in [sys.argv[1:]] if sys.argv[1:] else [(1000, 3), (10_000, 15)]:
        measure(int(size), float(minutes))
