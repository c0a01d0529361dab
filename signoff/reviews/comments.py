"""Comments between a requester and the reviewers. They never reach the agent."""

from dataclasses import dataclass
from datetime import datetime

from signoff.errors import Invalid
from signoff.translatable import words

LONGEST, MOST = 10_000, 500


@dataclass(frozen=True)
class Comment:
    by: str
    at: datetime
    text: str
    label: str = ""
    """A readable name, where `by` is a provider's id."""


def check_comment(text: str, earlier: int) -> str:
    """Check a comment and return it stripped. `earlier` is how many comments the review has."""
    if not (text := text.strip()):
        raise Invalid(words("The comment is empty. Write something, and send it again."))
    if len(text) > LONGEST:
        raise Invalid(words("A comment takes {most:,} characters. Shorten it.", most=LONGEST))
    if earlier >= MOST:
        raise Invalid(words("A review takes {most} comments, and this one has them.", most=MOST))
    return text
