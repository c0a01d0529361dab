"""A run that gives an agent something new to do."""

from dataclasses import replace
from typing import Any

from signoff.desk.threads import Row, read_thread
from signoff.errors import Refused
from signoff.guard import metadata, server
from signoff.guard.attempts import Attempt, Busy
from signoff.reviews import Reject, ballots
from signoff.reviews.choices import Choice

_WITHDRAWN = "A new message closed it."


async def admit(attempt: Attempt) -> dict[str, Any] | None:
    caller, request = attempt.caller, attempt.request
    thread_id, select = request.run.thread_id, ["thread_id", "status", "metadata"]
    rows = await server.client.threads.search(ids=[thread_id], select=select)  # type: ignore[arg-type]
    row: Row = rows[0] if rows else {"status": "idle", "metadata": {}}
    earlier = ballots.requesters(row["metadata"])
    unsafe = ", ".join(request.unsafe_in_a_task())
    if not caller.free:
        _check(attempt, row, unsafe, exists=bool(rows))
    metadata.name_requesters(caller, request.metadata, earlier)
    if unsafe and caller.policy.team:
        await attempt.admit(attempt.event("debugging", f"a task with {unsafe}"))
    if row["status"] == "interrupted":
        await _withdraw(attempt)
    if rows and (names := request.metadata.get(ballots.REQUESTERS)) and tuple(names) != earlier:
        await server.client.threads.update(thread_id, metadata={ballots.REQUESTERS: names})
    return None if caller.free else caller.own_threads


def _check(attempt: Attempt, row: Row, unsafe: str, *, exists: bool) -> None:
    caller, requesters = attempt.caller, ballots.requesters(row["metadata"])
    if unsafe:
        raise Refused(f"On a team server, a task with {unsafe} needs the role debugger.")
    if exists and not caller.policy.may_go_on(requesters):
        raise Refused(f"Only whoever asked can go on with this thread, and {caller.name} did not.")
    if row["status"] == "busy":
        raise Busy(
            "The agent is at work on this thread, so this task would close a pause that nobody "
            "has seen. Send it when the run has ended."
        )
    same = str(attempt.request.value["assistant_id"]) == row["metadata"].get("assistant_id")
    if row["status"] == "interrupted" and not same:
        raise Refused("A review waits on this thread, so it cannot go to another assistant yet.")


async def _withdraw(attempt: Attempt) -> None:
    thread = await read_thread(server.client, attempt.request.run.thread_id)
    for review in thread.reviews:
        original = ballots.of(review).original
        choice = Choice((Reject(_WITHDRAWN),) * original.count)
        event = attempt.event("withdrawal").about(review, choice, thread.frames)
        await attempt.admit(replace(event, rules=attempt.caller.policy.standing(review).rules))
