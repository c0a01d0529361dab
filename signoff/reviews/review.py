"""A review, and the ballot of votes on it. Each refers to the other."""

from collections.abc import Mapping, Sized
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from signoff.errors import Invalid
from signoff.reviews.actions import Action
from signoff.reviews.choices import Choice, StoredChoice
from signoff.reviews.comments import Comment
from signoff.reviews.decisions import Approve, DecisionType, Reject
from signoff.reviews.grants import Grant
from signoff.reviews.json_values import Json
from signoff.reviews.messages import Message
from signoff.reviews.profiles import Profile, find, including
from signoff.translatable import plural, words

Kind = Literal["actions", "breakpoint", "question"]


@dataclass(frozen=True)
class Review:
    """One thing that waits for a person."""

    id: str
    thread_id: str
    graph: str
    since: datetime
    kind: Kind
    actions: tuple[Action, ...]
    value: Any = None
    """What a question asks."""
    schema: Json | None = None
    """The JSON Schema of a question's answer, where it gives one."""
    error: str | None = None
    """Why the step failed, where this offers to try it again."""
    next: tuple[str, ...] = ()
    """The nodes before which a breakpoint waits, as `subgraph/node` inside a subgraph."""
    results: tuple[Message, ...] = ()
    """The tool results at a breakpoint that the model has yet to read."""
    shape: str = field(default="breakpoint", repr=False)
    interrupt_id: str = field(default="", repr=False)
    requesters: tuple[str, ...] = ()
    """Who asked for this, where a guard knows. A service follows the person for whom it acts."""
    ballot: "Ballot | None" = field(default=None, repr=False)
    """The votes so far. With an edit proposed, `actions` are as they would run."""
    node: str = field(default="", repr=False, compare=False)
    """The node that asks a question, or that failed. A listing does not give it."""
    retried: tuple[Action, ...] = field(default=(), repr=False)
    """The calls that a failed step may make again."""
    warnings: tuple[str, ...] = field(default=(), compare=False)
    """What to beware of, besides the warnings of its actions. A listing does not give them all."""
    only_rejection: bool = field(default=False, repr=False)
    """Whether it cannot be shown as it is, and so cannot be approved, edited or answered."""
    tenant: str = field(default="", repr=False)
    """The tenant within which it was asked."""
    profiles: tuple[Profile, ...] = field(default=(), repr=False, compare=False)
    """The profiles of the thread's requesters and voters who came through an identity provider."""
    agent: str = ""
    """The subagent that asks, where `Signoff()` knows."""
    agent_task: str = ""
    """What that subagent was told to do."""
    call_key: str = field(default="", repr=False)
    """The key by which `Signoff()` will look for the decision, if it raised the pause."""
    attributes: dict[str, str] = field(default_factory=dict, repr=False)
    """The requester's attributes."""
    context: Json | None = field(default=None, repr=False, compare=False)
    metadata: Json | None = field(default=None, repr=False, compare=False)
    """With `context`, the task's own, with secrets hidden. None where they have not been read."""
    request: str = field(default="", repr=False, compare=False)
    state_gist: str = field(default="", repr=False, compare=False)
    """A summary of the state, as `request` is the start of the user's last message.

    Both are empty where they have not been read.
    """
    grants: tuple[Grant, ...] = field(default=(), repr=False)
    """The grants of its thread that may count for it."""
    comments: tuple[Comment, ...] = ()

    def profile(self, name: str) -> Profile:
        return find(self.profiles, name)

    @property
    def count(self) -> int:
        """How many decisions it takes."""
        return len(self.actions) or 1

    @property
    def allowed(self) -> tuple[DecisionType, ...]:
        """The decisions that are allowed on a review that has no actions."""
        proposed = bool(self.ballot and self.ballot.proposal)
        if self.only_rejection:
            return ("reject",)
        if self.kind == "question":
            return ("approve", "respond", "reject") if proposed else ("respond", "reject")
        return (
            ("approve", "edit", "reject")
            if self.results and not proposed
            else ("approve", "reject")
        )

    @property
    def asks(self) -> tuple[Any, ...]:
        """What a decision is about, apart from which pause this is."""
        return self.kind, self.actions, self.value, self.next

    @property
    def title(self) -> str:
        read = [f"{result.call.name} result" for result in self.results if result.call]
        names = [action.name for action in self.actions] or read or self.next
        return ", ".join(names) or self.kind


@dataclass(frozen=True)
class Vote:
    by: str
    roles: tuple[str, ...] | None
    """The voter's roles, from an identity provider.

    None for a user of the configuration, whose roles may change.
    """
    key: str = ""
    """Which of a user's tokens it was cast with."""
    marks: tuple[str, ...] = ()
    at: datetime | None = None


