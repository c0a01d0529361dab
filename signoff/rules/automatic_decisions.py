"""What a rule does by itself: it denies, expires, escalates or approves. This is pure too."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from signoff.errors import Refused
from signoff.reviews import Approve, Reject, Review, ballots, ledger_notes, shapes
from signoff.reviews.choices import Choice
from signoff.reviews.events import DecidedAction, Event, EventKind
from signoff.reviews.frames import Frame
from signoff.rules import grant_rules
from signoff.rules.callers import Caller
from signoff.rules.people import Person
from signoff.rules.policy import Policy
from signoff.rules.standing import Standing
from signoff.rules.verdicts import Counted, Intent, Settled, event_for
from signoff.text import span
from signoff.translatable import stored


def decide_by_rule(
    review: Review, frames: Sequence[Frame], caller: Caller, now: datetime, *, debugged: bool
) -> Counted | Settled:
    """Deny, expire, escalate or approve the review by a rule. Raises `Refused` if none is due.

    The caller only points to it. `debugged` is for a fork, or a run's own breakpoint.
    """
    review = grant_rules.without_lapsed(review, now)
    standing = caller.policy.standing(review)
    kind: EventKind
    if standing.denials:
        return _denial(standing, frames, caller.policy, now)
    if standing.expired(now):
        kind, (labels, choice) = "expiry", _expiry(standing)
    elif standing.escalates_at and standing.escalates_at <= now:
        return _escalation(standing, caller.policy, now)
    elif not standing.met:
        raise Refused(f"No rule decides this yet. {standing.words}")
    elif ledger_notes.in_doubt(review):
        raise Refused("This may have happened already, so it waits for a person.")
    elif debugged:
        raise Refused("A fork, or a breakpoint that a developer has set, waits for a person.")
    else:
        kind, labels = "standing approval", [need.rule.label for need in standing.needs]
        choice = Choice((Approve(),) * review.count)
    intent = Intent(review, ballots.resolve(review, choice))
    rule = _rule_as_caller(caller.policy, labels)
    event = replace(
        event_for(kind, intent, frames, rule, now),
        rules=standing.rules,
        approvers=() if choice.rejects else standing.approvers,
    )
    return Settled(intent, _credit_approvers(event, standing) if event.approvers else event)


def _credit_approvers(event: Event, standing: Standing) -> Event:
    """Credit the rule's event to the people whose grants or earlier votes met the rule."""
    actions = (replace(a, history=a.history[:-1]) for a in event.actions)  # not the rule's own
    event = replace(event, actions=tuple(actions))
    if any(need.voters[len(need.grants) :] for need in standing.needs):
        event = replace(event, kind="decision")
    if standing.grants:
        return grant_rules.credited(event, standing)
    detail = "The rules have changed, and now need no more approvals."
    return replace(event.counted_for(standing.deciders), by=event.approvers[-1], detail=detail)


def _escalation(standing: Standing, policy: Policy, now: datetime) -> Counted:
    review, ballot = standing.review, ballots.ballot_of(standing.review)
    due = [need for need in standing.needs if need.escalates_at and need.escalates_at <= now]
    ballot = replace(ballot, escalated={**ballot.escalated, **{need.key: now for need in due}})
    added = (need.stage.escalation for need in due if need.stage.escalation)
    who = ", ".join({name: None for each in added for name in each.people + each.roles})
    detail = stored("Nobody decided in time, so these now may as well: {who}.", who=who or "-")
    rule = _rule_as_caller(policy, [need.rule.label for need in due])
    event = replace(
        rule.event("escalation", "applied", review.thread_id, detail),
        at=now,
        review_id=review.id,
        since=review.since,
        rules=standing.rules,
        actions=tuple({DecidedAction(need.what, "escalation"): None for need in due}),
        stages=tuple({need.stage.number: None for need in due if need.stage.number}),
    )
    event = event.on(review.graph, review.requesters).labelled(review.profiles)
    return Counted(Intent(review, ballot.choice), event, ballot, detail)


def _expiry(standing: Standing) -> tuple[list[str], Choice]:
    timed = (need.rule for need in standing.needs if need.rule.expires)
    rule = min(timed, key=lambda rule: rule.expires or 0)
    review = ballots.ballot_of(standing.review).original
    reason = f"Nobody approved this within {span(rule.expires or 0)}, so it expired."
    rejection = Reject(reason, stop=not _can_be_rejected(review), cause="expiry")
    return [rule.label], Choice((rejection,) * review.count)


def _can_be_rejected(review: Review) -> bool:
    """Whether every action allows rejection. If not, a rule ends the run instead."""
    return all("reject" in action.allowed for action in ballots.ballot_of(review).original.actions)


def _denial(
    standing: Standing, frames: Sequence[Frame], policy: Policy, now: datetime
) -> Counted | Settled:
    """Reject the denied actions. Any others go on waiting, where they can."""
    review, denials = standing.review, standing.denials
    ballot, first = ballots.ballot_of(review), next(iter(denials.values()))
    rule = _rule_as_caller(policy, [each.label for each in denials.values()])
    alone = _can_be_rejected(review) and not (ballot.choice.state_alone or review.error)
    alone = alone and not (review.kind == "actions" and shapes.ends_run(review, frames))
    if not alone or len({*denials, *ballot.rejected}) == ballot.original.count:
        reasons = (denials.get(n, first).deny for n in range(ballot.original.count))
        stop = not _can_be_rejected(review)
        choice = Choice(tuple(Reject(each, stop=stop, cause="denial") for each in reasons))
        intent = Intent(review, ballot.with_rejections(choice))
        event = event_for("denial", intent, frames, rule, now)
        return Settled(intent, replace(event, rules=standing.rules))
    rejected = {n: (each.label, each.deny) for n, each in denials.items()}
    ballot = replace(
        ballot, rejected={**ballot.rejected, **rejected}, denied=(*ballot.denied, *denials)
    )
    intent = Intent(review, ballot.choice)
    event = event_for("denial", intent, frames, rule, now)
    actions = tuple(each for n, each in enumerate(event.actions) if n in denials)
    event = replace(event, actions=actions, rules=tuple(each.summary for each in denials.values()))
    return Counted(intent, replace(event, outcome="counted"), ballot, standing.words)


def _rule_as_caller(policy: Policy, labels: Sequence[str]) -> Caller:
    return Caller(replace(policy, you=Person(", ".join(dict.fromkeys(labels)))), True)
