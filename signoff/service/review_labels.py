"""What a policy makes of a waiting review: who is to find it, when it is due, and whom to tell."""

import functools
from collections.abc import Iterator
from dataclasses import replace

from signoff.channels import notices
from signoff.ledger import search, threads
from signoff.ledger.outbox import Notification
from signoff.ledger.reviews import QueuedReview
from signoff.reviews import Review, ledger_notes, serialization
from signoff.reviews.json_values import digest
from signoff.rules import Policy, Standing, audience
from signoff.rules.queue_entries import Entry, entry_of, searched_text


def build_queued_review(
    review: Review, policy: Policy | None, *, governed: bool, forked: bool, by_hand: bool = False
) -> QueuedReview:
    """Work out a review's entry in the queue, its labels, due time and notifications.

    `by_hand` is for a review that its rule has turned out not to be able to decide.
    """
    # Without votes or names the people do not matter, and a team may be large.
    by_people = review.ballot or review.grants or (policy and policy.names_people)
    judge = replace(policy, people=()) if policy and not by_people else policy
    standing = judge.standing(review) if judge else None
    entry = replace(entry_of(review, standing if governed else None), forked=forked)
    labels, named, due, automatic = list[str](), list[str](), entry.deadline, False
    if policy and standing and governed:
        labels += audience.labels(standing)
        tenant = review.tenant if policy.tenant else ""
        named += (threads.named_person_key(name, tenant) for name in audience.named_in(standing))
        due = min(filter(None, [due, standing.escalates_at]), default=None)
        automatic = standing.met and not (by_hand or forked or ledger_notes.in_doubt(review))
        automatic |= bool(standing.denials) and not by_hand
        due = review.since if automatic else due
    labels += search.labels_of(entry, review, named)
    letters = list(_notifications(entry, standing)) if standing and not automatic else []
    asks_people = standing and governed and not automatic
    channels = (
        {c for need in standing.needs for c in need.rule.cards} if standing and asks_people else ()
    )
    text, at = searched_text(review), due.timestamp() if due else None
    return QueuedReview(
        review, entry, text, tuple(labels), at, version(policy), letters, named, channels
    )


@functools.lru_cache(maxsize=4)
def _version(rules: tuple[object, ...]) -> str:
    return digest([serialization.dumps(rules)])[:16]


def version(policy: Policy | None) -> str:
    """Hash a policy. The hash differs whenever a review with no votes might be listed otherwise."""
    if not policy:
        return ""
    people = (policy.has_unlisted_people, *policy.people) if policy.names_people else ()
    return _version((policy.team, policy.tenant, *policy.rules, *people))


def _notifications(entry: Entry, standing: Standing) -> Iterator[Notification]:
    rules = [need.rule for need in standing.needs]
    turns = sorted(
        {
            f"{n.stage.number} {bool(n.escalated)}"
            for n in standing.waiting
            if n.escalated or n.step[0] > 1
        }
    )
    of_stages = (address for need in standing.waiting for address in need.deciders.notify)
    for address in {*of_stages, *(address for rule in rules for address in rule.notify)}:
        for mark, due, notice in notices.schedule_notices(entry, rules, " ".join(turns)):
            yield Notification(
                notices.hash_address(address), mark, due.timestamp(), serialization.dumps(notice)
            )
