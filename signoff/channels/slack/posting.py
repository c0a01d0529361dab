"""Posting each review's card and keeping it up to date, within Slack's rate limits."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from signoff.channels import back_off
from signoff.channels.cards import Card, card_of
from signoff.channels.slack import api, blocks
from signoff.channels.slack.api import SlackRefused
from signoff.errors import for_log
from signoff.ledger import cards, reviews
from signoff.ledger.database import Ledger, Transaction
from signoff.reviews import serialization
from signoff.reviews.json_values import digest
from signoff.rules import Policy
from signoff.rules.chats import Slack

T = TypeVar("T")

# One a second in a channel, and 50 a minute in a workspace.
POST_SECONDS, UPDATE_SECONDS = 1.0, 1.2
_AT_ONCE = 50
_REJECTED_CONTENT_ERRORS = ("invalid_blocks", "msg_too_long", "msg_blocks_too_long")
_CANNOT_UPDATE_ERRORS = ("message_not_found", "cant_update_message", "edit_window_closed")
_UPDATES = "updates"

log = logging.getLogger("signoff.service")
_threads = ThreadPoolExecutor(16, "signoff-slack")  # the loop's own must stay free for callbacks


async def run_in_thread(work: Callable[[], T]) -> T:
    """Run a blocking Slack call in a worker thread."""
    return await asyncio.get_running_loop().run_in_executor(_threads, work)


class Poster:
    """Posts and updates cards. Each channel has its own task, so none delays another."""

    def __init__(self, ledger: Ledger, console_url: str) -> None:
        self._ledger, self._console_url = ledger, console_url
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._not_before: dict[str, float] = {}
        self._failures = Counter[str]()

    async def dispatch(self, policy: Policy, slack: Slack) -> None:
        for channel in await self._ledger.read(cards.channels_due):
            if channel not in self._tasks or self._tasks[channel].done():
                self._tasks[channel] = asyncio.create_task(self._attempt(channel, policy, slack))

    async def stop(self) -> None:
        """Wait for the cards that are being sent, so that they are still recorded."""
        await asyncio.gather(*self._tasks.values())

    async def _attempt(self, channel: str, policy: Policy, slack: Slack) -> None:
        for posted, rate in ((True, _UPDATES), (False, f"posts {channel}")):
            if max(self._not_before.get(each, 0) for each in (channel, rate)) > time.monotonic():
                continue
            self._delay(rate, UPDATE_SECONDS if posted else POST_SECONDS)
            try:
                if not await self._send_one(channel, policy, slack, posted=posted):
                    self._not_before.pop(rate, None)
                    continue
                self._delay(rate, UPDATE_SECONDS if posted else POST_SECONDS)
                self._failures[channel] = 0
            except Exception as error:
                if wait := getattr(error, "wait", 0):
                    self._delay(rate, wait)
                    continue
                self._failures[channel] += 1
                pause = back_off.seconds_after(self._failures[channel])
                why = for_log(error)
                log.warning("A card for %s is tried again in %d s: %s", channel, pause, why)
                self._delay(channel, pause)

    def _delay(self, name: str, seconds: float) -> None:
        self._not_before[name] = time.monotonic() + seconds

    async def _send_one(self, channel: str, policy: Policy, slack: Slack, *, posted: bool) -> bool:
        """Post or update the channel's next due card. Returns whether Slack was called."""
        for row, card in await self._ledger.read(self._due, channel, policy, posted=posted):
            shown = digest(serialization.dumps(card))[:32]
            if not (posted or card.waits):  # it was settled before its turn came
                await self._ledger.write(cards.remove, row)
            elif shown == row.shown:
                await self._ledger.write(cards.sent, row, row.message, shown)
            else:
                await self._send(row, card, slack, shown)
                return True
        return False

    def _due(
        self, tx: Transaction, channel: str, policy: Policy, *, posted: bool
    ) -> list[tuple[Any, Card]]:
        def card(row: Any) -> Card:
            record = reviews.latest(tx, row.thread_id, row.origin)
            return blocks.fit_to_limits(card_of(record, policy, self._console_url))

        return [(row, card(row)) for row in cards.due(tx, channel, _AT_ONCE, posted=posted)]

    async def _send(self, row: Any, card: Card, slack: Slack, shown: str) -> None:
        method, more = "chat.postMessage", {"unfurl_links": False, "unfurl_media": False}
        if row.message:
            method, more = "chat.update", {"ts": row.message}

        def send(card: Card) -> str:
            body = blocks.message(card) | more
            return str(api.call(slack, method, channel=api.id_of(row.channel), **body)["ts"])

        try:
            message = await run_in_thread(lambda: send(card))
        except SlackRefused as error:
            if error.error in _CANNOT_UPDATE_ERRORS:
                return await self._ledger.write(cards.remove, row)
            if error.error not in _REJECTED_CONTENT_ERRORS:
                raise
            await asyncio.sleep(UPDATE_SECONDS)
            message = await run_in_thread(lambda: send(card.link_only(blocks.TOO_LONG)))
        return await self._ledger.write(cards.sent, row, message, shown)
