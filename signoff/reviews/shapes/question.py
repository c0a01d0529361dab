"""Any other `interrupt(value)`: shown as it is, and answered with any JSON value."""

from collections.abc import Mapping, Sequence
from typing import Any

from signoff.errors import Invalid
from signoff.reviews.actions import Action
from signoff.reviews.arguments import check_schema
from signoff.reviews.decisions import Decision, Respond
from signoff.reviews.review import Review
from signoff.translatable import words


def read(interrupt: Mapping[str, Any]) -> tuple[Action, ...] | None:
    return ()


def answer(review: Review, decisions: Sequence[Decision]) -> Any:
    if not isinstance(decisions[0], Respond):
        raise Invalid(words("This review is a question. Respond with an answer, or reject it."))
    if review.schema:
        check_schema(
            decisions[0].value, review.schema, words("The answer does not fit the question")
        )
    return decisions[0].value


def parse(wire: Any) -> Sequence[Decision]:
    return [Respond(wire)]
