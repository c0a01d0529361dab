"""Whether a person's approval is the one that sets a review running."""

from collections.abc import Sequence

from signoff import Desk, Review, SignoffError
from signoff.reviews import Decision
from signoff.rules import Policy


class CountChanged(SignoffError):
    """An approval has become the last one since its sender saw the count."""


def is_last(policy: Policy | None, review: Review) -> bool:
    """Whether others have approved, and only this person's approval is missing."""
    if not policy or not (review.ballot or review.grants):
        return False
    needs, you = policy.standing(review).needs, policy.you
    lacking = [need for need in needs if need.missing]
    return (
        any(need.approved for need in needs)
        and bool(lacking)
        and all(
            need.missing == 1
            and need.waits
            and policy.may(you, need, review)
            and not need.counts(you)
            for need in lacking
        )
    )


async def check_count(
    desk: Desk, policy: Policy | None, shown: Review, decisions: Sequence[Decision]
) -> None:
    """Raise `CountChanged` if an approval would be the last, though the screen did not say so."""
    kinds = {decision.type for decision in decisions}
    if not policy or kinds - {"reject"} != {"approve"} or is_last(policy, shown):
        return
    needs = policy.standing(shown).needs
    if all(
        need.missing <= 1 and need.since and policy.may(policy.you, need, shown) for need in needs
    ):
        return  # it was never going to wait for anyone else
    now = (await desk.thread(shown.thread_id)).review(shown.id)
    if now and is_last(policy, now):
        raise CountChanged
