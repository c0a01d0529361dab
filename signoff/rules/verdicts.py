"""What a choice comes to under the rules: it is refused, counted or settled.

Nothing here reads a clock or stores anything. The service does both, by what it is given back.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from signoff.errors import Invalid, Refused, SignoffError
from signoff.reviews import Reject, Review, ballots, plan, shapes
from signoff.reviews.choices import Choice
from signoff.reviews.decisions import Withdraw
from signoff.reviews.events import Event, EventKind
from signoff.reviews.frames import Frame
from signoff.reviews.grants import Grant
from signoff.reviews.review import Ballot, Vote
from signoff.rules import grant_rules
from signoff.rules.callers import Caller
from signoff.rules.policy import Policy
from signoff.rules.rights import Rights
from signoff.translatable import joined, words

NO_SAVING = words("On a team server, saving without continuing needs the role debugger.")
_TOO_LATE_FOR_EDIT = words(
    "That edit falls under a rule whose deadline has passed, so it was not taken. The review "
    "still waits as it was."
)


@dataclass(frozen=True)
class Intent:
    """What a caller decides about one review."""

    review: Review
    """The review as it is shown, with its votes."""
    choice: Choice
    named: bool = True
    """Whether the caller gave the review's id, and so has seen any edit that is proposed."""
    stay: bool = False
    """Whether the state is only to be saved, and the review to go on waiting."""
    grant: float = 0
    """The length in seconds of a grant to give with the approval. 0 for none."""

    @property
    def only_saves(self) -> bool:
        """Whether it only saves a state edit, and approves nothing."""
        return self.choice.state_alone and (self.stay or self.review.kind != "breakpoint")


@dataclass(frozen=True)
class Refusal:
    error: SignoffError
    event: Event


@dataclass(frozen=True)
class Counted:
    """The verdict that a vote is counted and more are needed. Nothing runs."""

    intent: Intent
    event: Event
    ballot: Ballot
    needs: str
    """What is still needed, in words."""
    grants: tuple[Grant, ...] = ()


@dataclass(frozen=True)
class Settled:
    """The verdict that the intent's choice is to be carried out."""

    intent: Intent
    event: Event
    grants: tuple[Grant, ...] = ()
    """The grants that were given with the decision."""


Verdict = Refusal | Counted | Settled


def decide(intent: Intent, frames: Sequence[Frame], caller: Caller, now: datetime) -> Verdict:
    """Judge a person's choice, which must be well formed and as `ballots.resolve` gives it."""
    intent = replace(intent, review=grant_rules.without_lapsed(intent.review, now))
    review, choice = intent.review, intent.choice
    ballot = ballots.ballot_of(review)
    count = ballot.original.count
    # A caller who gives no id has seen only the original, unless they send the proposed edit.
    seen = intent.named or choice.marks(count) == ballot.choice.marks(count)
    event = event_for("decision", intent, frames, caller, now, seen=seen)
    if not caller.governed:
        no_grant = Invalid("This server has no guard, so no rule allows a grant. Leave it out.")
        return Refusal(no_grant, event) if intent.grant else Settled(intent, event)
    rights = Rights(caller.policy, review if seen else _without_proposal(ballot, frames), now)
    event = replace(event, rules=rights.standing.rules)
    try:
        if _only_saves(intent, frames, caller):
            return Settled(intent, event)
        rights.require(choice)
        grants = grant_rules.create_grants(rights, choice, intent.grant) if intent.grant else ()
        if choice.rejects:
            return _settle_rejection(intent, rights, event)
        return replace(_count_vote(intent, frames, rights, event, seen=seen), grants=grants)
    except (Refused, Invalid) as error:
        return Refusal(error, event)


def check_message(policy: Policy, waiting: Sequence[Review]) -> None:
    """Raises `Refused` if a new message may not withdraw those reviews."""
    for review in waiting if policy.refuses_messages else ():
        if policy.standing(review).refuses_messages:
            raise Refused(
                words(
                    "The message was not sent: {what} waits for a decision, and its rule takes no "
                    "new message until then. Wait, or withdraw it: signoff reject {id}",
                    what=review.title,
                    id=review.id,
                )
            )


