"""Reading what a person types as the answer to a question."""

from typing import Any

from signoff.errors import Invalid
from signoff.reviews.arguments import parse_as_type, yes_or_no
from signoff.reviews.review import Review


def typed_answer(review: Review, text: str) -> Any:
    """Parse a typed answer. It stays text, unless the question's schema asks for something else."""
    if means_no(review, text):
        raise Invalid(
            f"To a graph that asks `if interrupt(…)`, any text is a yes, even {text.strip()!r}. "
            f"For no, give --value false. For the text, give --value '\"{text.strip()}\"'."
        )
    return parse_as_type(review.schema or {}, "", "The answer", text)


def means_no(review: Review, text: str) -> bool:
    """Whether the text reads as a no to a question that does not say what it takes."""
    return review.kind == "question" and not review.schema and yes_or_no(text) is False
