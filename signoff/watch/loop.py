"""The watcher. It keeps nothing of its own, so it can be restarted, or run twice, at any time."""

import asyncio
import contextlib
import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from signoff import config
from signoff.desk import Desk, Entry, Snapshot
from signoff.errors import Closed, Invalid, Refused, SignoffError, Unreachable
from signoff.rules import Policy, Rule
from signoff.rules.people import WATCHER
from signoff.watch.channels import Channel
from signoff.watch.enforcer import Enforcer
from signoff.watch.notices import Notice, notices_of

_TICK_SECONDS = 0.4
_READ_AT_ONCE = 4

log = logging.getLogger("signoff.watch")


class Watcher:
    def __init__(self, desk: Desk, console_url: str) -> None:
        self._desk, self._console_url = desk, console_url
        self._own = Policy()
        self._began = datetime.now(UTC)
        self._enforcer = Enforcer(desk)
        self._channels: dict[str, Channel] = {}
        self._complaints: set[str] = set()

    async def check(self) -> None:
        """Raises if the server answers, and would not let this watcher do its work."""
        with contextlib.suppress(Unreachable, Closed):
            policy = await self._desk.policy()
            if policy and policy.team and not policy.you.has(WATCHER):
                raise Refused(
                    f"{policy.you.name} lacks the role watcher. Make a token for the watcher with: "
                    "signoff user add watcher --role watcher"
                )

    async def run(self, stopping: Callable[[], bool]) -> None:
        """What is being sent when it stops is still sent, and recorded."""
        while not stopping():
            complaints: set[str] = set()
            try:
                await self._tick(complaints)
            except SignoffError as error:
                complaints.add(str(error))
            except Exception as error:  # one odd review must not end the watch over all the others
                complaints.add(said := f"A pass failed with {type(error).__name__}.")
                if said not in self._complaints:
                    log.exception(said)
            for words in complaints - self._complaints:
                log.warning("%s", words)
            self._complaints = complaints
            await asyncio.sleep(_TICK_SECONDS)
        await asyncio.gather(self._enforcer.stop(), *(c.stop() for c in self._channels.values()))

    async def _tick(self, complaints: set[str]) -> None:
        before = self._own
        try:
            self._own = config.load().policy
        except Invalid as error:
            complaints.add(f"The last sound configuration stays in use. {error}")
        if self._own != before:
            self._enforcer.declined.clear()
        # While the queue is being watched, its passes keep the policy fresh.
        guard = await self._desk.policy(max_age=0 if self._own != before else 7)
        rules = (*self._own.rules, *(guard.rules if guard else ()))
        if not any(rule.notify or rule.expires or not rule.approvals for rule in rules):
            return
        if not guard and any(rule.expires or not rule.approvals for rule in rules):
            complaints.add("This server has no guard, so nothing expires or is approved by a rule.")
        elif guard:
            known = set(map(_gist, self._own.rules))
            complaints.update(
                f"The server's {rule.label} is not in this signoff.toml, so it notifies nobody."
                for rule in guard.rules
                if _gist(rule) not in known
            )
        queue = await self._desk.snapshot(assume=self._own)
        if queue.error:
            raise queue.error
        if queue.complete:
            await self._act(queue, guarded=bool(guard))

    async def _act(self, queue: Snapshot, *, guarded: bool) -> None:
        now, own = datetime.now(UTC), {_gist(rule): rule.notify for rule in self._own.rules[::-1]}
        theirs = queue.policy.rules if queue.policy else ()
        notify = {rule.number: own.get(_gist(rule), ()) for rule in theirs}
        unread, due = list[Entry](), list[Entry]()
        told = defaultdict[str, list[Notice]](list)
        for entry in queue.entries:
            expired = guarded and entry.deadline is not None and entry.deadline <= now
            automatic = guarded and entry.automatic and entry.id not in self._enforcer.declined
            # Of an old breakpoint, the guess from its row serves: there may be thousands to read.
            vague = not entry.id and (expired or automatic or entry.since > self._began)
            if entry.mine is None or vague:
                unread.append(entry)
            elif expired or automatic:
                due.append(entry)
            else:
                for address in {a for rule in entry.rules for a in notify.get(rule.number, ())}:
                    told[address] += notices_of(entry, now if guarded else None)
        await self._desk.snapshot(
            exactly=[entry.thread_id for entry in unread[-_READ_AT_ONCE:]], assume=self._own
        )
        self._enforcer.offer([entry.id for entry in due])
        for address in told.keys() - self._channels.keys():
            self._channels[address] = Channel(self._desk, address, self._console_url)
        for address, channel in self._channels.items():
            channel.offer(told[address])


def _gist(rule: Rule) -> Rule:
    """What a guard gives out of it, wherever in the file it stands."""
    return replace(rule, number=0, notify=())
