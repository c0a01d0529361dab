"""What a choice comes to under the rules: it is refused, counted or settled.

Nothing here reads a clock or stores anything. The service does both, by what it is given back.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from signoff.errors import Invalid, Refused, SignoffError
from signoff.reviews import Approve, Reject, Review, ballots, plan, shapes
from signoff.reviews.ballots import Ballot, Vote
from signoff.reviews.choices import Choice
from signoff.reviews.decisions import Close, Withdraw
from signoff.reviews.events import Event, EventKind
from signoff.reviews.frames import Frame
from signoff.rules.callers import Caller
from signoff.rules.rights import Rights
from signoff.rules.standing import Standing
from signoff.text import span

NO_SAVING = "On a team server, saving without continuing needs the role debugger."


@dataclass(frozen=True)
class Intent:
    """What a caller decides about one review."""

    review: Review
    """As it is shown, with its votes."""
    choice: Choice
    named: bool = True
    """Whether the caller gave the review's id, and so has seen any edit that is proposed."""
    stay: bool = False
    """Whether the state is only to be saved, and the review to go on waiting."""


@dataclass(frozen=True)
class Refusal:
    error: SignoffError
    event: Event


@dataclass(frozen=True)
class Counted:
    """One vote of several. Nothing runs."""

    intent: Intent
    event: Event
    ballot: Ballot
    needs: str
    """What is still needed, in words."""


@dataclass(frozen=True)
class Settled:
    """The intent's choice is to be carried out."""

    intent: Intent
    event: Event


Verdict = Refusal | Counted | Settled


def decide(intent: Intent, frames: Sequence[Frame], caller: Caller, now: datetime) -> Verdict:
    """Judge a person's choice, which must be well formed and as `ballots.resolve` gives it."""
    review, choice = intent.review, intent.choice
    event = _event("decision", intent, frames, caller, now)
    if not caller.governed:
        return Settled(intent, event)
    ballot = ballots.of(review)
    count = ballot.original.count
    # Who names no id has seen only the original, unless they send the very edit that is proposed.
    seen = intent.named or choice.marks(count) == ballot.choice.marks(count)
    rights = Rights(caller.policy, review if seen else _without_proposal(ballot, frames), now)
    event = replace(event, rules=rights.standing.rules)
    try:
        if _only_saves(intent, frames, caller):
            return Settled(intent, event)
        rights.require(choice)
        if choice.rejects:
            return _rejected(intent, rights, event)
        return _count(intent, frames, rights, event, seen=seen)
    except (Refused, Invalid) as error:
        return Refusal(error, event)


def decide_by_rule(
    review: Review, frames: Sequence[Frame], caller: Caller, now: datetime, *, debugged: bool
) -> Settled:
    """Expire the review, or approve it in a rule's name. Raises `Refused` if neither is due.

    The caller only points to it. `debugged` is for a fork, or a run's own breakpoint.
    """
    standing = caller.policy.standing(review)
    kind: EventKind
    if standing.expired(now):
        kind, (labels, choice) = "expiry", _expiry(standing)
    elif not standing.met:
        raise Refused(f"No rule decides this yet. {standing.words}")
    elif debugged:
        raise Refused("A fork, or a breakpoint that a developer has set, waits for a person.")
    else:
        kind, labels = "standing approval", [need.rule.label for need in standing.needs]
        choice = Choice((Approve(),) * review.count)
    intent = Intent(review, ballots.resolve(review, choice))
    event = replace(
        _event(kind, intent, frames, caller, now),
        by=", ".join(dict.fromkeys(labels)),
        self_declared=False,
        rules=standing.rules,
        approvers=() if choice.rejects else standing.approvers,
    )
    return Settled(intent, event)


def withdrawal(review: Review, frames: Sequence[Frame], caller: Caller, now: datetime) -> Event:
    """The event for a review that a new message closes."""
    choice = Choice((Withdraw(),) * ballots.of(review).original.count)
    event = _event("withdrawal", Intent(review, choice), frames, caller, now)
    return replace(event, rules=caller.policy.standing(review).rules) if caller.governed else event


