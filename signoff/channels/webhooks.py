"""Sending the events to each `[[webhook]]`, in order, signed as Standard Webhooks describes."""

import asyncio
import base64
import contextlib
import hmac
import logging
import math
import random
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import httpx

from signoff import pasted
from signoff.channels import back_off
from signoff.config import webhooks as configured
from signoff.errors import SignoffError, for_log
from signoff.ledger import leases, threads, trail, webhooks
from signoff.ledger.database import Ledger, Transaction
from signoff.protocol import WebhookStatus
from signoff.reviews import serialization
from signoff.reviews.events import Event
from signoff.rules import Policy
from signoff.rules.webhooks import Webhook
from signoff.translatable import stored

SECONDS = 15
_LEASE_SECONDS, _LONGEST_RETRY_AFTER = SECONDS + 5, 86400
_BATCH_SIZE, _MOST_TOOLS = 100, 50
_OURS = ("Signoff", False, "")

log = logging.getLogger("signoff.service")


class _SendFailed(SignoffError):
    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait
        """For how many seconds the receiver wants to be left alone."""


@dataclass
class _Channel:
    task: asyncio.Task[None] | None = None
    failures: int = 0
    not_before: float = 0.0
    seen: int = -1
    """The number of the ledger's last event when this webhook last had nothing to send."""


class Sender:
    """Sends events to the webhooks. Each has its own task, so one that is down delays no other."""

    def __init__(self, ledger: Ledger, holder: str) -> None:
        self._ledger, self._holder = ledger, holder
        self._channels: dict[Webhook, _Channel] = {}

    def dispatch(self, policy: Policy) -> None:
        """Start sending the unsent events. A webhook whose settings changed is tried at once."""
        for gone in self._channels.keys() - set(policy.webhooks):
            if task := self._channels.pop(gone).task:
                task.cancel()
        for hook in policy.webhooks:
            channel = self._channels.setdefault(hook, _Channel())
            due = channel.seen != self._ledger.head.seq and time.monotonic() >= channel.not_before
            if due and (not channel.task or channel.task.done()):
                channel.task = asyncio.create_task(self._attempt(hook, channel))

    async def stop(self) -> None:
        """Cancel all sending.

        What was in flight is resent after the next start, under the same id.
        """
        for hook, channel in self._channels.items():
            if channel.task:
                channel.task.cancel()
                await asyncio.wait([channel.task])
                with contextlib.suppress(SignoffError):
                    await self._ledger.write(leases.release, hook.id, self._holder)

    async def _attempt(self, hook: Webhook, channel: _Channel) -> None:
        try:
            await self._send_all(hook, channel)
        except Exception as error:
            channel.failures += 1
            pause = back_off.seconds_after(channel.failures)
            pause = max(pause * random.uniform(0.5, 1), getattr(error, "wait", 0))
            channel.not_before = time.monotonic() + pause
            why = for_log(error)
            log.warning("The webhook to %s failed: %s", configured.host_of(hook), why)
            with contextlib.suppress(SignoffError):
                await self._ledger.write(_record_failure, hook, why)

    async def _send_all(self, hook: Webhook, channel: _Channel) -> None:
        while True:
            head, messages = await self._ledger.read(_unsent, hook)
            if not messages:
                break
            url, keys = configured.url_of(hook), configured.signing_keys(hook)
            if not await self._ledger.write(leases.take, hook.id, self._holder, _LEASE_SECONDS):
                channel.not_before = time.monotonic() + 1
                return
            async with await asyncio.to_thread(_client, url) as client:
                # Read again, since another process may have had the lease until now.
                for seq, message_id, body in (await self._ledger.read(_unsent, hook))[1]:
                    await _post(client, url, signed_headers(keys, message_id, body), body)
                    channel.failures = 0
                    if not await self._ledger.write(self._record_sent, hook, seq):
                        return
        if (
            head // _BATCH_SIZE != channel.seen // _BATCH_SIZE
        ):  # so as not to read other types again
            await self._ledger.write(webhooks.sent, hook.id, head)
        channel.seen = head

    def _record_sent(self, tx: Transaction, hook: Webhook, seq: int) -> bool:
        """Record an event as sent. Returns whether this process still has the lease."""
        if getattr(webhooks.get(tx, hook.id), "failing_since", None):
            said = stored("The webhook to {host} works again.", host=configured.host_of(hook))
            _record(tx, "webhook.recovered", Event("webhook", "applied", *_OURS, detail=said))
        webhooks.sent(tx, hook.id, seq)
        return leases.take(tx, hook.id, self._holder, _LEASE_SECONDS)


