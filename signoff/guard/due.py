"""What a rule decides by itself: an expiry, or a standing approval. A caller only points to it."""

from dataclasses import replace

from signoff.desk import delivery, runs
from signoff.desk.delivery import Found
from signoff.desk.threads import active
from signoff.errors import Refused
from signoff.guard import votes
from signoff.guard.attempts import Attempt, Busy, Intent
from signoff.reviews import Approve, Reject, ballots
from signoff.reviews.choices import Choice
from signoff.reviews.decisions import Close
from signoff.reviews.events import EventKind
from signoff.rules import Rule, Standing
from signoff.text import span


async def apply(attempt: Attempt, found: Found) -> None:
    review, thread = found.review, found.thread
    if active(found.rows):
        raise Busy("The agent is at work on this thread.")
    standing = attempt.caller.policy.standing(review)
    kind, rules, choice = _expiry(standing) if standing.expired else _approval(standing, found)
    choice = delivery.check(found, choice)
    event = replace(
        attempt.event(kind).about(review, choice, thread.frames),
        by=", ".join(dict.fromkeys(rule.label for rule in rules)),
        self_declared=False,
        rules=standing.rules,
        approvers=() if choice.rejects else standing.approvers,
    )
    tally = votes.Tally(Intent(review, choice), choice, event, ballots.of(review))
    await votes.carry_out(attempt, [tally], thread, found.rows)


def _expiry(standing: Standing) -> tuple[EventKind, list[Rule], Choice]:
    timed = [need.rule for need in standing.needs if need.rule.expires]
    rule, review = (
        min(timed, key=lambda rule: rule.expires or 0),
        ballots.of(standing.review).original,
    )
    reason = f"Nobody approved this within {span(rule.expires or 0)}, so it expired."
    rejectable = all("reject" in action.allowed for action in review.actions)
    return "expiry", [rule], Choice(((Reject if rejectable else Close)(reason),) * review.count)


def _approval(standing: Standing, found: Found) -> tuple[EventKind, list[Rule], Choice]:
    if not standing.met:
        raise Refused(f"No rule decides this yet. {standing.words}")
    origin = runs.origin(found.rows, found.thread)
    paused_to_debug = found.review.kind == "breakpoint" and origin.keys() & set(runs.BREAKPOINTS)
    if found.thread.forked or paused_to_debug:
        raise Refused("A fork, or a breakpoint that a developer has set, waits for a person.")
    choice = Choice((Approve(),) * found.review.count)
    return "standing approval", [need.rule for need in standing.needs], choice
