"""Counting the votes on one action, stage by stage."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from signoff.reviews import Review, ballots
from signoff.reviews.grants import Grant
from signoff.reviews.profiles import Profile
from signoff.reviews.review import Vote
from signoff.reviews.shapes.breakpoint import only_calls
from signoff.rules.matching import Match
from signoff.rules.people import Person
from signoff.rules.roster import Roster
from signoff.rules.standing import Need, answers_own_question


def needs_of(
    roster: Roster, review: Review, position: int, match: Match, votes: Sequence[Vote]
) -> Iterator[Need]:
    """Yield a `Need` for each stage. A vote counts only for the stage whose turn it was.

    `votes` are those for exactly what is now to happen to the action, oldest first.
    """
    ballot, rule = ballots.ballot_of(review), match.rule
    original, choice = ballot.original, ballot.choice
    what = original.actions[position].name if original.actions else original.title
    first = Need(position, what, rule, match.stages[0], error=match.error, since=review.since)
    if rule.deny:
        yield first
        return
    for vote in votes:
        if answers_own_question(Person(vote.by), review, choice, position):
            yield replace(first, voters=(review.profile(vote.by),), missing=0, error="")
            return
    by_hand = choice.proposes or not _rule_can_approve(original, position)
    need, uncounted, reserved = first, deque(votes), set[str]()
    for number, stage in enumerate(match.stages, 1):
        need = replace(need, stage=stage, missing=max(stage.approvals, by_hand))
        need = replace(need, step=(number, len(match.stages)))
        need = replace(need, escalated=ballot.escalated.get(need.key))
        if need.since and not by_hand:
            need = _with_grants(roster, review, need)
        need, ended = _with_votes(roster, review, need, uncounted)
        can, known = _who_can(roster, review, need, reserved)
        yield replace(need, can=can, stuck=known and len(can) < need.missing)
        if known and len(can) == need.missing:
            reserved.update(can)
        need = replace(first, since=ended, earlier=need.earlier + need.voters)


def giver_of(roster: Roster, grant: Grant) -> Person | None:
    """Return a grant's giver as they are now. None if they could no longer vote as they did."""
    return roster.voter(Vote(grant.by, grant.roles, grant.key), grant.giver)


def _with_votes(
    roster: Roster, review: Review, need: Need, uncounted: deque[Vote]
) -> tuple[Need, datetime | None]:
    """Count votes until the stage has enough, and also return when it had.

    The last stage takes all the votes that are left.
    """
    ended, is_last = need.since, need.step[0] == need.step[1]
    while ended and uncounted and (need.missing or is_last):
        vote = uncounted.popleft()
        voter, at = roster.voter(vote, review.profile(vote.by)), vote.at or review.since
        # An escalation makes no earlier vote count.
        then = replace(need, escalated=None) if need.escalated and at < need.escalated else need
        if voter and _vote_counts(roster, review, then, voter):
            need, ended = _with_voter(need, voter), max(at, ended)
    return need, None if need.missing else ended


def _with_grants(roster: Roster, review: Review, need: Need) -> Need:
    """Count grants, each only in the stage in which it was given, and never by an escalation."""
    wanted = review.graph, need.what, need.rule.mark, need.stage.number
    for grant in review.grants if only_calls(review) else ():
        covers = (grant.graph, grant.tool, grant.rule_mark, grant.stage) == wanted
        covers &= grant.requesters == review.requesters
        giver = giver_of(roster, grant) if covers and need.missing else None
        if giver and _vote_counts(roster, review, replace(need, escalated=None), giver):
            need = replace(_with_voter(need, giver), grants=(*need.grants, grant))
    return need


def _vote_counts(roster: Roster, review: Review, need: Need, voter: Person) -> bool:
    return roster.may(voter, need, review) and not need.counts(voter)


def _with_voter(need: Need, voter: Profile) -> Need:
    return replace(need, voters=(*need.voters, voter), missing=max(0, need.missing - 1))


def _who_can(
    roster: Roster, review: Review, need: Need, reserved: set[str]
) -> tuple[tuple[str, ...], bool]:
    """Return who can still approve, and whether that list is complete.

    The people in `reserved` are left out, since an earlier stage needs them all.
    """
    deciders = need.deciders
    holders: Sequence[Person] = roster.people if deciders.roles else ()
    listed = [each for each in holders if each.has(*deciders.roles)]
    named = filter(None, (roster.named(name, review.tenant) for name in deciders.people))
    able = (
        each.name
        for each in (*named, *listed)
        if roster.within(review.tenant, each) and roster.may(each, need, review)
        if not (need.counts(each) or each.name in reserved)
        if not each.expires or each.expires > (need.since or review.since)
    )
    unknown = deciders.roles and (roster.has_unlisted_people or not roster.people)
    return tuple(dict.fromkeys(able)), roster.team and not (unknown or need.error)


def _rule_can_approve(review: Review, position: int) -> bool:
    """Whether a rule can approve it. A failed step may have run in part, so it needs a person."""
    about = review.actions[position] if review.actions else review
    return "approve" in about.allowed and not review.error
