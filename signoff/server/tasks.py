"""A run that gives an agent something new to do."""

from signoff.errors import Refused, Stale
from signoff.reviews import ballots
from signoff.reviews.decisions import Withdraw
from signoff.reviews.events import Event
from signoff.reviews.profiles import PROFILES
from signoff.reviews.review import Json
from signoff.rules import Intent
from signoff.runtime.rows import Row
from signoff.server import metadata
from signoff.server.request import Request, Start
from signoff.service import decisions, requests
from signoff.service.turns import Attempt


async def admit(attempt: Attempt, request: Request, start: Start) -> None:
    caller, row = attempt.caller, await requests.row_of(attempt)
    stored, unsafe = row["metadata"] if row else {}, ", ".join(request.unsafe_in_a_task())
    if not caller.free:
        _check(attempt, request, row, unsafe)
    marks = dict(request.metadata)
    metadata.name_requesters(caller, marks, stored)
    thread, intents, entries = None, list[Intent](), list[Event]()
    stopped = bool(row and row["status"] in ("interrupted", "error"))
    if stopped or (not caller.free and "assistant_id" in stored):
        thread, rows = await decisions.read(attempt)
        if unsafe:  # a developer's run from an earlier checkpoint leaves the thread as it is
            intents, entries = decisions.withdrawals(attempt, thread, Withdraw())
        else:
            await decisions.withdraw(attempt, thread, rows)
    if unsafe and caller.policy.team:
        entries.append(attempt.event("debugging", f"a task with {unsafe}"))
    await _note_people(attempt, row, marks)
    attempt.tried, body = [], request.body | {"metadata": marks}
    if not caller.free:  # or another replica's task could be queued behind it
        body["multitask_strategy"] = "reject"
    if entries:
        await decisions.let_through(
            attempt, thread, intents, entries, body, lambda sent: start(sent, None)
        )
    else:
        await start(body, None)


async def _note_people(attempt: Attempt, row: Row | None, marks: Json) -> None:
    stored, people = row["metadata"] if row else {}, (ballots.REQUESTERS, PROFILES)
    changes = {key: marks[key] for key in people if marks.get(key) not in (None, stored.get(key))}
    if changes or not row:
        await requests.name_requesters(attempt, ballots.requesters(marks), new=not row)
    if changes and row:
        await attempt.service.client.threads.update(attempt.thread_id, metadata=changes)


def _check(attempt: Attempt, request: Request, row: Row | None, unsafe: str) -> None:
    caller = attempt.caller
    if unsafe:
        raise Refused(f"On a team server, a task with {unsafe} needs the role debugger.")
    if not row:
        return
    if not caller.policy.may_go_on(ballots.requesters(row["metadata"])):
        raise Refused(f"Only whoever asked can go on with this thread, and {caller.name} did not.")
    if row["status"] == "busy":
        raise Stale(
            "The agent is at work on this thread, so this task would close a pause that nobody "
            "has seen. Send it when the run has ended."
        )
    if row["metadata"].get("assistant_id", request.assistant) != request.assistant:
        raise Refused("On a team server, a thread keeps its assistant. Start a new thread.")
