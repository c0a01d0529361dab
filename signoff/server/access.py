"""Every request but one that starts a run. In team mode, what is not allowed here is refused."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

from starlette.responses import JSONResponse, Response

from signoff.errors import Refused
from signoff.reviews import ballots
from signoff.reviews.decisions import Withdraw
from signoff.reviews.events import DELETED
from signoff.reviews.review import Json, parse_uuid
from signoff.rules.people import ADMIN
from signoff.runtime import runs
from signoff.runtime.rows import UNREADABLE, Row
from signoff.runtime.threads import active
from signoff.server import metadata, routes
from signoff.server.asgi import parsed
from signoff.server.inprocess import Exchange, encoded
from signoff.service import decisions, requests
from signoff.service.session import Session
from signoff.service.turns import Attempt
from signoff.service.upgrade import TRAIL
from signoff.text import folded

_INSTEAD = {
    "threads.update_state": " Send a state edit with the decision, as command.update.",
    "runs.cancel": " Anyone may cancel their own task, without a rollback.",
    "threads.delete": " Anyone may delete their own thread once it is idle.",
    "a run without a thread": " It would lose its pause, so create a thread first.",
}
_PAGE = 1000


@dataclass(frozen=True)
class Asked:
    name: str
    thread_id: str
    body: bytes
    query: Mapping[str, str]


async def authorize(session: Session, asked: Asked, exchange: Exchange) -> Response | None:
    """Returns the gate's own reply, or None once the exchange has begun."""
    if asked.name in (*routes.READS, "commands"):
        return await _read(session, asked, exchange)
    if asked.name == "threads.create":
        given = parsed(asked.body)
        given["thread_id"] = parse_uuid(str(given.get("thread_id") or uuid.uuid4()), "thread")
        asked = replace(asked, thread_id=given["thread_id"], body=encoded(given))
    attempt = session.attempt(asked.thread_id)
    attempt.tried = [attempt.event("attempt")]
    work = partial(_CHANGES.get(asked.name, _debugging), attempt, asked, exchange)
    async with attempt.recorded():
        # The rest cannot get between a decision and its run, and may come from that very run.
        in_turn = asked.name in ("threads.create", "threads.update_state", "threads.delete")
        await (attempt.in_turn(work) if in_turn else work())
    return None


async def _read(session: Session, asked: Asked, exchange: Exchange) -> Response | None:
    body = asked.body
    if asked.name in ("crons.read", "store.read"):
        _require_debugger(session.attempt(""), asked.name)
    elif asked.thread_id:
        await session.check_visible(asked.thread_id)
    elif asked.name in ("threads.search", "threads.count"):
        given, own = parsed(body), await session.own_threads()
        if isinstance(named := given.get("ids"), list) and named:
            own = list({parse_uuid(str(each), "thread") for each in named}.intersection(own))
        if asked.name == "threads.count":
            return JSONResponse(await _count(session, given, own) if own else 0)
        if not own:  # which the server would take for no filter
            return JSONResponse([])
        body = encoded(given | {"ids": own})
    await exchange.begin(body)
    return None


async def _count(session: Session, given: Json, own: list[str]) -> int:
    """The server counts by any filter but ids."""
    request: Any = {key: given[key] for key in ("metadata", "values", "status") if key in given}
    request |= {"ids": own, "select": ["thread_id"], "limit": _PAGE}
    for offset in count(0, _PAGE):
        if (
            len(rows := await session.service.client.threads.search(**request, offset=offset))
            < _PAGE
        ):
            break
    return offset + len(rows)


