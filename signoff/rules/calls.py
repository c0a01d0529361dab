"""What `Signoff()` asks about a tool call, and what it is told."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from signoff.reviews import Action, Call, Preview, Reject, Respond, Review, conversation
from signoff.reviews.decisions import Cause, identical
from signoff.reviews.events import DecidedAction
from signoff.reviews.json_values import Json

Ending = Literal["paused", "ran", "failed"]
"""How an entered call ended. "paused" lets it be entered again."""
_CAUSES: dict[str, Cause] = {"withdrawal": "withdrawal", "expiry": "expiry", "denial": "denial"}


@dataclass(frozen=True)
class Proposed:
    """A call that is about to run."""

    thread_id: str
    run_id: str
    key: str
    """An id that is the same each time this call is entered, and unique in its thread."""
    call: Call
    preview: Preview | None = None
    agent: str = ""
    context: Json = field(default_factory=dict)
    held: bool = False
    """Whether its run is only to raise the pauses again."""

    def as_review(self, graph: str) -> Review:
        """Wrap the call in a review, so that rules can be matched against it."""
        action = Action(self.call.name, self.call.args, ("approve",), preview=self.preview)
        place = "", self.thread_id, graph, datetime.now(UTC)
        return Review(*place, "actions", (action,), agent=self.agent, context=self.context)


@dataclass(frozen=True)
class Permit:
    verdict: Literal["run", "pause", "skip", "replay", "unguarded"]
    """What to do with the call.

    "replay" is for a call that has begun before. "unguarded" leaves it to the middleware.
    """
    has_paused: bool = False
    args: Json = field(default_factory=dict)
    """With "run": the only arguments with which it may run."""
    proposed: Json = field(default_factory=dict)
    preview: Preview | None = None
    """With `proposed`, the call as a person saw it."""
    result: Json = field(default_factory=dict)
    """With "skip": the tool message to give in the call's place."""


def permit_for(call: Call, decided: DecidedAction, preview: Preview | None) -> Permit:
    """Turn the decision on a call that paused into a permit."""
    if decided.outcome == "respond":
        return skipping(call, Respond(decided.approved), has_paused=True)
    if decided.outcome not in ("approve", "edit"):
        rejection = Reject(decided.reason, cause=_CAUSES.get(decided.outcome, "rejection"))
        return skipping(call, rejection, has_paused=True)
    if not any(identical(call.args, each) for each in (decided.proposed, decided.approved)):
        return Permit("pause")
    return Permit("run", True, decided.approved, decided.proposed, preview)


def skipping(call: Call, why: Reject | Respond, *, has_paused: bool = False) -> Permit:
    return Permit("skip", has_paused, result=conversation.result_for(call, why))
