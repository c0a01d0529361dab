"""Alarms, for what ran without a decision. Each is recorded, needs attention, and is notified."""

import time
from collections.abc import Sequence
from dataclasses import replace

from signoff.channels import notices
from signoff.errors import Refused
from signoff.ledger import outbox, threads, trail
from signoff.ledger.database import Transaction
from signoff.reviews import Action, Call, Review, serialization
from signoff.reviews.events import DecidedAction, Event
from signoff.rules import Caller, Policy
from signoff.rules.people import ADMIN
from signoff.rules.queue_entries import entry_of
from signoff.translatable import stored, words


def raise_not_as_decided(tx: Transaction, policy: Policy | None, review: Review, ran: Call) -> None:
    """Raise an alarm for a call that ran otherwise than it was decided."""
    why = stored("{tool} ran, and that is not what was decided.", tool=ran.name)
    _raise_alarm(tx, policy, review_of_call(review, ran), why, [ran])


def raise_rule_bypassed(tx: Transaction, policy: Policy, review: Review, ran: Call) -> None:
    """Raise an alarm for a call that skipped its rule. `review` is the one it should have had."""
    why = stored(
        "{tool} ran with no review, past its rule. Give the agent Signoff(), or a gate.",
        tool=ran.name,
    )
    _raise_alarm(tx, policy, review, why, [ran])


def raise_undecided(tx: Transaction, policy: Policy | None, review: Review) -> None:
    """Raise an alarm for a run that went on from its review with no decision."""
    why = stored(
        "The run went on from {title} with no decision, so that may have run.", title=review.title
    )
    _raise_alarm(tx, policy, review, why, [])


def review_of_call(review: Review, call: Call) -> Review:
    """Return a copy of the review with this call as its only action."""
    action = Action(call.name, call.args, ("approve",))
    return replace(review, actions=(action,), ballot=None, retried=())


def _raise_alarm(
    tx: Transaction, policy: Policy | None, review: Review, why: str, ran: Sequence[Call]
) -> None:
    standing = policy.standing(review) if policy else None
    actions = [DecidedAction(c.name, "unapproved", c.args, call_id=c.id) for c in ran]
    actions = actions or [DecidedAction(a.name, "unapproved", a.args) for a in review.actions]
    entry = Event("unapproved", "noticed", "Signoff", False, review.thread_id, review_id=review.id)
    entry = replace(entry, actions=tuple(actions), detail=why, unknown=not ran)
    entry = replace(entry, rules=standing.rules if standing else ())
    number = trail.add(tx, entry.on(review.graph, review.requesters).labelled(review.profiles))
    threads.touch(tx, review.thread_id, alarm=why, trouble=why, troubled=time.time())
    notice = serialization.dumps(notices.Notice(entry_of(review), alarm=why))
    addresses = {each for need in standing.needs for each in need.rule.notify} if standing else ()
    name = f"alarm {number}"
    outbox.put(
        tx,
        name,
        [
            outbox.Notification(notices.hash_address(a), name, time.time(), notice)
            for a in addresses
        ],
    )


def acknowledge(tx: Transaction, entry: Event, caller: Caller) -> bool:
    """Clear a thread's alarm, and record who did. False if the thread has none."""
    if not (why := threads.get_stored(tx, [entry.thread_id])[entry.thread_id].alarm):
        return False
    you = caller.policy.you
    own = caller.policy.team and you.among([entry.requester, *entry.via]) and not you.has(ADMIN)
    if own or not caller.reads_all:
        raise Refused(words("Someone with a role, who did not ask for it, must see to this."))
    trail.add(tx, replace(entry, outcome="applied", detail=f"Seen to: {why}"))
    threads.touch(tx, entry.thread_id, alarm=None, trouble=None, troubled=None, version="")
    return True
