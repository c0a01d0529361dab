"""Handles requests that change a thread and start no run."""

import uuid

from signoff.errors import Refused
from signoff.reviews import ballots, limits
from signoff.reviews.decisions import Withdraw
from signoff.reviews.events import DELETED
from signoff.reviews.json_values import Json
from signoff.reviews.review_ids import parse_uuid
from signoff.rules.people import ADMIN
from signoff.runtime import runs
from signoff.runtime.thread_rows import UNREADABLE, Row
from signoff.runtime.threads import active_run
from signoff.server import debugging, metadata, read_requests
from signoff.server.exchange import Exchange
from signoff.service import decisions, requests
from signoff.service.attempts import Attempt

# Some servers take more, such as a state to begin with.
_NEW_THREAD_KEYS = ("thread_id", "metadata", "if_exists", "ttl", "supersteps")


async def handle_thread_change(exchange: Exchange) -> None:
    if exchange.name == "threads.create":
        named = exchange.given().get("thread_id") or uuid.uuid4()
        exchange.thread_id = parse_uuid(str(named), "thread")
    attempt, change = exchange.session.attempt(exchange.thread_id), CHANGES[exchange.name]
    attempt.tried = [attempt.event("attempt")]
    async with attempt.recorded():
        # These cannot get between a decision and its run, and may come from that very run.
        if change in (_update, _cancel):
            await change(exchange, attempt)
        else:
            await attempt.in_turn(lambda: change(exchange, attempt))


async def _create(exchange: Exchange, attempt: Attempt) -> None:
    given, row = exchange.given(), await requests.find_thread_row(attempt)
    if not attempt.caller.bypasses_rules:
        given = {key: value for key, value in given.items() if key in _NEW_THREAD_KEYS}
    if isinstance(marks := given.setdefault("metadata", {}) or {}, dict):
        limits.check_size(marks, "The metadata")
        metadata.check(attempt.caller, marks)
        metadata.set_requesters(attempt.caller, marks, {})
        given["metadata"] = marks
    if row:
        await read_requests.check_readable(exchange)
    if given.get("supersteps"):
        debugging.require_debugger(attempt, "threads.update_state")
        await attempt.record(attempt.event("debugging", "threads.update_state"))
    if not row and isinstance(marks, dict):
        await requests.name_requesters(attempt, marks, new=True)
    attempt.tried = []
    await exchange.begin(given | {"thread_id": attempt.thread_id})


async def _update(exchange: Exchange, attempt: Attempt) -> None:
    """Update a thread's metadata, such as its title. What Signoff and the server go by stays."""
    given = exchange.given()
    await _own_row(exchange, attempt)
    if isinstance(marks := given.get("metadata"), dict):
        limits.check_size(marks, "The metadata")
        metadata.drop_reserved_keys(marks)
        ours = {k for k in marks if k.startswith("signoff") or k in ("graph_id", "assistant_id")}
        if ours and attempt.caller.bypasses_rules:
            return await debugging.forward_debug_request(exchange, attempt, given)
        given["metadata"] = {key: value for key, value in marks.items() if key not in ours}
    attempt.tried = []
    await exchange.begin({key: given[key] for key in ("metadata", "ttl") if key in given})
    return None


async def _update_state(exchange: Exchange, attempt: Attempt) -> None:
    """Allow a state update from a debugger, or one that only ends the caller's own run.

    Ending the run, with no values, is how a client such as A2A withdraws a request.
    """
    given = {key: value for key, value in exchange.given().items() if value is not None}
    if attempt.caller.bypasses_rules or given != {"as_node": "__end__"}:
        return await debugging.forward_debug_request(exchange, attempt)
    thread, rows = await decisions.read(attempt)
    if active_run(rows) or not attempt.caller.policy.you.among(thread.requesters):
        debugging.require_debugger(attempt, exchange.name)
    await decisions.withdraw(attempt, thread, rows)
    await exchange.begin(given | {"values": None})
    return None


async def _cancel(exchange: Exchange, attempt: Attempt) -> None:
    actions = set(exchange.request.query_params.getlist("action"))
    if attempt.caller.bypasses_rules or actions - {"interrupt"}:
        return await debugging.forward_debug_request(exchange, attempt)
    await _own_row(exchange, attempt)
    # A rejection that is cancelled in time would leave its call waiting again.
    rows = await runs.list_runs(attempt.service.client, attempt.thread_id)
    if any(runs.is_resume(row) for row in rows if active_run([row])) and not _is_admin(attempt):
        debugging.require_debugger(attempt, exchange.name)
    await attempt.record(attempt.event("cancellation", exchange.name))
    await exchange.begin()
    return None


async def _delete(exchange: Exchange, attempt: Attempt) -> None:
    """Delete a thread.

    Whoever asked withdraws what waits. An admin may delete one that cannot be read.
    """

    async def send(_: Json) -> None:
        await exchange.begin()

    row, thread, others = await _own_row(exchange, attempt), None, []
    if row and row["status"] != "idle":
        thread = (await decisions.read(attempt))[0]
        own = attempt.caller.policy.you.among(thread.requesters)
        if _is_admin(attempt) and UNREADABLE in (thread.unreadable, thread.error):
            others = [attempt.event("cancellation", exchange.name)]
        elif not (own and row["status"] == "interrupted"):
            debugging.require_debugger(attempt, exchange.name)
            others = [attempt.event("debugging", exchange.name)] * attempt.caller.policy.team
    await attempt.record(*others)
    if thread and thread.reviews:
        intents, entries = decisions.withdrawals(attempt, thread, Withdraw(DELETED))
        await decisions.let_through(attempt, thread, intents, entries, {}, send)
    else:
        await send({})
    await requests.note_deleted(attempt)


CHANGES = {
    "threads.create": _create,
    "threads.update": _update,
    "threads.update_state": _update_state,
    "threads.delete": _delete,
    "runs.cancel": _cancel,
}


async def _own_row(exchange: Exchange, attempt: Attempt) -> Row | None:
    row, caller = await requests.find_thread_row(attempt), attempt.caller
    own = row and caller.policy.you.among(ballots.requesters(row["metadata"]))
    if not (own or caller.bypasses_rules or _is_admin(attempt) or caller.policy.own_auth):
        raise Refused(f"Only an admin or whoever asked can do that, and {caller.name} is neither.")
    if caller.policy.tenant:
        await read_requests.check_readable(exchange)
    return row


def _is_admin(attempt: Attempt) -> bool:
    return attempt.caller.policy.you.has(ADMIN)