def statuses(tx: Transaction, policy: Policy, *, only_failing: bool = False) -> list[WebhookStatus]:
    found = []
    for number, hook in enumerate(policy.webhooks, 1):
        if (row := webhooks.get(tx, hook.id)) and (row.failing_since or not only_failing):
            since = row.failing_since and datetime.fromtimestamp(row.failing_since, UTC)
            unsent = webhooks.count_unsent(tx, hook.id, hook.types)
            host = configured.host_of(hook)
            found.append(WebhookStatus(number, host, unsent, since, row.error or ""))
    return found


def signed_headers(keys: list[bytes], message_id: str, body: bytes) -> dict[str, str]:
    """Build the signed headers. The time is that of this attempt; the id is the same for each."""
    now = str(int(time.time()))
    text = f"{message_id}.{now}.".encode() + body
    marks = (base64.b64encode(hmac.digest(key, text, "sha256")).decode() for key in keys)
    headers = {"content-type": "application/json", "webhook-id": message_id}
    signature = " ".join(f"v1,{mark}" for mark in marks)
    return headers | {"webhook-timestamp": now, "webhook-signature": signature}


def _unsent(tx: Transaction, hook: Webhook) -> tuple[int, list[tuple[int, str, bytes]]]:
    """Return the ledger's last event number, and (number, id, body) of the next to send."""
    rows = webhooks.unsent(tx, hook.id, hook.types, _BATCH_SIZE)
    return tx.head.seq, [(row.seq, f"evt_{row.hash[:32]}", _body(tx, row)) for row in rows]


def _body(tx: Transaction, row: Any) -> bytes:
    """Build an event's payload: names only. The API gives arguments, reasons and comments."""
    said = trail.entry_at(tx, row)
    tools = said.get("tools") or [action["name"] for action in said.get("actions", ())]
    data = {key: getattr(row, key) for key in ("seq", "thread_id", "review_id")}
    data |= {"by": said.get("by", ""), "graph": said.get("graph", ""), "tools": tools[:_MOST_TOOLS]}
    data |= {"requester": said.get("requester", data["by"]), "approvers": said.get("approvers", [])}
    data |= {"erased": True} if row.content is None else {}
    return serialization.dumps({"type": row.type, "timestamp": row.at, "data": data}).encode()


def _client(url: str) -> httpx.AsyncClient:
    """Create a client that follows no redirect. This blocks, since it reads the certificates."""
    return httpx.AsyncClient(timeout=SECONDS, trust_env=httpx.URL(url).host not in pasted.LOOPBACK)


async def _post(client: httpx.AsyncClient, url: str, headers: dict[str, str], body: bytes) -> None:
    try:
        async with (
            asyncio.timeout(SECONDS),
            client.stream("POST", url, headers=headers, content=body) as reply,
        ):
            status, retry_after = reply.status_code, reply.headers.get("retry-after", "")
    except (httpx.HTTPError, TimeoutError):  # its message would contain the address
        raise _SendFailed(stored("It did not answer.")) from None
    if status == 410:
        said = stored("It answered 410 Gone, so it is not tried until it is changed or a restart.")
        raise _SendFailed(said, math.inf)
    if not reply.is_success:
        wait = min(int(retry_after), _LONGEST_RETRY_AFTER) if retry_after.isdecimal() else 0
        raise _SendFailed(stored("It answered with the status {status}.", status=status), wait)


def _record_failure(tx: Transaction, hook: Webhook, why: str) -> None:
    if (row := webhooks.get(tx, hook.id)) and not row.failing_since:
        said = stored("The webhook to {host} fails: {why}", host=configured.host_of(hook), why=why)
        _record(tx, "webhook.failing", Event("webhook", "failed", *_OURS, detail=said))
    webhooks.failed(tx, hook.id, why)


def _record(tx: Transaction, event_type: str, entry: Event) -> None:
    trail.add(tx, entry, event_type)
    threads.announce(tx)
