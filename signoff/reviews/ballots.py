"""Applying a ballot to its review: how voters see it, and what their choices then mean.

A vote names exactly what its voter approved, so it can never count for anything else.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from signoff.errors import Invalid
from signoff.reviews import profiles, serialization, shapes
from signoff.reviews.arguments import edited_args
from signoff.reviews.choices import Choice
from signoff.reviews.decisions import Approve, Decision, Edit, Reject, identical
from signoff.reviews.frames import Frame
from signoff.reviews.json_values import Json
from signoff.reviews.review import Ballot, Review, check_decision_count
from signoff.reviews.review_ids import review_id
from signoff.translatable import words

REQUESTERS, TENANT = "signoff_requesters", "signoff_tenant"
ATTRIBUTES = "signoff_attributes"


def ballot_of(review: Review) -> Ballot:
    """Return the review's ballot, or an empty one if it has none."""
    return review.ballot or Ballot(review)


def resolve(review: Review, choice: Choice, *, named: bool = True) -> Choice:
    """Restate a choice on the review as it is shown as one on the review that the agent raised."""
    ballot = ballot_of(review)
    shown, proposal = (review, ballot.proposal) if named else (ballot.original, None)
    if choice.state_alone:
        if ballot.rejected:
            raise Invalid(
                words("A call here has been rejected, so the state can no longer be edited.")
            )
        return choice
    kinds, count = {decision.type for decision in choice.decisions}, ballot.original.count
    as_one = len(choice.decisions) == 1 or (proposal and proposal.state_alone)
    if review.kind == "breakpoint" and kinds in ({"approve"}, {"reject"}) and as_one:
        choice = replace(choice, decisions=choice.decisions[:1] * count)
    if proposal and proposal.state_alone and not choice.rejects:
        if kinds != {"approve"} or choice.state:
            raise Invalid(
                words("A state edit is proposed here. Approve it, reject it, or edit anew.")
            )
        return proposal
    if review.kind != "breakpoint" or ballot.original.actions or proposal:
        check_decision_count(ballot.original, choice.decisions)

    def restated(position: int, decision: Decision) -> Decision:
        if proposal and isinstance(decision, Approve):
            return proposal.decisions[position]
        if not (isinstance(decision, Edit) and shown.actions):
            return decision
        action, original = shown.actions[position], ballot.original.actions[position]
        if "edit" not in action.allowed:
            return decision
        args = edited_args(action, decision)
        undone = proposal and "approve" in original.allowed and identical(args, original.args)
        return Approve() if undone else Edit.call(action.name, args)

    decisions = tuple(restated(*each) for each in enumerate(choice.decisions))
    choice = ballot.with_rejections(Choice(decisions, choice.state))
    if proposal and not choice.rejects:
        return replace(choice, state=choice.state or proposal.state)
    return choice


def review_as_shown(ballot: Ballot, frames: Sequence[Frame]) -> Review:
    """Return the review as voters see it: with any proposed arguments, and then a new id."""
    review, proposal = replace(ballot.original, ballot=ballot), ballot.proposal
    marks = [*([proposal.dump()] if proposal else []), *filter(None, [ballot.revision])]
    identity = review_id(review.thread_id, [review.id, *marks]) if marks else review.id
    if not proposal:
        return replace(review, id=identity)
    if proposal.state_alone:
        changes = shapes.state_changes(ballot.original, frames, proposal)
        review = shapes.after_edit(review, frames, changes)
        actions = [replace(action, allowed=("approve", "reject")) for action in review.actions]
    else:
        actions = []
        for action, decision in zip(review.actions, proposal.decisions, strict=False):
            if isinstance(decision, Edit):  # the preview was of other arguments
                action = replace(action, args=decision.args, preview=None, description="")
            if "approve" not in action.allowed and not isinstance(decision, Reject):
                action = replace(action, allowed=("approve", *action.allowed))
            actions.append(action)
    return replace(review, id=identity, actions=tuple(actions))


def requesters(metadata: Mapping[str, Any]) -> tuple[str, ...]:
    names = metadata.get(REQUESTERS)
    return tuple(map(str, names)) if isinstance(names, list) else ()


def tenant(metadata: Mapping[str, Any]) -> str:
    return str(metadata.get(TENANT) or "")


def attach_requesters(review: Review, metadata: Mapping[str, Any]) -> Review:
    """Add the requesters, tenant, attributes and profiles in a thread's metadata to its review.

    Without a gate, any client may have written the metadata.
    """
    ballot = review.ballot and replace(
        review.ballot, original=attach_requesters(ballot_of(review).original, metadata)
    )
    review = replace(review, requesters=requesters(metadata), tenant=tenant(metadata))
    if isinstance(attributes := metadata.get(ATTRIBUTES), dict):
        review = replace(review, attributes={key: str(each) for key, each in attributes.items()})
    return replace(review, ballot=ballot, profiles=review.profiles or profiles.load(metadata))


def load(review: Review, stored: Json) -> Ballot:
    """Rebuild a ballot from `Ballot.dump`, on the review as the agent raised it."""
    known = serialization.load(tuple[profiles.Profile, ...], stored.get("profiles", ()))
    original = replace(review, profiles=reduce(profiles.including, known, review.profiles))
    return replace(serialization.load(Ballot, stored | {"original": original}), original=original)
