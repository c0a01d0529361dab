"""What the ledger knows of a thread's reviews, which the thread itself does not."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from signoff.reviews import ballots
from signoff.reviews.comments import Comment
from signoff.reviews.frames import Frame
from signoff.reviews.grants import Grant
from signoff.reviews.json_values import Json, digest
from signoff.reviews.review import Review
from signoff.translatable import words

RESTORED = words(
    "The database was restored from a backup, so this may have happened since. Check that first. "
    "Earlier approvals no longer count."
)
CUT_SHORT = words(
    "A decision on this thread was cut short, so this may have happened already. Check that first."
)
CAME_BACK = words(
    "This was decided before and waits again, so it may have happened already. Check that first."
)
APPROVED_BEFORE = words(
    "This very call was approved earlier in this thread, and may have run, even if the "
    "conversation no longer shows that."
)


@dataclass(frozen=True)
class Notes:
    """The ledger's data on one thread. Mappings are by the id of the review as it was raised."""

    since: dict[str, datetime] = field(default_factory=dict)
    """When each review began to wait.

    Deciding one review touches its thread, which must not reset the age of the others.
    """
    ballots: dict[str, Json] = field(default_factory=dict)
    doubt: str = ""
    """Why the thread's reviews may have been carried out already."""
    restored: datetime | None = None
    approved: list[str] = field(default_factory=list)
    """The `call_mark` of each call that has been approved on the thread."""
    context: Json | None = None
    metadata: Json | None = None
    """With `context`, the task's own. Both are set only where a rule asks about either."""
    grants: list[Grant] = field(default_factory=list)
    comments: dict[str, list[Comment]] = field(default_factory=dict)

    def on(self, review: Review, frames: Sequence[Frame]) -> Review:
        """Return the review as it is shown: with its true age, its votes and any warnings."""
        review = ballots.ballot_of(review).original
        review = replace(review, since=self.since.get(review.id, review.since))
        if self.metadata is not None:
            review = replace(review, context=review.context or self.context, metadata=self.metadata)
        again = self.approved and any(
            call_mark(a.name, a.args) in self.approved for a in review.actions
        )
        if again and APPROVED_BEFORE not in review.warnings:
            review = replace(review, warnings=(*review.warnings, APPROVED_BEFORE))
        doubt, stored = self.doubt, self.ballots.get(review.id, {})
        if self.restored and review.since < self.restored:
            # A new id, so that a decision which is sent again does not count without the warning.
            revision = max(stored.get("revision", 0), round(self.restored.timestamp() * 1000))
            doubt, stored = RESTORED, stored | {"revision": revision}
        if doubt and doubt not in review.warnings:
            review = replace(review, warnings=(doubt, *review.warnings))
        grants = () if doubt else tuple(self.grants)
        review = replace(review, grants=grants, comments=tuple(self.comments.get(review.id, ())))
        return ballots.review_as_shown(ballots.load(review, stored), frames) if stored else review


def call_mark(name: str, args: object) -> str:
    return digest([name, args])[:16]


def in_doubt(review: Review) -> bool:
    """Whether the review warns that it may have been carried out already."""
    return bool({RESTORED, CUT_SHORT, CAME_BACK}.intersection(review.warnings))
