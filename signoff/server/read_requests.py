"""Handles read-only requests. Under a deployment's own auth, its handlers say who reads what."""

import asyncio
from itertools import count
from typing import Any

from starlette.responses import JSONResponse, Response

from signoff.errors import Refused
from signoff.reviews import ballots, masking
from signoff.reviews.json_values import Json
from signoff.reviews.review_ids import parse_uuid
from signoff.runtime.thread_rows import EXTRACT
from signoff.server.exchange import Exchange
from signoff.server.upstream import Identity
from signoff.service import visibility
from signoff.service.attempts import not_found
from signoff.text import folded, one_line

_PAGE = 1000
_RETRY_DELAYS = (0.05, 0.1, 0.25, 0.5, 1, 2)


async def handle_read(exchange: Exchange) -> Response | None:
    """Check a read. Returns the gate's own reply, or None once the request has been passed on."""
    if exchange.name in ("threads.search", "threads.count") and exchange.caller.policy.team:
        return await _search(exchange, exchange.given())
    reviews = await _is_reviewing(exchange, [exchange.thread_id] if exchange.thread_id else [])
    if exchange.thread_id and not reviews:
        await check_readable(exchange)
    await exchange.begin(identity=Identity(headers=exchange.identity.headers) if reviews else None)
    return None


async def check_readable(exchange: Exchange) -> None:
    """Raise `NotFound` unless the caller may see the thread."""
    service, caller, thread_id = exchange.session.service, exchange.caller, exchange.thread_id
    find = visibility.of_no_other_tenant if caller.policy.own_auth else visibility.visible
    # A chat app listens to a thread while its first message is still on its way.
    for pause in (0, *_RETRY_DELAYS) if exchange.name == "threads.stream" else (0,):
        await asyncio.sleep(pause)
        if await find(service, caller, [thread_id]):
            return
    await exchange.session.catch_up_with_names()
    if await find(service, caller, [thread_id]):
        return
    raise not_found(thread_id)


async def _is_reviewing(exchange: Exchange, thread_ids: list[str]) -> bool:
    """Whether a reviewer's desk may read past the auth handlers, which know of no reviewers."""
    caller = exchange.caller
    if not (caller.policy.own_auth and exchange.from_desk):
        return False
    if exchange.name == "assistants.read":
        return caller.reads_all and exchange.request.method == "GET"
    scheduler = exchange.session.scheduler
    return await visibility.are_for_review(
        scheduler.follower, scheduler.service, caller, thread_ids
    )


async def _search(exchange: Exchange, given: Json) -> Response | None:
    _check_extract(given.get("extract"))
    service, caller = exchange.session.service, exchange.caller
    named = given.get("ids") if isinstance(given.get("ids"), list) else None
    ids = [parse_uuid(str(each), "thread") for each in named or ()]
    counts = exchange.name == "threads.count"
    if not counts and await _is_reviewing(exchange, ids):
        await exchange.begin(given, Identity(headers=exchange.identity.headers))
        return None
    if caller.policy.own_auth and caller.policy.tenant:
        return JSONResponse(await (_count if counts else _rows)(exchange, given))
    if not caller.policy.own_auth and visibility.viewer(caller) is not None:
        marks = _visibility_filter(exchange)
        given["metadata"] = (
            given["metadata"] if isinstance(given.get("metadata"), dict) else {}
        ) | marks
        if ids or not marks:
            every = visibility.every_visible
            given["ids"] = await (
                visibility.visible(service, caller, ids) if ids else every(service, caller)
            )
            if not given["ids"]:  # which the server would take for no filter
                return JSONResponse(0 if counts else [])
            if counts:
                return JSONResponse(await _count(exchange, given))
    await exchange.begin(given)
    return None


def _visibility_filter(exchange: Exchange) -> Json:
    """The metadata that just the caller's threads have, where the server can search by it."""
    caller, aegra = exchange.caller, exchange.upstream.is_aegra  # which cannot search by ids
    if not caller.reads_all:
        return {ballots.REQUESTERS: [folded(caller.name)]} if aegra else {}
    tenant = caller.policy.you.tenant
    return {ballots.TENANT: tenant} if tenant or aegra else {}


async def _rows(exchange: Exchange, given: Json) -> list[Json]:
    """Search, and leave out other tenants' threads, should the handlers show any."""
    return (await _page(exchange, given))[0]


async def _count(exchange: Exchange, given: Json) -> int:
    """Count threads by paging through a search, since the server cannot count by ids."""
    filters = {key: given[key] for key in ("ids", "metadata", "values", "status") if key in given}
    total = 0
    for offset in count(0, _PAGE):
        page = {"select": ["thread_id"], "limit": _PAGE, "offset": offset}
        rows, found = await _page(exchange, filters | page)
        total += len(rows)
        if found < _PAGE:
            break
    return total


async def _page(exchange: Exchange, given: Json) -> tuple[list[Json], int]:
    """The rows that may be shown, and how many the server gave."""
    if isinstance(select := given.get("select"), list) and "thread_id" not in select:
        given = given | {"select": [*select, "thread_id"]}
    rows = await exchange.client.http.post("/threads/search", json=given)
    ids = [row["thread_id"] for row in rows]
    kept = set(await visibility.of_no_other_tenant(exchange.session.service, exchange.caller, ids))
    return [row for row in rows if row["thread_id"] in kept], len(rows)


def _check_extract(paths: Any) -> None:
    """Refuse `extract` paths that may reach a secret.

    What is extracted comes under a name of the caller's, by which no secret can be told.
    """
    for path in map(str, paths.values() if isinstance(paths, dict) else ()):
        root, *steps = path.strip().split(".")
        plain = root == "metadata" and len(steps) == 1 and not masking.is_secret(steps[0])
        if not (plain or root in ("values", "interrupts") or path in EXTRACT.values()):
            raise Refused(
                f"On a team server, {one_line(path, 60)} cannot be extracted. Select it instead."
            )
