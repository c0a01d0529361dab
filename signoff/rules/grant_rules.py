"""Who may give a grant, what it then covers, and when it ends."""

from dataclasses import replace
from datetime import datetime, timedelta

from signoff.errors import Invalid, Refused
from signoff.reviews import Approve, Review, ballots
from signoff.reviews.choices import Choice
from signoff.reviews.events import DecidedAction, Event, EventKind
from signoff.reviews.grants import Grant
from signoff.reviews.json_values import digest
from signoff.reviews.profiles import Profile
from signoff.reviews.shapes.breakpoint import only_calls
from signoff.rules.counting import giver_of
from signoff.rules.people import Person
from signoff.rules.policy import Policy
from signoff.rules.rights import Rights
from signoff.rules.standing import Need, Standing
from signoff.text import folded, span
from signoff.translatable import stored, words


def max_grant_seconds(rights: Rights) -> float:
    """Return the longest grant, in seconds, that this person may give here. 0 if they may not."""
    return min((need.rule.grant or 0 for need in _grantable(rights)), default=0)


def grantable_tools(rights: Rights) -> list[str]:
    """Return the review's tools that this person's grant would cover."""
    return list({need.what: None for need in _grantable(rights)})


def create_grants(rights: Rights, choice: Choice, seconds: float) -> tuple[Grant, ...]:
    """Create a grant for each tool whose rule allows it. Raises if none does, or for too long."""
    if choice.state or not all(isinstance(each, Approve) for each in choice.decisions):
        raise Invalid(words("A grant goes only with an approval of what the agent proposed."))
    if not (most := max_grant_seconds(rights)):
        raise Refused(words("No rule lets you give a grant for this. Approve it without one."))
    if seconds > most:
        raise Invalid(words("A grant here lasts {time} at most. Ask for less.", time=span(most)))
    you, review = rights.you, rights.review
    until = min(filter(None, [rights.now + timedelta(seconds=seconds), you.expires]))
    giver = Profile(you.name, id=you.id, label=you.label, aliases=you.aliases)

    def grant(need: Need) -> Grant:
        where, stage = (review.thread_id, review.graph, need.what), need.stage.number
        return Grant(
            digest([where, folded(you.name), need.rule.mark, stage])[:12],
            *where,
            by=you.name,
            until=until,
            rule=need.rule.label,
            stage=stage,
            rule_mark=need.rule.mark,
            requesters=review.requesters,
            by_name=you.among(need.stage.people),
            giver=giver,
            roles=None if you.listed else you.roles,
            key=you.key,
        )

    return tuple(dict.fromkeys(map(grant, _grantable(rights))))


def without_lapsed(review: Review, now: datetime) -> Review:
    if all(grant.until > now for grant in review.grants):
        return review
    ballot = review.ballot
    ballot = ballot and replace(ballot, original=without_lapsed(ballot.original, now))
    return replace(review, grants=tuple(g for g in review.grants if g.until > now), ballot=ballot)


def credited(entry: Event, standing: Standing) -> Event:
    """The entry for what grants have let run, in their givers' names."""
    entry = entry.labelled(grant.giver for need in standing.needs for grant in need.grants)
    return replace(
        entry.counted_for(standing.deciders),
        by=standing.approvers[-1],
        approvers=standing.approvers,
        grants=standing.grants,
        detail=stored("It was approved ahead, by a grant."),
    )


def why_void(policy: Policy, grant: Grant, giver: Person | None = None) -> str:
    """Say why a grant can never count again, or return "". `giver` is as they just signed in."""
    rule = next((each for each in policy.rules if each.mark == grant.rule_mark), None)
    if not rule:
        return stored("Its rule has been changed.")
    stage = rule.stage[grant.stage - 1] if grant.stage else rule
    giver = giver or giver_of(policy, grant)
    if not giver or (policy.team and not (grant.by_name or giver.has(*stage.roles))):
        return stored("Its giver no longer has the role.")
    if (expires := policy.person(grant.by).expires) and expires < grant.until:
        return stored("Its giver's token now expires sooner.")
    return ""


def entry_for(kind: EventKind, grant: Grant, entry: Event, why: str = "") -> Event:
    """Build the trail's event for giving or ending a grant. `entry` says who does it."""
    until = f"{grant.until:%Y-%m-%d %H:%M:%S %Z}"
    detail = why or stored(
        "{who} approves {tool} in this thread until {until}.",
        who=grant.giver.shown,
        tool=grant.tool,
        until=until,
    )
    action = DecidedAction(grant.tool, kind, by=(grant.by,))
    entry = replace(entry, kind=kind, outcome="applied", graph=grant.graph, detail=detail)
    return replace(entry, actions=(action,), rules=(grant.rule,), grants=(grant.id,))


def _grantable(rights: Rights) -> list[Need]:
    """The stages in which their approval counts, but not by an escalation."""
    review, you = rights.review, rights.you
    if not only_calls(review) or ballots.ballot_of(review).proposal:
        return []
    return [
        need
        for need in rights.standing.needs
        if need.rule.grant and rights.policy.may(you, replace(need, escalated=None), review)
        if (need.waits and not need.counts(you)) or any(map(you.may_be, need.voters))
    ]
