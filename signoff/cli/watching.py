"""`signoff watch`, and the watcher that `signoff up` runs."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from signoff import config, pasted
from signoff.cli import output, processes
from signoff.cli.command import Token, Url
from signoff.config import addresses
from signoff.desk import Desk
from signoff.settings import ClientSettings
from signoff.text import visible
from signoff.watch import Watcher


def watch(
    console_url: Annotated[
        str | None, typer.Option(help="For the links. Default: SIGNOFF_CONSOLE_URL.")
    ] = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Send notifications, and have the guard apply deadlines and standing approvals."""
    for rule in config.load().policy.rules:
        for address in rule.notify:
            addresses.sender(address)
    links, stop = links_to(console_url or ClientSettings().console_url), threading.Event()
    processes.on_stop(stop.set)
    _log_to(logging.StreamHandler())

    async def run() -> None:
        async with Desk(url, token=token) as desk:
            watcher = Watcher(desk, links)
            await watcher.check()
            output.say(f"Watching {desk.url}. Ctrl-C stops it.")
            await watcher.run(stop.is_set)

    asyncio.run(run())


def links_to(console_url: str) -> str:
    return pasted.address(console_url, "SIGNOFF_CONSOLE_URL")


@contextlib.contextmanager
def beside(url: str, token: str, links: str, log: Path) -> Iterator[None]:
    """In a thread of this process, which has nothing else to do."""
    _log_to(logging.FileHandler(log, "w", "utf-8"))
    stop, desk = threading.Event(), Desk(url, token=token)
    watcher = Watcher(desk, links)

    async def run(stopping: Callable[[], bool]) -> None:
        async with desk:
            await watcher.run(stopping)

    thread = threading.Thread(target=asyncio.run, args=[run(stop.is_set)], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(30)


class _Literal(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return visible(super().format(record))


def _log_to(handler: logging.Handler) -> None:
    handler.setFormatter(_Literal("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log = logging.getLogger("signoff.watch")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
