"""Sending the outbox's notifications. Each address has its own task, so none delays another."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from signoff.channels import apprise_sender, back_off, notices
from signoff.channels.notices import Notice
from signoff.config import addresses
from signoff.errors import for_log
from signoff.ledger import leases, outbox
from signoff.ledger.database import Ledger
from signoff.reviews import serialization
from signoff.rules import Policy
from signoff.text import one_line

# Notices within GATHER_SECONDS share a message. GAP_SECONDS keeps to DingTalk's 20 a minute.
GATHER_SECONDS, GAP_SECONDS = 0.8, 3.0
_LEASE_SECONDS = 2 * apprise_sender.SECONDS

log = logging.getLogger("signoff.service")


@dataclass
class _Channel:
    address: str
    task: asyncio.Task[None] | None = None
    failures: int = 0
    not_before: float = 0.0
    unrecorded: set[str] = field(default_factory=set)
    """Marks of the notices that were sent, but are not yet recorded as sent in the ledger."""
    thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))


class Dispatcher:
    def __init__(self, ledger: Ledger, holder: str, console_url: Callable[[], str]) -> None:
        self._ledger, self._holder, self._console_url = ledger, holder, console_url
        self._channels: dict[str, _Channel] = {}

    async def dispatch(self, policy: Policy) -> None:
        """Begin to send what is due to the policy's addresses."""
        known = {
            notices.hash_address(each): each for rule in policy.rules for each in rule.addresses
        }
        for key in known.keys() & (await self._ledger.read(outbox.addresses_due) if known else ()):
            channel = self._channels.setdefault(key, _Channel(known[key]))
            if (not channel.task or channel.task.done()) and time.monotonic() >= channel.not_before:
                channel.task = asyncio.create_task(self._attempt(key, channel))

    async def stop(self) -> None:
        await asyncio.gather(*(each.task for each in self._channels.values() if each.task))

    async def _attempt(self, key: str, channel: _Channel) -> None:
        await asyncio.sleep(GATHER_SECONDS)
        try:
            if await self._ledger.write(leases.take, key, self._holder, _LEASE_SECONDS):
                await self._send_due(key, channel)
            channel.failures, pause = 0, GAP_SECONDS
        except Exception as error:
            channel.failures += 1
            pause = back_off.seconds_after(channel.failures)
            why = for_log(error)
            where = addresses.label(channel.address)
            log.warning("Notifying %s failed, and is tried again in %d s: %s", where, pause, why)
        channel.not_before = time.monotonic() + pause - GATHER_SECONDS

    async def _send_due(self, key: str, channel: _Channel) -> None:
        stored = await self._ledger.read(outbox.due, key)
        fresh = {
            m: serialization.loads(Notice, n)
            for m, n in stored.items()
            if m not in channel.unrecorded
        }
        if due := notices.to_send_next(fresh):
            said = notices.message(list(due.values()), self._console_url())
            loop = asyncio.get_running_loop()
            await loop.run_in_executor(channel.thread, apprise_sender.send, channel.address, *said)
            about = " ".join(notice.entry.id or notice.entry.thread_id for notice in due.values())
            log.info("Told %s of %s", addresses.label(channel.address), one_line(about, 600))
            channel.unrecorded.update(due)
        if channel.unrecorded:
            await self._ledger.write(outbox.sent, key, channel.unrecorded)
            channel.unrecorded = set()
        # The lease outlasts the message, so that no other process sends the next too soon.
        await self._ledger.write(leases.take, key, self._holder, GAP_SECONDS)
