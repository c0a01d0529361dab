"""A team at work: 20 open consoles and 4 services. `python -m benchmarks.load [SIZE MINUTES]`."""

import asyncio
import contextlib
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Page

from benchmarks import table
from benchmarks.console import APPROVE
from benchmarks.listing import milliseconds
from benchmarks.seed import snapshot_of
from benchmarks.table import amount
from signoff import Approve, Desk
from tests.support import foreign, stack
from tests.support.browser import button, chromium, field, rows
from tests.support.foreign import script
from tests.support.receiver import receiver
from tests.support.talk import ask
from tests.support.team import Team, token

CONSOLES, SERVICES = 20, 4
MOST_MEGABYTES, FLAT = 500, 1.1
ROLES = {f"person{n}": ["reviewer"] for n in range(CONSOLES)} | {"admin": ["admin"]}
ROLES |= {f"service{n}": ["service", "reviewer"] for n in range(SERVICES)}
CHANCE = random.Random(0)


async def serve(url: str, services: int, seconds: float) -> list[float]:
    """Each starts a task every few seconds, which the next approves. Returns how long that took."""
    until, times = time.monotonic() + seconds, []

    async def work(n: int) -> None:
        async with (
            Desk(url, token=token(f"service{n}")) as asker,
            Desk(url, token=token(f"service{(n + 1) % SERVICES}")) as approver,
        ):
            while time.monotonic() < until:
                review = await ask(asker, CHANCE.choice(["batched", "static"]), script(n))
                await asyncio.sleep(CHANCE.uniform(2, 6))
                times.append(await milliseconds(approver.decide(review, Approve(), wait=False)))

    await asyncio.gather(*map(work, range(services)))
    return times


def signed_in(browser: Browser, address: str, n: int) -> Page:
    page = browser.new_page(viewport={"width": 1440, "height": 900}, locale="en-GB")
    page.set_default_timeout(180_000)
    page.goto(address)
    field(page, "Token").fill(token(f"person{n}"))
    button(page, "Sign in").click()
    page.wait_for_selector(APPROVE)
    page.wait_for_selector("#queue .quiet:not(:has-text('…'))")  # the whole queue has been read
    return page


def approve(page: Page, taken: set[str]) -> float:
    """A row that nobody has had. Milliseconds from the click until the next review is open."""
    keys = rows(page).evaluate_all("rows => rows.map(row => row.dataset.key)")
    taken.add(key := next(key for key in keys[::-1] if key not in taken))
    page.locator(f'li[data-key="{key}"] a').click()
    target = page.wait_for_selector(f'[class*="st-key-approve--{key[:36]}"] button')
    page.wait_for_timeout(1000)
    began = time.perf_counter()
    target.dispatch_event("click")
    target.wait_for_element_state("hidden")
    return (time.perf_counter() - began) * 1000


def complaints(page: Page) -> list[str]:
    return page.locator('[data-testid="stException"], .bad').all_inner_texts()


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

        browser, taken = opened.enter_context(chromium()), set[str]()
        pages, aside = [signed_in(browser, running.console, 0)], ThreadPoolExecutor(1)
        services = aside.submit(asyncio.run, serve(running.url, 1, 30))
        alone = [approve(pages[0], taken) for _ in range(15)], services.result()
        began = time.monotonic()
        pages += [signed_in(browser, running.console, n) for n in range(1, CONSOLES)]
        joined = (time.monotonic() - began) / (CONSOLES - 1)

        until, memory, clicks = time.monotonic() + minutes * 60, defaultdict(list), list[float]()
        services = aside.submit(asyncio.run, serve(running.url, SERVICES, minutes * 60))
        for each in (*processes.values(), psutil):
            each.cpu_percent()
        while time.monotonic() < until:
            page = pages[len(clicks) % CONSOLES]
            assert not complaints(page), complaints(page)
            clicks.append(approve(page, taken))
            for name, process in processes.items():
                memory[name].append(process.memory_info().rss / 1e6)
        cores = {name: process.cpu_percent() for name, process in processes.items()}
        cores["all, with the browsers,"] = psutil.cpu_percent() * psutil.cpu_count()
        together = clicks, services.result()

        count = sum(map(len, (*alone, *together)))
        stack.eventually(lambda: len(team.trail(outcome="applied")) >= count <= len(team.acts()))
        ran = Counter(thread_id for thread_id, *_ in team.effects_of_all())
        decided = Counter(event.thread_id for event in team.trail(outcome="applied"))
        logs = "".join(log.read_text() for log in folder.glob(".signoff/logs/*.log"))
        errors = [line for line in logs.splitlines() if "[error" in line or "Traceback" in line]
        errors += [words for page in pages for words in complaints(page)]
        assert (ran, len(ran), ran.total(), errors) == (decided, count, count, []), errors[:5]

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
