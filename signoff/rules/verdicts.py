"""What a choice comes to under the rules: it is refused, counted or settled.

Nothing here reads a clock or stores anything. The service does both, by what it is given back.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from signoff.errors import Invalid, Refused, SignoffError
from signoff.reviews import Approve, Reject, Review, ballots, notes, plan, shapes
from signoff.reviews.ballots import Ballot, Vote
from signoff.reviews.choices import Choice
from signoff.reviews.decisions import Withdraw
from signoff.reviews.events import Event, EventKind
from signoff.reviews.frames import Frame
from signoff.rules.callers import Caller
from signoff.rules.people import Person
from signoff.rules.policy import Policy
from signoff.rules.rights import Rights
from signoff.rules.standing import Standing
from signoff.text import span
from signoff.wording import words

NO_SAVING = words("On a team server, saving without continuing needs the role debugger.")
_TOO_LATE_FOR_EDIT = words(
    "That edit falls under a rule whose deadline has passed, so it was not taken. The review "
    "still waits as it was."
)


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

    @property
    def only_saves(self) -> bool:
        """Whether nothing is approved."""
        return self.choice.state_alone and (self.stay or self.review.kind != "breakpoint")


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
    ballot = ballots.of(review)
    count = ballot.original.count
    # Who names no id has seen only the original, unless they send the very edit that is proposed.
    seen = intent.named or choice.marks(count) == ballot.choice.marks(count)
    event = _event("decision", intent, frames, caller, now, seen=seen)
    if not caller.governed:
        return Settled(intent, event)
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
) -> Counted | Settled:
    """Deny, expire or approve the review in a rule's name. Raises `Refused` if none is due.

    The caller only points to it. `debugged` is for a fork, or a run's own breakpoint.
    """
    standing = caller.policy.standing(review)
    kind: EventKind
    if standing.denials:
        return _denial(standing, frames, caller.policy, now)
    if standing.expired(now):
        kind, (labels, choice) = "expiry", _expiry(standing)
    elif not standing.met:
        raise Refused(f"No rule decides this yet. {standing.words}")
    elif notes.in_doubt(review):
        raise Refused("This may have happened already, so it waits for a person.")
    elif debugged:
        raise Refused("A fork, or a breakpoint that a developer has set, waits for a person.")
    else:
        kind, labels = "standing approval", [need.rule.label for need in standing.needs]
        choice = Choice((Approve(),) * review.count)
    intent = Intent(review, ballots.resolve(review, choice))
    rule = _as_rule(caller.policy, labels)
    event = replace(
        _event(kind, intent, frames, rule, now),
        rules=standing.rules,
        approvers=() if choice.rejects else standing.approvers,
    )
    if event.approvers:  # it is their votes that meet the rule, which has been changed since
        event = replace(
            event.counted_for(standing.deciders),
            kind="decision",
            by=event.approvers[-1],
            detail="The rules have changed, and now need no more approvals.",
        )
        event = replace(
            event,
            actions=tuple(
                replace(a, history=tuple(m for m in a.history if m.by != rule.name))
                for a in event.actions
            ),
        )
    return Settled(intent, event)


def withdrawal(
    review: Review, frames: Sequence[Frame], caller: Caller, now: datetime, why: Withdraw
) -> Settled:
    """For a review that a new message closes, or whose thread is deleted."""
    ballot = ballots.of(review)
    intent = Intent(review, ballot.with_rejections(Choice((why,) * ballot.original.count)))
    event = _event("withdrawal", intent, frames, caller, now)
    named = caller.policy.standing(review).rules if caller.governed else ()
    return Settled(intent, replace(event, rules=named))


def _event(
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


def _rejected(intent: Intent, rights: Rights, event: Event) -> Settled:
    """Whoever asked, and could not have approved, withdraws the request."""
    if not rights.withdraws:
        return Settled(intent, event)
    earlier = ballots.of(intent.review).rejected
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
    state_by = event.state_by if seen or choice.proposes else ballot.state_by
    ballot = replace(ballot, history=tuple(a.history for a in event.actions), state_by=state_by)
    shown = ballots.shown(ballot, frames)
    passed_over = bool(ballot.proposal) and not (seen or choice.proposes)
    voted_on = _without_proposal(ballot, frames) if passed_over else shown
    after = Rights(rights.policy, voted_on, rights.now)
    if choice.proposes and (bar := after.approve()) in ("broken", "denied", "expired"):
        raise Refused(_TOO_LATE_FOR_EDIT if bar == "expired" else after.why(bar))
    standing = after.standing
    proposer = review.profile(ballot.proposer).shown
    note = f"{proposer} has proposed an edit. This counted for the original. " * passed_over
    event = replace(event, rules=standing.rules, approvers=standing.approvers, detail=note.strip())
    event = event.counted_for(standing.deciders)
    if standing.met:
        return Settled(intent, event)
    needs = f"{note}{standing.words} The review is {shown.id}"
    return Counted(intent, replace(event, kind="vote", detail=needs), ballot, needs)


def _without_proposal(ballot: Ballot, frames: Sequence[Frame]) -> Review:
    return ballots.shown(replace(ballot, proposal=None, revision=0), frames)


def _only_saves(intent: Intent, frames: Sequence[Frame], caller: Caller) -> bool:
    """Whether nothing is approved. It also refuses the state edits that no rule could govern."""
    review, choice = ballots.of(intent.review).original, intent.choice
    if intent.stay:
        choice.to_save()
    saves = intent.only_saves
    if caller.policy.team and choice.edits_state and not (saves and caller.free):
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


def _expiry(standing: Standing) -> tuple[list[str], Choice]:
    timed = (need.rule for need in standing.needs if need.rule.expires)
    rule = min(timed, key=lambda rule: rule.expires or 0)
    review = ballots.of(standing.review).original
    reason = f"Nobody approved this within {span(rule.expires or 0)}, so it expired."
    rejection = Reject(reason, stop=not _can_be_rejected(review), cause="expiry")
    return [rule.label], Choice((rejection,) * review.count)


def _can_be_rejected(review: Review) -> bool:
    """Where it cannot, a rule ends the run instead."""
    return all("reject" in action.allowed for action in ballots.of(review).original.actions)


def _denial(
    standing: Standing, frames: Sequence[Frame], policy: Policy, now: datetime
) -> Counted | Settled:
    """The denied actions are rejected. Any others go on waiting, where they can."""
    review, denials = standing.review, standing.denials
    ballot, first = ballots.of(review), next(iter(denials.values()))
    rule = _as_rule(policy, [each.label for each in denials.values()])
    alone = _can_be_rejected(review) and not (ballot.choice.state_alone or review.error)
    alone = alone and not (review.kind == "actions" and shapes.ends_run(review, frames))
    if not alone or len({*denials, *ballot.rejected}) == ballot.original.count:
        reasons = (denials.get(n, first).deny for n in range(ballot.original.count))
        stop = not _can_be_rejected(review)
        choice = Choice(tuple(Reject(each, stop=stop, cause="denial") for each in reasons))
        intent = Intent(review, ballot.with_rejections(choice))
        event = _event("denial", intent, frames, rule, now)
        return Settled(intent, replace(event, rules=standing.rules))
    rejected = {n: (each.label, each.deny) for n, each in denials.items()}
    ballot = replace(
        ballot, rejected={**ballot.rejected, **rejected}, denied=(*ballot.denied, *denials)
    )
    intent = Intent(review, ballot.choice)
    event = _event("denial", intent, frames, rule, now)
    actions = tuple(each for n, each in enumerate(event.actions) if n in denials)
    event = replace(event, actions=actions, rules=tuple(each.summary for each in denials.values()))
    return Counted(intent, event, ballot, standing.words)


def _as_rule(policy: Policy, labels: Sequence[str]) -> Caller:
    return Caller(replace(policy, you=Person(", ".join(dict.fromkeys(labels)))), True)
