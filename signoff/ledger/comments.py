"""The comments on each review, by its id as the agent raised it."""

from collections.abc import Collection

from signoff.ledger.database import Transaction
from signoff.ledger.schema import comments
from signoff.reviews import serialization
from signoff.reviews.comments import Comment
from signoff.text import folded


def add(tx: Transaction, entry: int, thread_id: str, origin: str, comment: Comment) -> None:
    row = {"thread_id": thread_id, "origin": origin, "author": folded(comment.by)}
    tx.put(comments, entry=entry, **row, content=serialization.dumps(comment))


def for_threads(tx: Transaction, thread_ids: Collection[str]) -> dict[str, list[Comment]]:
    """Return those threads' comments by the review's original id, oldest first."""
    found: dict[str, list[Comment]] = {}
    for row in sorted(tx.find_among(comments, thread_ids), key=lambda row: row.entry):
        found.setdefault(row.origin, []).append(serialization.loads(Comment, row.content))
    return found
