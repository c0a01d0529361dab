"""Telling apart what each person contributed to a decision."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from signoff.reviews import ballots, conversation, gates
from signoff.reviews.actions import Action
from signoff.reviews.choices import Choice
from signoff.reviews.decided import Act, Deed
from signoff.reviews.decisions import Cause, Decision, Edit, Reject, Respond, identical
from signoff.reviews.json_values import Json
from signoff.reviews.messages import Call, read_messages
from signoff.reviews.review import Review
from signoff.text import as_text

_MAX_LENGTH, _MOST_VALUES = 1000, 20
_ENDINGS: dict[Cause, Deed] = {"rejection": "reject", "withdrawal": "withdraw", "expiry": "expire"}
_ENDINGS["denial"] = "reject"

_Step = tuple[str, Decision]
"""A person, and the decision that they put forward."""


def acts_of(
    review: Review, decisions: Sequence[Decision], by: Sequence[str], calls: Sequence[Call]
) -> tuple[Act, ...]:
    """Work out who did what to each action of a decided review.

    `review` is as it was shown, `by` begins with whoever completed it, and `calls` are open.
    """
    ballot, final = ballots.ballot_of(review), Choice(tuple(decisions))
    proposals = [*ballot.earlier, (ballot.proposer, ballot.proposal)] if ballot.proposal else []
    proposals = [(review.profile(name).shown, choice) for name, choice in proposals]
    state_steps = [(who, edit) for who, choice in proposals for edit in _state_edits(choice)]
    if final.state_alone:
        edits = [
            act
            for each in decisions
            for act in _state_acts([(_author(state_steps, each, by), each)])
        ]
        return (*edits, *_approval_acts(edits, by))
    acts = list(_state_acts(state_steps)) if final.rejects else []
    actions = ballot.original.actions if len(decisions) == review.count else ()
    for position, decision in enumerate(decisions):
        action = actions[position] if actions[position:] else None
        steps = [(who, c.decisions[position]) for who, c in proposals if not c.state_alone]
        rejecter = ballot.rejected.get(position) if isinstance(decision, Reject) else None
        people = [review.profile(rejecter[0]).shown] if rejecter else by
        ids = calls_for(action, calls) if action and gates.is_graphs_own(review) else ()
        done = _acts_on(action, steps, decision, people)
        acts += [replace(act, action=_label(actions, position), calls=ids) for act in done]
    return tuple(acts)


def as_reviewed(
    messages: Sequence[Json], reviews: Sequence[Review], calls: Sequence[Call]
) -> list[Json]:
    """Return the messages, noting on each open call's rejection any edit proposed to it."""
    shown: dict[str, Json] = {}
    for review in reviews:
        for was, now in zip(
            ballots.ballot_of(review).original.actions, review.actions, strict=False
        ):
            ids = [each for each in calls_for(was, calls) if each not in shown]
            if was.name == now.name:  # a state edit may have put another call in its place
                shown |= dict.fromkeys(ids[:1], now.args)
    edits = {c.id: shown[c.id] for c in calls if not identical(shown.get(c.id, c.args), c.args)}
    return [
        conversation.with_marks(raw, args=edits[read.call.id])
        if read.call and read.call.id in edits and read.stopped
        else raw
        for raw, read in zip(messages, read_messages(list(messages)), strict=True)
    ]


def _acts_on(
    action: Action | None, steps: Sequence[_Step], decision: Decision, by: Sequence[str]
) -> list[Act]:
    if isinstance(decision, Reject):  # of what was shown, with whatever had been proposed
        ending = Act(_ENDINGS[decision.cause], (by[0],), content=_truncate(decision.reason or None))
        return [*_edit_acts(action, steps), ending]
    if isinstance(decision, Respond):
        acts = [Act("respond", (_author(steps, decision, by),), content=_truncate(decision.value))]
        return [*acts, *_approval_acts(acts, by)]
    acts = _edit_acts(action, [*steps, (by[0], decision)]) if isinstance(decision, Edit) else []
    return [*acts, *_approval_acts(acts, by)]


def _edit_acts(action: Action | None, steps: Sequence[_Step]) -> list[Act]:
    """Return an act for each edit, with the arguments that it changed from the version before."""
    original = before = action.args if action else {}
    acts: list[Act] = []
    for who, edit in steps:
        if not isinstance(edit, Edit):
            acts, before = [], original
            continue
        after = edit.args if edit.tool else original | edit.args
        names = [n for n in before | after if not identical(before.get(n, ()), after.get(n, ()))]
        if names:
            acts.append(
                Act("edit", (who,), content=_truncate_values({n: after.get(n) for n in names}))
            )
        before = after
    return acts


def _approval_acts(acts: Sequence[Act], by: Sequence[str]) -> list[Act]:
    """Return the approvers' act, without whoever made the last change: their assent is implied."""
    author = acts[-1].by if acts else ()
    others = tuple(name for name in (*by[1:], by[0]) if name not in author)
    return [Act("approve", others)] if others else []


def _author(steps: Sequence[_Step], decision: Decision, by: Sequence[str]) -> str:
    return next((who for who, proposed in reversed(steps) if proposed == decision), by[0])


def _state_edits(choice: Choice) -> Sequence[Decision]:
    if choice.state_alone:
        return choice.decisions
    return [Edit.state(choice.state)] if choice.state else []


def _state_acts(steps: Sequence[_Step]) -> Iterator[Act]:
    for who, edit in steps:
        if isinstance(edit, Edit) and edit.text is not None:
            yield Act("edit result", (who,), content=_truncate(edit.text))
        elif isinstance(edit, Edit):  # the conversation shows its own changes
            values = {key: value for key, value in edit.values.items() if key != "messages"}
            yield Act("edit state", (who,), content=_truncate_values(values) or None)


def calls_for(action: Action, calls: Sequence[Call]) -> tuple[str, ...]:
    """Return the ids of the calls that an action may stand for.

    A graph may show other arguments than the call's, and then only a lone call is certain.
    """
    named = {call.id: call for call in calls if call.name == action.name}
    same = tuple(key for key, call in named.items() if identical(call.args, action.args))
    return same or (tuple(named) if len(named) == 1 else ())


def _label(actions: Sequence[Action], position: int) -> str:
    if not actions[1:]:
        return ""
    name = actions[position].name
    return name if [each.name for each in actions].count(name) == 1 else f"{name} #{position + 1}"


def _truncate_values(values: Json) -> Json:
    return {key: _truncate(value) for key, value in list(values.items())[:_MOST_VALUES]}


def _truncate(value: Any) -> Any:
    """Shorten a long value. A record goes into metadata, which every listing downloads."""
    text = as_text(value)
    return value if len(text) <= _MAX_LENGTH else text[:_MAX_LENGTH] + "…"
