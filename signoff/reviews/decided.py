"""A decision that was delivered: who did what, to which content, and how to say so."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from signoff.reviews.messages import Message, Status
from signoff.translatable import Text, joined, moment, words

Deed = Literal[
    "approve",
    "edit",
    "edit state",
    "edit result",
    "respond",
    "reject",
    "withdraw",
    "expire",
    "decide",
]

_STATUSES: dict[Deed, Status] = {
    "respond": "responded",
    "reject": "rejected",
    "withdraw": "withdrawn",
    "expire": "expired",
}


@dataclass(frozen=True)
class Act:
    """One thing that was done to one of a review's actions, or to a review that has none."""

    deed: Deed
    by: tuple[str, ...]
    """Who did it. For an expiry, the rule."""
    action: str = ""
    """The action's label. Empty unless the review has several."""
    content: Any = None
    """The values that an edit changed, an answer, or a reason. What is long is cut."""
    calls: tuple[str, ...] = field(default=(), repr=False)
    """The calls that it may be about, where the graph's own code writes their results."""


@dataclass(frozen=True)
class Decided:
    """A decision that a desk or the guard delivered."""

    review_id: str
    by: str
    """Whoever completed it. `acts` says what each person did."""
    at: datetime
    types: tuple[str, ...]
    title: str
    after: str
    """The id of the message that was the last at the time. Empty where that is not known."""
    others: tuple[str, ...] = ()
    """Those who approved it earlier, where a rule needs several people."""
    acts: tuple[Act, ...] = ()
    original_id: str = field(default="", repr=False)
    """The review's id before an edit was proposed."""
    checkpoint: str = field(default="", repr=False)
    """The id of the checkpoint at which the review waited. Empty where that is not known."""
    failed: bool = False
    """Whether the run that carried it out ended in an error."""

    @property
    def account(self) -> Text:
        """Who did what, in words. Only the last act has a time: the others may be much older."""
        groups: dict[tuple[Deed, tuple[str, ...]], list[str]] = {}
        for act in self.acts:
            groups.setdefault((act.deed, act.by), []).append(act.action)
        every = {act.action for act in self.acts}

        def lateness(key: tuple[Deed, tuple[str, ...]]) -> tuple[bool, bool]:
            return self.by in key[1], not key[0].startswith("edit")

        *earlier, last = sorted(groups, key=lateness)
        named = {key: [] if set(names) == every else names for key, names in groups.items()}
        told = [_sentence(*key, named[key], None) for key in earlier]
        return joined([*told, _sentence(*last, named[last], self.at)])


def deed_of(types: Sequence[str]) -> Deed:
    """What decisions of these types did to a review as a whole."""
    plain: tuple[Deed, ...] = ("approve", "edit", "reject", "respond", "withdraw")
    return next((deed for deed in plain if set(types) == {deed}), "decide")


def verb_of(types: Sequence[str]) -> Text:
    return {
        "approve": words("approved"),
        "edit": words("edited"),
        "reject": words("rejected"),
        "respond": words("answered"),
        "withdraw": words("withdrew"),
    }.get(deed_of(types), words("decided"))


def _sentence(deed: Deed, by: Sequence[str], actions: Sequence[str], at: datetime | None) -> Text:
    who, what = joined(by, ", ") or words("Another client"), joined(actions, ", ") or words("this")
    if deed == "expire" and at:
        return words(
            "Nobody approved {what} in time, so it expired {when}.", what=what, when=moment(at)
        )
    edited = {"edit state": words("the state"), "edit result": words("the result")}
    did = verb_of(["edit" if deed in edited else deed])
    facts = {"who": who, "did": did, "what": edited.get(deed, what)}
    if at:
        return words("{who} {did} {what} {when}.", when=moment(at), **facts)
    return words("{who} {did} {what}.", **facts)


def as_decided(messages: Iterable[Message], acts: Iterable[Act]) -> tuple[Message, ...]:
    """Correct the messages with what people did to the calls whose results do not show it.

    A graph that asks in Agent Inbox's format returns an ordinary result whatever the answer was.
    `acts` are oldest first.
    """
    last: dict[str, Act] = {}
    changes: dict[str, dict[str, Any]] = {}
    for act in (each for each in acts if each.calls):
        call_id = next((each for each in act.calls if each not in last), act.calls[-1])
        if act.deed == "edit" and isinstance(act.content, dict):
            changes[call_id] = changes.get(call_id, {}) | act.content
        else:
            last[call_id] = act

    def corrected(message: Message) -> Message:
        if not message.call or message.status not in ("ok", "failed") or message.unknown:
            return message
        call = message.call
        if call.id in changes:
            edited = replace(call, args=call.args | changes[call.id])
            message = replace(message, call=edited, edited=True)
        status = _STATUSES.get(last[call.id].deed) if call.id in last else None
        return replace(message, status=status or message.status)

    return tuple(map(corrected, messages))


def acts_in(decisions: Iterable[Decided]) -> list[Act]:
    return [act for each in decisions for act in each.acts]
