"""What a client sends under `signoff_decision`: a choice, a repair, or a rule that is due."""

from dataclasses import replace
from typing import Any

from signoff.desk import guarded, records, recovery, runs
from signoff.desk.delivery import Found
from signoff.desk.threads import Thread
from signoff.errors import Invalid, Refused, Stale
from signoff.guard import due, server, trail, votes
from signoff.guard.attempts import Attempt, Intent
from signoff.guard.server import Answered
from signoff.reviews import Review
from signoff.reviews.choices import Choice
from signoff.reviews.review import parse_id

_KEYS = ("review", "decisions", "state", "stay", "by", "late", "repair", "enforce")


async def admit(attempt: Attempt, sent: Any, thread: Thread, rows: list[runs.RunRow]) -> None:
    request = attempt.request
    if not isinstance(sent, dict) or sent.keys() - _KEYS or request.command or request.is_task:
        raise Invalid(
            f'{guarded.DECISION} must be {{"review": ID, "decisions": […]}}, with any "state", '
            "in a run that has no input and no command."
        )
    request.forget_checkpoint()
    if sent.get("repair"):
        return await _repair(attempt, thread, rows)
    attempt.decides = not sent.get("enforce")
    choice = Choice.load(sent) if attempt.decides else Choice(())
    review = await _review(attempt, sent, choice, thread, rows)
    if unsafe := ", ".join(request.unsafe_in_a_resume(thread, runs.origin(rows, thread))):
        raise Refused(f"A decision cannot come with {unsafe}.")
    if not attempt.decides:
        return await due.apply(attempt, Found(review, thread, rows))
    intent = Intent(review, choice, named="review" in sent, stay=bool(sent.get("stay")))
    return await votes.cast(attempt, [intent], thread, rows)


async def _review(
    attempt: Attempt, sent: dict[str, Any], choice: Choice, thread: Thread, rows: list[runs.RunRow]
) -> Review:
    waiting = records.undecided(thread, rows)
    if "review" not in sent:
        if len(waiting) != 1:
            listed = "".join(f" {review.id} ({review.title})" for review in waiting)
            raise Invalid(f'{len(waiting)} reviews wait on this thread. Give "review": ID.{listed}')
        return waiting[0]
    review_id = parse_id(str(sent["review"]))[0]
    for review in waiting:
        if review.id == review_id:
            if sent.get("late"):  # the desk has told its user that nothing was done
                raise Invalid("This was sent as too late, and the review still waits.")
            return review
    if not attempt.decides:
        raise Stale("This review no longer waits.")
    event = replace(attempt.event("decision"), review_id=review_id).on(
        thread.graph, thread.requesters
    )
    attempt.tried = [event.unread(choice, await trail.latest(thread.id, review_id))]
    raise await records.why_stale(server.client, review_id, thread)


async def _repair(attempt: Attempt, thread: Thread, rows: list[runs.RunRow]) -> None:
    if not recovery.needs_repair(thread, rows):
        raise Answered(f"{guarded.APPLIED}its review waits, so there was nothing to repair.")
    await attempt.pending.add([attempt.event("repair").on(thread.graph, thread.requesters)])
    await recovery.repair(server.client, thread.id)
    await attempt.pending.settle(outcome="applied")
    raise Answered(f"{guarded.APPLIED}the thread was repaired.")