def withdrawal(
    review: Review, frames: Sequence[Frame], caller: Caller, now: datetime, why: Withdraw
) -> Settled:
    """Withdraw a review that a new message closes, or whose thread is deleted."""
    ballot = ballots.ballot_of(review)
    intent = Intent(review, ballot.with_rejections(Choice((why,) * ballot.original.count)))
    event = event_for("withdrawal", intent, frames, caller, now)
    named = caller.policy.standing(review).rules if caller.governed else ()
    return Settled(intent, replace(event, rules=named))


def event_for(
    kind: EventKind,
    intent: Intent,
    frames: Sequence[Frame],
    caller: Caller,
    now: datetime,
    *,
    seen: bool = True,
) -> Event:
    event = replace(caller.event(kind, "admitted", intent.review.thread_id), at=now)
    return event.about(intent.review, intent.choice, frames, seen=seen)


def _settle_rejection(intent: Intent, rights: Rights, event: Event) -> Settled:
    """Settle a rejection. From a requester who could not have approved, it is a withdrawal."""
    if not rights.withdraws:
        return Settled(intent, event)
    earlier = ballots.ballot_of(intent.review).rejected
    decisions = tuple(
        replace(each, cause="withdrawal") if isinstance(each, Reject) and n not in earlier else each
        for n, each in enumerate(intent.choice.decisions)
    )
    return Settled(replace(intent, choice=Choice(decisions)), replace(event, kind="withdrawal"))


def _count_vote(
    intent: Intent, frames: Sequence[Frame], rights: Rights, event: Event, *, seen: bool
) -> Counted | Settled:
    review, choice, you = intent.review, intent.choice, rights.you
    vote = Vote(you.name, None if you.listed else you.roles, you.key, at=rights.now)
    ballot = ballots.ballot_of(review).knowing(you).cast(vote, choice, intent.named)
    state_by = event.state_by if seen or choice.proposes else ballot.state_by
    ballot = replace(ballot, history=tuple(a.history for a in event.actions), state_by=state_by)
    shown = ballots.review_as_shown(ballot, frames)
    passed_over = bool(ballot.proposal) and not (seen or choice.proposes)
    voted_on = _without_proposal(ballot, frames) if passed_over else shown
    after = Rights(rights.policy, voted_on, rights.now)
    if choice.proposes and (bar := after.approve()) in ("broken", "denied", "expired"):
        raise Refused(_TOO_LATE_FOR_EDIT if bar == "expired" else after.why(bar))
    standing = after.standing
    proposer = review.profile(ballot.proposer).shown
    note = f"{proposer} has proposed an edit. This counted for the original. " * passed_over
    event = replace(event, rules=standing.rules, approvers=standing.approvers, detail=note.strip())
    theirs = (need.stage.number for need in standing.needs if any(map(you.may_be, need.voters)))
    stages = tuple(dict.fromkeys(filter(None, theirs)))
    event = replace(event.counted_for(standing.deciders), stages=stages, grants=standing.grants)
    if standing.met:
        return Settled(intent, event)
    needs = joined([note.strip(), standing.words, words("The review is {id}", id=shown.id)])
    return Counted(
        intent, replace(event, kind="vote", outcome="counted", detail=needs), ballot, needs
    )


def _without_proposal(ballot: Ballot, frames: Sequence[Frame]) -> Review:
    return ballots.review_as_shown(replace(ballot, proposal=None, revision=0), frames)


def _only_saves(intent: Intent, frames: Sequence[Frame], caller: Caller) -> bool:
    """Whether it only saves a state edit. Also refuses state edits that no rule could govern."""
    review, choice = ballots.ballot_of(intent.review).original, intent.choice
    if intent.stay:
        choice.to_save()
    saves = intent.only_saves
    if caller.policy.team and choice.edits_state and not (saves and caller.bypasses_rules):
        if saves or choice.rejects:
            raise Refused(
                words("{why} Send the state edit together with an approval.", why=NO_SAVING)
            )
        changes = shapes.state_changes(review, frames, choice)
        frame = shapes.frame_of(review, frames)
        rewords = "messages" not in changes or plan.only_rewords(frame, changes["messages"])
        if choice.state and not rewords:
            raise Refused(
                words(
                    "A state edit that comes with an approval cannot change the calls that are "
                    "approved. To run a call with other arguments, send an edit decision."
                )
            )
    return saves
