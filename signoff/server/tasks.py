"""Handles a run that gives an agent something new to do, or has it do a task again."""

from langgraph_sdk.errors import NotFoundError

from signoff.errors import NotFound, Refused, Stale
from signoff.guard.callers import STUDIO
from signoff.reviews import ballots
from signoff.reviews.decisions import Withdraw
from signoff.reviews.events import Event
from signoff.reviews.json_values import Json
from signoff.rules import Intent, verdicts
from signoff.runtime import decision_records, replays, runs
from signoff.runtime.thread_rows import TASK, Row
from signoff.runtime.threads import active_run
from signoff.server import metadata, read_requests
from signoff.server.exchange import Exchange
from signoff.server.run_request import RunRequest, Start
from signoff.service import decisions, requests
from signoff.service.attempts import Attempt, Busy, not_found
from signoff.text import one_line

_BUSY = (
    "The agent is at work on this thread, so this task would close a pause that nobody has seen. "
    "Send it when the run has ended."
)


def may_replay(exchange: Exchange) -> bool:
    """Whether a run from an earlier checkpoint goes as it is, though it may run a tool again."""
    headers = exchange.request.headers
    by_header = headers.get("x-auth-scheme") == "langsmith" and not exchange.from_desk
    studio = by_header or STUDIO.fullmatch(headers.get("origin", ""))
    return exchange.caller.bypasses_rules and bool(studio or exchange.caller.policy.team)


def cancels_for_a2a(exchange: Exchange, request: RunRequest) -> bool:
    """Whether the run is A2A's way to cancel a task.

    A2A marks a task as cancelled with a run that it puts off, and then cancels.
    """
    empty = request.body.get("input") is None and not (request.command or request.checkpoint_id)
    put_off = request.body.get("after_seconds") and "a2a" in request.metadata
    return bool(exchange.from_within and empty and put_off)


async def handle_task(
    exchange: Exchange, attempt: Attempt, request: RunRequest, start: Start
) -> None:
    """Check a task, withdraw what waits on its thread, note its requesters and start it."""
    caller, row = attempt.caller, await requests.find_thread_row(attempt)
    try:
        await attempt.service.client.assistants.get(request.assistant)
    except NotFoundError:
        named = one_line(str(request.body.get("assistant_id")), 80)
        raise NotFound(f"The server has no graph or assistant {named!r}.") from None
    if row:
        await _check_thread(exchange, attempt, request, row)
    request, checkpoint_id = await _resolve_checkpoint(attempt, request, row)
    stored, unsafe = row["metadata"] if row else {}, ", ".join(request.unsafe_in_a_task())
    if unsafe and not caller.bypasses_rules:
        raise Refused(f"On a team server, a task with {unsafe} needs the role debugger.")
    request = request.starting_at(checkpoint_id) if checkpoint_id else request
    marks = request.metadata | ({} if request.is_task else {TASK: True})
    metadata.set_requesters(caller, marks, stored)
    thread, intents, entries = None, list[Intent](), list[Event]()
    stopped = bool(row and row["status"] in ("interrupted", "error"))
    if stopped or (not caller.bypasses_rules and "assistant_id" in stored):
        thread, rows = await decisions.read(attempt, checked=True)
        if unsafe:  # a developer's run from an earlier checkpoint leaves the thread as it is
            intents, entries = decisions.withdrawals(attempt, thread, Withdraw())
        else:
            if not cancels_for_a2a(exchange, request):
                verdicts.check_message(caller.policy, decision_records.undecided(thread, rows))
            await decisions.withdraw(attempt, thread, rows)
    if unsafe and caller.policy.team:
        entries.append(attempt.event("debugging", f"a task with {unsafe}"))
    await _record_requesters(exchange, attempt, request, row, marks)
    attempt.tried, body = [], request.body | {"metadata": marks}
    if not caller.bypasses_rules:
        body = RunRequest(body).only_known_keys()
    if (
        not caller.bypasses_rules or caller.policy.refuses_messages
    ):  # or it could be queued behind a pause
        body |= {"multitask_strategy": "reject"}
    if entries:
        await decisions.let_through(
            attempt, thread, intents, entries, body, lambda sent: start(sent, None)
        )
    else:
        await start(body, None)


async def _resolve_checkpoint(
    attempt: Attempt, request: RunRequest, row: Row | None
) -> tuple[RunRequest, str]:
    """Work out where the run starts.

    Returns the request, less any checkpoint that needs no debugger, and the checkpoint to start
    from.
    """
    if not (row and request.checkpoint_id):
        return request, ""
    thread, rows = await decisions.read(attempt, checked=True)
    if not request.goes_back(thread):
        return request.starting_at(""), ""
    if request.is_task and attempt.caller.bypasses_rules:
        return request, ""
    named = attempt.service.client, thread.id, request.checkpoint_id, rows
    if not request.is_task:
        return request.starting_at(""), await replays.start_for(*named)
    await replays.check_unapproved(*named)
    return request.starting_at(""), request.checkpoint_id


async def _record_requesters(
    exchange: Exchange, attempt: Attempt, request: RunRequest, row: Row | None, marks: Json
) -> None:
    stored, client = row["metadata"] if row else {}, attempt.service.client
    changes = {k: marks[k] for k in metadata.PEOPLE if marks.get(k) not in (None, stored.get(k))}
    if changes or not row:
        await requests.name_requesters(attempt, marks, new=not row)
    if changes and row:
        await client.threads.update(attempt.thread_id, metadata=changes)
    # Not every server gives a thread the metadata of the run that creates it.
    if not (row or exchange.upstream.in_process):
        if request.body.get("if_not_exists") != "create":
            raise not_found(attempt.thread_id)
        await client.threads.create(thread_id=attempt.thread_id, metadata=changes)


async def _check_thread(
    exchange: Exchange, attempt: Attempt, request: RunRequest, row: Row
) -> None:
    caller, requesters = attempt.caller, ballots.requesters(row["metadata"])
    policy = caller.policy
    if policy.own_auth and not policy.you.among(requesters):
        await read_requests.check_readable(exchange)
        await exchange.client.threads.get(attempt.thread_id)  # its handlers may share the thread
    elif policy.tenant:
        attempt.check_visible(row["metadata"])
    if caller.bypasses_rules:
        return
    if not (policy.may_go_on(requesters) or (policy.own_auth and row["status"] == "idle")):
        raise Refused(f"Only whoever asked can go on with this thread, and {caller.name} did not.")
    if row["status"] == "busy":
        run = active_run(await runs.list_runs(attempt.service.client, attempt.thread_id))
        if policy.own_auth and run and request.body.get("multitask_strategy") != "reject":
            raise Busy(_BUSY, run)  # its app expects the task to be queued
        if run or not policy.own_auth:
            raise Stale(_BUSY)
    kept = row["metadata"].get("assistant_id", request.assistant) == request.assistant
    if not (kept or policy.own_auth):
        raise Refused("On a team server, a thread keeps its assistant. Start a new thread.")