async def _debugging(attempt: Attempt, asked: Asked, exchange: Exchange) -> None:
    """A developer's tool. In open mode, only those that touch a run are put on record."""
    name, body = asked.name, asked.body
    if name == "store.write" and _is_old_trail(parsed(body).get("namespace")):
        raise Refused("Nobody can write there: a new ledger would import it as the trail.")
    _require_debugger(attempt, name)
    if name == "threads.update" and isinstance((given := parsed(body)).get("metadata"), dict):
        metadata.drop_ours(given["metadata"])
        body = encoded(given)
    if name.startswith("runs.cancel"):
        await attempt.record(attempt.event("cancellation", "runs.cancel"))
    elif attempt.caller.policy.team or name == "threads.update_state":
        await attempt.record(attempt.event("debugging", name))
    await exchange.begin(body)


async def _create(attempt: Attempt, asked: Asked, exchange: Exchange) -> None:
    given, row = parsed(asked.body), await requests.row_of(attempt)
    if isinstance(marks := given.setdefault("metadata", {}) or {}, dict):
        metadata.check(attempt.caller, marks)
        metadata.name_requesters(attempt.caller, marks, {})
        given["metadata"] = marks
    if row:
        attempt.check_visible(ballots.requesters(row["metadata"]))
    if given.get("supersteps"):
        _require_debugger(attempt, "threads.update_state")
        await attempt.record(attempt.event("debugging", "threads.update_state"))
    if not row and isinstance(marks, dict):
        await requests.name_requesters(attempt, ballots.requesters(marks), new=True)
    attempt.tried = []
    await exchange.begin(encoded(given))


async def _cancel(attempt: Attempt, asked: Asked, exchange: Exchange) -> None:
    if attempt.caller.free or asked.query.get("action", "interrupt") != "interrupt":
        return await _debugging(attempt, asked, exchange)
    await _own_row(attempt)
    # A rejection that is cancelled in time would leave its call waiting again.
    rows = await runs.all_of(attempt.service.client, attempt.thread_id)
    if any(runs.is_resume(row) for row in rows if active([row])) and not _is_admin(attempt):
        _require_debugger(attempt, asked.name)
    await attempt.record(attempt.event("cancellation", asked.name))
    await exchange.begin(asked.body)
    return None


async def _delete(attempt: Attempt, asked: Asked, exchange: Exchange) -> None:
    """Once it is idle. An admin may also delete one that cannot be read, and so cannot go on."""

    async def send(_: Json) -> None:
        await exchange.begin(asked.body)

    row, thread, others = await _own_row(attempt), None, []
    if row and row["status"] != "idle":
        thread = (await decisions.read(attempt))[0]
        if _is_admin(attempt) and UNREADABLE in (thread.unreadable, thread.error):
            others = [attempt.event("cancellation", asked.name)]
        else:
            _require_debugger(attempt, asked.name)
            others = [attempt.event("debugging", asked.name)] * attempt.caller.policy.team
    await attempt.record(*others)
    if thread and thread.reviews:
        intents, entries = decisions.withdrawals(attempt, thread, Withdraw(DELETED))
        await decisions.let_through(attempt, thread, intents, entries, {}, send)
    else:
        await send({})
    await requests.read_again(attempt)


_CHANGES = {"threads.create": _create, "runs.cancel": _cancel, "threads.delete": _delete}


async def _own_row(attempt: Attempt) -> Row | None:
    row, caller = await requests.row_of(attempt), attempt.caller
    own = row and caller.policy.you.among(ballots.requesters(row["metadata"]))
    if not (own or caller.free or _is_admin(attempt)):
        raise Refused(f"Only an admin or whoever asked can do that, and {caller.name} is neither.")
    return row


def _is_admin(attempt: Attempt) -> bool:
    return attempt.caller.policy.you.has(ADMIN)


def _require_debugger(attempt: Attempt, what: str) -> None:
    if not attempt.caller.free:
        raise Refused(f"On a team server, {what} needs the role debugger.{_INSTEAD.get(what, '')}")


def _is_old_trail(namespace: Any) -> bool:
    """As loosely as any database might match it."""
    parts = namespace if isinstance(namespace, list) else [namespace]
    return folded(".".join(map(str, parts))).startswith(".".join(TRAIL))