def _event(
    kind: EventKind, intent: Intent, frames: Sequence[Frame], caller: Caller, now: datetime
) -> Event:
    event = caller.event(kind, "admitted", intent.review.thread_id)
    return replace(event.about(intent.review, intent.choice, frames), at=now)


def _rejected(intent: Intent, rights: Rights, event: Event) -> Settled:
    """Whoever asked, and could not have approved, withdraws the request."""
    policy, review = rights.policy, intent.review
    judges = any(policy.may(rights.you, need.rule, review) for need in rights.standing.needs)
    if judges or not rights.you.among(review.requesters):
        return Settled(intent, event)
    earlier = ballots.of(review).rejected
    decisions = tuple(
        replace(each, cause="withdrawal") if isinstance(each, Reject) and n not in earlier else each
        for n, each in enumerate(intent.choice.decisions)
    )
    return Settled(replace(intent, choice=Choice(decisions)), replace(event, kind="withdrawal"))


def _count(
    intent: Intent, frames: Sequence[Frame], rights: Rights, event: Event, *, seen: bool
) -> Counted | Settled:
    review, choice, you = intent.review, intent.choice, rights.you
    vote = Vote(you.name, None if you.listed else you.roles, you.key)
    ballot = ballots.of(review).knowing(you).cast(vote, choice, intent.named)
    shown = ballots.shown(ballot, frames)
    passed_over = bool(ballot.proposal) and not (seen or choice.proposes)
    voted_on = _without_proposal(ballot, frames) if passed_over else shown
    after = Rights(rights.policy, voted_on, rights.now)
    if (bar := after.approve()) in ("broken", "expired") and choice.proposes:
        raise Refused(after.why(bar))
    standing = after.standing
    proposer = review.profile(ballot.proposer).shown
    note = f"{proposer} has proposed an edit. This counted for the original. " * passed_over
    event = replace(event, rules=standing.rules, approvers=standing.approvers, detail=note.strip())
    event = event.counted_for(standing.deciders)
    if standing.met:
        return Settled(intent, event)
    if "\\u0000" in json.dumps(choice.dump()) and choice.proposes:  # it reads one back as U+FFFD
        raise Invalid("The server cannot keep a NUL character for the next approver. Remove it.")
    needs = f"{note}{standing.words} The review is {shown.id}"
    return Counted(intent, replace(event, kind="vote", detail=needs), ballot, needs)


def _without_proposal(ballot: Ballot, frames: Sequence[Frame]) -> Review:
    return ballots.shown(replace(ballot, proposal=None), frames)


def _only_saves(intent: Intent, frames: Sequence[Frame], caller: Caller) -> bool:
    """Whether nothing is approved. It also refuses the state edits that no rule could govern."""
    review, choice = ballots.of(intent.review).original, intent.choice
    if intent.stay:
        choice.to_save()
    saves = choice.state_alone and (intent.stay or review.kind != "breakpoint")
    if caller.policy.team and choice.edits_state and not (saves and caller.free):
        if saves or choice.rejects:
            raise Refused(f"{NO_SAVING} Send the state edit together with an approval.")
        changes = shapes.state_changes(review, frames, choice)
        frame = shapes.frame_of(review, frames)
        rewords = "messages" not in changes or plan.only_rewords(frame, changes["messages"])
        if choice.state and not rewords:
            raise Refused(
                "A state edit that comes with an approval cannot change the calls that are "
                "approved. To run a call with other arguments, send an edit decision."
            )
    return saves


def _expiry(standing: Standing) -> tuple[list[str], Choice]:
    timed = (need.rule for need in standing.needs if need.rule.expires)
    rule = min(timed, key=lambda rule: rule.expires or 0)
    review = ballots.of(standing.review).original
    reason = f"Nobody approved this within {span(rule.expires or 0)}, so it expired."
    rejectable = all("reject" in action.allowed for action in review.actions)
    return [rule.label], Choice(
        ((Reject if rejectable else Close)(reason, cause="expiry"),) * review.count
    )
