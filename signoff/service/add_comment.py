"""Commenting on a review. It decides nothing, and nothing of it is sent to the server."""

from dataclasses import replace
from datetime import UTC, datetime

from signoff.errors import Refused
from signoff.ledger import comments, threads, trail
from signoff.ledger.database import Transaction
from signoff.reviews import Review, ballots
from signoff.reviews.comments import Comment, check_comment
from signoff.rules import Caller, Rights
from signoff.translatable import words


def add(tx: Transaction, caller: Caller, review: Review, text: str) -> Comment:
    now, you, origin = datetime.now(UTC), caller.policy.you, ballots.ballot_of(review).original.id
    if not Rights(caller.policy, review, now).may_comment:
        said = words("Only the requester, those who have a say in it and admins can comment.")
        raise Refused(said)
    earlier = comments.for_threads(tx, [review.thread_id]).get(origin, ())
    comment = Comment(you.name, now, check_comment(text, len(earlier)), you.label)
    entry = caller.event("comment", "applied", review.thread_id, comment.text)
    entry = replace(entry.on(review.graph, review.requesters), at=now, review_id=review.id)
    number = trail.add(tx, entry.labelled(review.profiles))
    comments.add(tx, number, review.thread_id, origin, comment)
    threads.touch(tx, review.thread_id, version="")
    return comment
