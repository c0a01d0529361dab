"""`signoff watch`: notifies for a server with no guard, or keeps a guarded one awake."""

import logging
import threading
from typing import Annotated

import typer

from signoff import config, pasted
from signoff.cli import output, processes
from signoff.cli.command import Token, Url
from signoff.config import addresses
from signoff.desk import BlockingDesk
from signoff.errors import Closed, Invalid, Refused, SignoffError
from signoff.settings import ClientSettings
from signoff.text import visible

_POLL_SECONDS = 2.0
log = logging.getLogger("signoff")


def watch(
    console_url: Annotated[
        str | None, typer.Option(help="For the links. Default: SIGNOFF_CONSOLE_URL.")
    ] = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Notify for a server with no guard, or keep awake one that would scale to zero."""
    policy = config.load().policy
    for address in (address for rule in policy.rules for address in rule.addresses):
        addresses.sender(address)
    links, stop = (
        checked_console_url(console_url or ClientSettings().console_url),
        threading.Event(),
    )
    processes.on_stop_signal(stop.set)
    log_to_terminal()
    said: set[str] | None = None
    with BlockingDesk(url, token=token) as desk:
        while not stop.is_set():
            complaints = set()
            try:
                policy = config.load().policy
            except Invalid as error:
                complaints.add(f"The last sound configuration stays in use. {error}")
            try:
                complaints.update(desk.keep_time(policy, links))
            except SignoffError as error:
                if said is None and isinstance(error, Refused) and not isinstance(error, Closed):
                    raise
                complaints.add(str(error))
            if said is None:
                output.say(f"Watching {desk.desk.url}. Ctrl-C stops it.")
            for words in complaints - (said or set()):
                log.warning("%s", words)
            said = complaints
            stop.wait(_POLL_SECONDS)


def checked_console_url(console_url: str) -> str:
    """Validate the console's URL, for use in links."""
    return pasted.address(console_url, "SIGNOFF_CONSOLE_URL")


class _EscapingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return visible(super().format(record))


def log_to_terminal() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_EscapingFormatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
