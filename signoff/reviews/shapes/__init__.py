"""The wire shapes of an interrupt. Each module reads one, and writes its answer."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Protocol

from signoff.errors import Invalid
from signoff.reviews.decisions import Decision
from signoff.reviews.review import Action, Review, review_id
from signoff.reviews.shapes import batched, per_call, question


class Shape(Protocol):
    def read(self, interrupt: Mapping[str, Any]) -> tuple[Action, ...] | None:
        """The interrupt's actions, or None if it has another shape."""

    def answer(self, review: Review, decisions: Sequence[Decision]) -> Any:
        """The value to resume with. Raises `Invalid` for one that the graph would not accept."""


# A question fits every interrupt, so it comes last.
_SHAPES: dict[str, Shape] = {"batched": batched, "per_call": per_call, "question": question}


def id_of(thread_id: str, interrupt: Mapping[str, Any]) -> str:
    return review_id(thread_id, [interrupt["id"], interrupt["value"]])


def read(interrupt: Mapping[str, Any], *, thread_id: str, graph: str, since: datetime) -> Review:
    name, actions = next(
        (name, actions)
        for name, shape in _SHAPES.items()
        if (actions := shape.read(interrupt)) is not None
    )
    return Review(
        id=id_of(thread_id, interrupt),
        thread_id=thread_id,
        graph=graph,
        since=since,
        kind="actions" if actions else "question",
        actions=actions,
        value=None if actions else interrupt["value"],
        shape=name,
        interrupt_id=interrupt["id"],
    )


def answer(review: Review, decisions: Sequence[Decision]) -> Any:
    if not all(isinstance(decision, Decision) for decision in decisions):
        raise Invalid(
            "Give each decision on its own, as Approve(), Edit(…), Reject(…) or Respond(…)."
        )
    needed = len(review.actions) or 1
    if len(decisions) != needed:
        raise Invalid(
            f"This review needs {needed} decision{'s' * (needed > 1)} ({review.title}) and got "
            f"{len(decisions)}. Give one for each, in order. The review is still open."
        )
    return _SHAPES[review.shape].answer(review, decisions)
