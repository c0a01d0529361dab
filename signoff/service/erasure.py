"""`signoff forget` and `retention`: erasing content from the ledger and from the server's store."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from signoff.errors import Invalid, Refused
from signoff.ledger import erasing, threads, trail
from signoff.ledger.database import Transaction
from signoff.ledger.erasing import NO_THREAD, Scope
from signoff.protocol import Erased, Erasure
from signoff.reviews.events import Event
from signoff.reviews.messages import CALLS
from signoff.reviews.review_ids import parse_uuid
from signoff.rules import Caller
from signoff.rules.people import ADMIN
from signoff.service import grant_lifecycle, upgrade, visibility
from signoff.service.attempts import not_found
from signoff.service.context import Service
from signoff.translatable import stored

_BATCH_SIZE = 100

Items = Mapping[str, Sequence[Any]]
"""Items of the server's store, by thread id."""


async def forget(service: Service, caller: Caller, asked: Erasure) -> Erased:
    """Erase a thread, a person, or all before a date.

    The follower must have caught up, so that the ledger knows what waits.
    """
    if caller.policy.team and not caller.policy.you.has(ADMIN):
        raise Refused(f"Erasing needs the role admin, and {caller.name} lacks it.")
    if [bool(asked.thread_id), bool(asked.person.strip()), bool(asked.before)].count(True) != 1:
        raise Invalid("Say what to forget: one thread, one person, or all before a date.")
    began = datetime.now(UTC)
    before = min(asked.before.astimezone(), began) if asked.before else began
    old_trail = await _old_trail(service, before)
    scopes, records = await _scopes(service, asked, before)
    if not caller.every_tenant:
        scopes = {each: scopes[each] for each in await visibility.visible(service, caller, scopes)}
    if asked.thread_id and not scopes:
        raise not_found(asked.thread_id)
    waiting = await service.ledger.read(erasing.waiting_among, scopes)
    done, ids = Erased(waiting=tuple(sorted(waiting))), sorted(scopes.keys() - waiting)
    for start in range(0, len(ids), _BATCH_SIZE):
        some = {each: scopes[each] for each in ids[start : start + _BATCH_SIZE]}
        entry = caller.event("erasure", "applied", next(iter(some)) if asked.thread_id else "")
        more = await _erase(service, some, (records, old_trail), None if asked.dry_run else entry)
        done = Erased(
            done.threads + more.threads,
            done.events + more.events,
            done.records + more.records,
            done.waiting + more.waiting,
        )
    if done.events and not asked.dry_run:
        await service.ledger.drop_old_pages()
    return done


async def _scopes(
    service: Service, asked: Erasure, before: datetime
) -> tuple[dict[str, Scope], Items]:
    """Return what to erase of each thread, and `Once`'s records of those threads."""
    read, name = service.ledger.read, asked.person.strip()
    if asked.before:
        records = await _records(service, CALLS, before)
        ids = await read(erasing.threads_with_content, before) | records.keys()
        return dict.fromkeys(ids, Scope(before)), records
    ids = await read(erasing.threads_of, name) if name else {parse_uuid(asked.thread_id, "thread")}
    found: dict[str, Sequence[Any]] = {}
    for thread_id in ids:
        found |= await _records(service, (*CALLS, thread_id), before)
    commented = await read(erasing.commented_on, name) if name else set()
    return dict.fromkeys(commented, Scope(author=name)) | dict.fromkeys(ids, Scope()), found


async def _erase(
    service: Service,
    scopes: Mapping[str, Scope],
    stored_items: tuple[Items, Items],
    entry: Event | None,
) -> Erased:
    """Erase a batch of threads, or with no `entry` only count.

    The store goes first: the ledger says what is left to do.
    """
    select: Any = ["thread_id", "status"]
    named = [each for each in scopes if _is_thread_id(each)]
    rows = (
        await service.client.threads.search(ids=named, limit=len(named), select=select)
        if named
        else []
    )
    going = {row["thread_id"] for row in rows if row["status"] != "idle"}
    scopes = {thread_id: scope for thread_id, scope in scopes.items() if thread_id not in going}
    whole = [thread_id for thread_id, scope in scopes.items() if not scope.author]
    records, copies = ([i for t in whole for i in items.get(t, ())] for items in stored_items)
    touched = {thread_id for thread_id in whole if thread_id in stored_items[0]}
    for item in (*records, *copies) if entry else ():
        await service.client.store.delete_item(item["namespace"], item["key"])
    gone = set(whole) - {row["thread_id"] for row in rows} - {NO_THREAD}

    def in_ledger(tx: Transaction) -> Erased:
        waiting, numbers = erasing.waiting_among(tx, scopes), list[int]()
        for thread_id, scope in ((t, s) for t, s in scopes.items() if t not in waiting):
            if entry and scope == Scope():
                grant_lifecycle.end_with_thread(tx, thread_id)
            if entry:
                own = erasing.erase(tx, thread_id, scope)
            else:
                own = [row.seq for row in erasing.events_in(tx, thread_id, scope)]
            numbers += own
            touched.update([thread_id] if own and thread_id else [])
            if entry and thread_id in gone and not erasing.events_in(tx, thread_id, Scope()):
                erasing.forget_people(tx, thread_id)
        done = Erased(len(touched), len(numbers), len(records), tuple(sorted(going | waiting)))
        if entry and (numbers or records):
            trail.add(tx, replace(entry, detail=_summary(done)), events=numbers)
            threads.announce(tx)
        return done

    return await (service.ledger.write if entry else service.ledger.read)(in_ledger)


async def _records(service: Service, namespace: Sequence[str], before: datetime) -> Items:
    found = defaultdict(list)
    for item in await upgrade.items_in(service.client, namespace):
        if datetime.fromisoformat(item["updated_at"]).astimezone() < before:
            found["".join(item["namespace"][len(CALLS) :][:1])].append(_item_key(item))
    return dict(found)


async def _old_trail(service: Service, before: datetime) -> Items:
    """Find the old trail's items. Format 1 kept it in the store, and its import left it there."""
    found = defaultdict(list)
    for item in await upgrade.trail_in(service.client):
        with contextlib.suppress(LookupError, TypeError, ValueError):  # it is no entry
            entry = json.loads(item["value"]["event"])
            if datetime.fromisoformat(entry["at"]) < before:
                found[entry["thread_id"]].append(_item_key(item))
    return dict(found)


def _item_key(item: Any) -> Any:
    return {"namespace": item["namespace"], "key": item["key"]}


def _is_thread_id(name: str) -> bool:
    """Whether a name is a server's thread id. A graph called with no server may use any name."""
    with contextlib.suppress(Invalid):
        return parse_uuid(name, "thread") == name
    return False


def _summary(done: Erased) -> str:
    """Summarise an erasure. It does not say whose, since that name would stay for ever."""
    return stored(
        "Content was erased. Threads: {threads}. Events: {events}. Records of calls: {records}.",
        threads=done.threads,
        events=done.events,
        records=done.records,
    )
