"""Importing format 1, which kept the trail in the server's store and votes in threads' metadata.

All of it is read first and then written in one transaction, and none of it is changed on the
server. So an import that is cut short simply happens again.
"""

import json
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import replace
from typing import Any

from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import APIStatusError

from signoff.ledger import deliveries, key_values, outbox, threads, trail, votes
from signoff.ledger.database import Transaction, newer_format
from signoff.reviews import profiles, serialization
from signoff.reviews.events import Event
from signoff.runtime.thread_rows import Row
from signoff.service.context import Service, log
from signoff.service.results import Awaited

TRAIL, NOTEBOOKS, BALLOTS = ("signoff", "trail"), ("signoff", "notebooks"), "signoff_ballots"
_PAGE = 1000


async def import_once(service: Service) -> None:
    if await service.ledger.read(key_values.get, "imported"):
        return
    client = service.client
    entries = sorted(_entries(await trail_in(client)), key=lambda entry: entry.at)
    if not service.governed:  # any client could write to the store
        entries = [replace(entry, self_declared=True) for entry in entries]
    rows = [row async for row in _threads(client)] if service.governed else []
    await service.ledger.write(_store, entries, rows, await items_in(client, NOTEBOOKS))


async def trail_in(client: LangGraphClient) -> list[Any]:
    """Read format 1's trail from the store.

    It is in numbered volumes of about a hundred entries, and a full one has a next.
    """
    items: list[Any] = []
    head: Any = next(iter(await items_in(client, (*TRAIL, "head"))), {"value": {}})
    last = head["value"].get("volume")
    for volume in range(10**8):
        found = await items_in(client, (*TRAIL, f"{volume:08}"))
        if not found and not (isinstance(last, int) and volume < last):
            break
        items += found
    return items


async def items_in(client: LangGraphClient, namespace: Sequence[str]) -> list[Any]:
    items: list[Any] = []
    try:
        while len(items) % _PAGE == 0:
            page = await client.store.search_items(namespace, limit=_PAGE, offset=len(items))
            if not page["items"]:
                break
            items += page["items"]
    except APIStatusError as error:
        if error.status_code not in (403, 404):  # a store that is closed holds nothing of ours
            raise
    return items


async def _threads(client: LangGraphClient) -> AsyncIterator[Row]:
    request: Any = {"select": ["thread_id", "metadata"], "sort_by": "thread_id", "limit": _PAGE}
    offset = 0
    while page := await client.threads.search(**request, offset=offset):
        offset += len(page)
        for row in page:
            yield row


def _entries(items: Iterable[Any]) -> Iterable[Event]:
    for item in items:
        _check_format(item["value"], f"The trail's entry {item['key']}")
        try:
            entry = serialization.load(Event, json.loads(item["value"]["event"]))
        except (LookupError, TypeError, ValueError):  # without a guard, any client could write it
            log.warning(
                "The store's item %s is no entry of the trail, and stays there.", item["key"]
            )
            continue
        cause = entry.kind if entry.kind in ("expiry", "withdrawal") else None
        actions = tuple(replace(a, outcome=cause or a.decision) for a in entry.actions)
        yield replace(entry, actions=actions, unknown=entry.result.endswith("is unknown"))


def _store(
    tx: Transaction, entries: Sequence[Event], rows: Sequence[Row], notebooks: Sequence[Any]
) -> None:
    if key_values.get(tx, "imported"):  # by another process
        return
    key_values.put(tx, "imported", True)
    restored = key_values.get(tx, "restored")
    for row in rows:
        thread_id, metadata = row["thread_id"], row["metadata"] or {}
        threads.name_requesters(tx, thread_id, metadata)
        for origin, ballot in (metadata.get(BALLOTS) or {}).items():
            _check_format(ballot, f"A vote on thread {thread_id}")
            rejected = {position: why for position, *why in ballot["rejected"]}
            converted = {"rejected": rejected, "profiles": profiles.load(metadata)}
            votes.put(
                tx, thread_id, origin, ballot | converted | ({"votes": []} if restored else {})
            )
    for entry in entries:
        settles = entry.outcome == "applied" and entry.actions
        number = trail.add(tx, entry, f"review.{entry.review_outcome}" if settles else "")
        if entry.run_id and not entry.result and not entry.self_declared:
            deliveries.await_run(
                tx, entry.run_id, entry.thread_id, serialization.dumps(Awaited(entries=(number,)))
            )
    for notebook in notebooks:
        for mark in notebook["value"].get("told", ()):
            outbox.sent_before(tx, notebook["key"], mark)


def _check_format(stored: Any, what: str) -> None:
    if isinstance(found := stored.get("format"), int) and found > 1:
        raise newer_format(what, found)
