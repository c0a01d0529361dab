"""What a policy makes of a waiting review: who is to find it, when it is due, and whom to tell."""

import functools
from collections.abc import Iterator
from dataclasses import replace

from signoff.channels import notices
from signoff.ledger import search
from signoff.ledger.outbox import Letter
from signoff.ledger.reviews import Listed
from signoff.reviews import Review, notes, wire
from signoff.reviews.review import digest
from signoff.rules import Policy, Standing, audience
from signoff.rules.entries import Entry, entry_of, searched_text


def listed(
    review: Review, policy: Policy | None, *, governed: bool, forked: bool, by_hand: bool = False
) -> Listed:
    """`by_hand` is for a review that its rule has turned out not to be able to decide."""
    # Without votes the people do not matter, and a team may be large.
    judge = replace(policy, people=()) if policy and not review.ballot else policy
    standing = judge.standing(review) if judge else None
    entry = replace(entry_of(review, standing if governed else None), forked=forked)
    labels, due = list(search.labels_of(entry, review)), entry.deadline
    automatic = False
    if standing and governed:
        labels += audience.labels(standing)
        automatic = standing.met and not (by_hand or forked or notes.in_doubt(review))
        automatic |= bool(standing.denials) and not by_hand
        due = review.since if automatic else due
    letters = list(_letters(entry, standing)) if standing and not automatic else []
    text, at = searched_text(review), due.timestamp() if due else None
    return Listed(review, entry, text, tuple(labels), at, version(policy), letters)


@functools.lru_cache(maxsize=4)
def _version(rules: tuple[object, ...]) -> str:
    return digest([wire.dumps(rules)])[:16]


def version(policy: Policy | None) -> str:
    """It differs whenever a review with no votes might be listed otherwise."""
    return _version((policy.team, policy.tenant, *policy.rules)) if policy else ""


def _letters(entry: Entry, standing: Standing) -> Iterator[Letter]:
    rules = [need.rule for need in standing.needs]
    for address in {address for rule in rules for address in rule.notify}:
        for mark, due, notice in notices.scheduled(entry, rules):
            yield Letter(notices.hash_of(address), mark, due.timestamp(), wire.dumps(notice))
