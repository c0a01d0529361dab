"""Any other `interrupt(value)`: shown as it is, and answered with any JSON value."""

from collections.abc import Mapping, Sequence
from typing import Any

from signoff.errors import Invalid
from signoff.reviews.decisions import Decision, Respond
from signoff.reviews.review import Action, Review


def read(interrupt: Mapping[str, Any]) -> tuple[Action, ...] | None:
    return ()


def answer(review: Review, decisions: Sequence[Decision]) -> Any:
    if not isinstance(decisions[0], Respond):
        raise Invalid("This review is a question. Respond to it with an answer.")
    return decisions[0].value
