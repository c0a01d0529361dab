"""A team at work: 20 open consoles and 4 services, with the guard on and the watcher running."""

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

from benchmarks.console import APPROVE
from benchmarks.listing import milliseconds
from benchmarks.seed import snapshot_of
from signoff import Approve, Desk
from tests.support import foreign, stack
from tests.support.browser import button, chromium, field, rows
from tests.support.foreign import script
from tests.support.receiver import receiver
from tests.support.talk import ask
from tests.support.team import Team, token

CONSOLES, SERVICES = 20, 4
ROLES = {f"person{n}": ["reviewer"] for n in range(CONSOLES)} | {"admin": ["admin"]}
ROLES |= {f"service{n}": ["service", "reviewer"] for n in range(SERVICES)}
CHANCE = random.Random(0)


async def serve(url: str, until: float, times: list[float]) -> None:
    """Each starts a task every few seconds, which the next approves."""

    async def work(n: int) -> None:
        async with (
            Desk(url, token=token(f"service{n}")) as asker,
            Desk(url, token=token(f"service{(n + 1) % SERVICES}")) as approver,
        ):
            while time.monotonic() < until:
                review = await ask(asker, CHANCE.choice(["batched", "static"]), script(n))
                await asyncio.sleep(CHANCE.uniform(2, 6))
                times.append(await milliseconds(approver.decide(review, Approve(), wait=False)))

    await asyncio.gather(*map(work, range(SERVICES)))


def signed_in(browser: Browser, address: str, n: int) -> Page:
    page = browser.new_page(viewport={"width": 1440, "height": 900}, locale="en-GB")
    page.set_default_timeout(180_000)
    page.goto(address)
    field(page, "Token").fill(token(f"person{n}"))
    button(page, "Sign in").click()
    page.wait_for_selector(APPROVE)
    return page


def approve(page: Page, n: int) -> float:
    """A row of this person's own. Milliseconds from the click until the server has taken it."""
    link = rows(page).nth(n + 2).locator("a")
    number = link.inner_text()
    link.click()
    page.wait_for_timeout(1500)
    target, began = page.wait_for_selector(APPROVE), time.perf_counter()
    target.click()
    target.wait_for_element_state("hidden")
    assert not page.locator('[data-testid="stException"], .bad').count(), number
    return (time.perf_counter() - began) * 1000


def measure(size: int, minutes: float) -> None:
    with contextlib.ExitStack() as opened:
        folder = foreign.project(Path(opened.enter_context(tempfile.TemporaryDirectory())))
        shutil.copytree(snapshot_of(size), folder / ".signoff")
        hook = opened.enter_context(receiver())
        team = Team(folder, "").configure(f'[[rule]]\nnotify = "{hook.address}"\n', ROLES)
        began = time.monotonic()
        running = opened.enter_context(stack.up(folder))
        print(f"{size:,} waiting: ready after {time.monotonic() - began:.0f} s")
        team.url, watcher = running.url, psutil.Process(running.process.pid)
        server, console = sorted(watcher.children(), key=lambda child: child.pid)
        browser = opened.enter_context(chromium())
        pages = [signed_in(browser, running.console, n) for n in range(CONSOLES)]

        until, memory = time.monotonic() + minutes * 60, defaultdict(list)
        clicks, calls = list[float](), list[float]()
        services = opened.enter_context(ThreadPoolExecutor(1)).submit(
            asyncio.run, serve(running.url, until, calls)
        )
        while time.monotonic() < until:
            n = len(clicks) % CONSOLES
            clicks.append(approve(pages[n], n))
            for name, process in {"console": console, "watcher": watcher, "server": server}.items():
                memory[name].append(process.memory_info().rss / 1e6)
        services.result()

        stack.eventually(lambda: len(team.acts()) >= len(clicks) + len(calls))
        ran = Counter(thread_id for thread_id, *_ in team.effects_of_all())
        decided = Counter(event.thread_id for event in team.trail(outcome="applied"))
        logs = "".join(log.read_text() for log in folder.glob(".signoff/logs/*.log"))
        errors = [line for line in logs.splitlines() if "[error" in line or "Traceback" in line]
        assert (ran, max(ran.values()), errors) == (decided, 1, []), errors[:5]
    print(f"  {minutes:g} minutes, {len(ran):,} decisions: no error, and each ran once")
    for name, taken in {"a click in a console": clicks, "a service's decision": calls}.items():
        slow = statistics.quantiles(taken, n=20)[-1]
        print(f"  {name}: {statistics.median(taken):.0f} ms, 95th percentile {slow:.0f}")
    for name, sizes in memory.items():
        third, two, end = (sizes[len(sizes) * n // 3 - 1] for n in (1, 2, 3))
        print(f"  {name}: {third:.0f}, {two:.0f} and {end:.0f} MB after each third")


if __name__ == "__main__":
    for size, minutes in [sys.argv[1:]] if sys.argv[1:] else [(1000, 3), (10_000, 15)]:
        measure(int(size), float(minutes))