@dataclass(frozen=True)
class Move:
    """What one person did about one action."""

    by: str
    decision: str
    at: datetime
    saw: Any = None
    """The arguments or the question, as they were shown to this person."""
    value: Any = None
    """The arguments or the answer that they gave or agreed to."""
    reason: str = ""


@dataclass(frozen=True)
class Ballot:
    original: Review
    """The review as the agent raised it."""
    proposal: StoredChoice | None = None
    proposer: str = ""
    votes: tuple[Vote, ...] = ()
    rejected: Mapping[int, tuple[str, str]] = field(default_factory=dict)
    """Who rejected the action at a position, and why. No later vote undoes that."""
    earlier: tuple[tuple[str, StoredChoice], ...] = ()
    """The proposals on which this one builds, each with its proposer."""
    revision: int = 0
    """How often a proposal has been replaced or undone. An id that went stale never comes back."""
    history: tuple[tuple[Move, ...], ...] = ()
    """For each action, what people have done to it so far."""
    state_by: str = ""
    """Who made the state edit that is part of the proposal."""
    denied: tuple[int, ...] = ()
    """The positions in `rejected` that a rule denied."""
    escalated: Mapping[str, datetime] = field(default_factory=dict)
    """When each escalated stage was escalated, by its `Need.key`."""

    @property
    def choice(self) -> Choice:
        """What an approval agrees to."""
        return self.with_rejections(self.proposal or Choice((Approve(),) * self.original.count))

    def cast(self, voter: Vote, choice: Choice, named: bool) -> "Ballot":
        """Add a vote. A choice that differs becomes the proposal, and the count starts again.

        A plain approval that is not `named`, by the review's id, leaves the proposal as it is.
        """
        by, numbered = voter.by, enumerate(choice.decisions)
        rejected = {n: (by, d.reason) for n, d in numbered if isinstance(d, Reject)}
        after = replace(self, rejected=rejected | dict(self.rejected))
        marks, before = choice.marks(self.original.count), self.choice.marks(self.original.count)
        differs = any(marks[n] != before[n] for n in range(len(marks)) if n not in after.rejected)
        if differs and choice.proposes:
            after = after.proposing(choice, by)
        elif differs and named:
            after = after.proposing(None, "")

        def kept(vote: Vote) -> Vote:
            """Stages go by the order of votes, so what its voter says again keeps its place."""
            if not self.original.profile(vote.by).may_be(self.original.profile(by)):
                return vote
            same = (new if new == old else "" for new, old in zip(marks, vote.marks, strict=False))
            return replace(voter, marks=tuple(same), at=vote.at)

        earlier = (vote for vote in map(kept, after.votes) if any(vote.marks))
        return replace(after, votes=(*earlier, replace(voter, marks=marks)))

    def proposing(self, proposal: Choice | None, by: str) -> "Ballot":
        """Return the ballot with this proposal, or none, and with its votes cleared."""
        revision = self.revision + bool(self.proposal)
        earlier = (
            (*self.earlier, (self.proposer, self.proposal)) if proposal and self.proposal else ()
        )
        return replace(
            self, proposal=proposal, proposer=by, votes=(), earlier=earlier, revision=revision
        )

    def knowing(self, voter: Profile) -> "Ballot":
        """Return the ballot with the profile of someone who is about to vote."""
        known = including(self.original.profiles, voter)
        return replace(self, original=replace(self.original, profiles=known))

    def with_rejections(self, choice: Choice) -> Choice:
        decisions = [
            Reject(self.rejected[n][1], cause="denial" if n in self.denied else "rejection")
            if n in self.rejected
            else decision
            for n, decision in enumerate(choice.decisions)
        ]
        return replace(choice, decisions=tuple(decisions))

    def dump(self) -> Json:
        """Return the fields to store. The review is left out, since it is read from its thread."""
        kept = {key: value for key, value in vars(self).items() if key != "original"}
        return kept | {"profiles": self.original.profiles}


def check_decision_count(review: Review, decisions: Sized) -> None:
    """Raise `Invalid` unless there is exactly one decision for each of the review's actions."""
    needed = review.count
    if len(decisions) != needed:
        count = plural("{count} decision", "{count} decisions", needed)
        raise Invalid(
            words(
                "This review needs {needed} ({title}) and got {given}. Give one for each, in "
                "order. The review is still open.",
                needed=count,
                title=review.title,
                given=len(decisions),
            )
        )
