"""What the desk gives back."""

from dataclasses import dataclass
from typing import Literal

from signoff.reviews import Message, Review
from signoff.reviews.grants import Grant
from signoff.runtime.threads import Run


@dataclass(frozen=True)
class Agent:
    """An assistant on the server. Give its `id` or its `graph` to `Desk.start`."""

    id: str
    graph: str
    name: str
    description: str


@dataclass(frozen=True)
class Outcome:
    """The result of a decision, as the server confirmed it."""

    status: Literal["applied", "counted"]
    """"counted" is one approval of the several that a rule needs. Nothing has run."""
    review: Review
    run: Run | None
    """None if the decision set nothing running, as when it ended the run."""
    messages: tuple[Message, ...] = ()
    """The results and the agent's words after the decision. Empty with `wait=False`."""
    waiting: tuple[Review, ...] = ()
    """What waits on the thread next. Empty with `wait=False`."""
    needs: str = ""
    """With "counted": what is still needed, in words."""
    grants: tuple[Grant, ...] = ()
    """The grants that were given with the decision."""
