"""`Event`, one entry of the audit trail, and the filters on the trail."""

import json
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal, Self, get_args

from signoff.errors import Invalid
from signoff.reviews import ballots, conversation, plan, serialization, shapes
from signoff.reviews.choices import Choice
from signoff.reviews.decisions import Decision, Edit, Reject, Respond, identical
from signoff.reviews.frames import Frame
from signoff.reviews.json_values import Json, digest
from signoff.reviews.profiles import Profile
from signoff.reviews.review import Move, Review
from signoff.reviews.review_ids import parse_uuid
from signoff.text import folded, texts_in

EventKind = Literal[
    "decision",
    "vote",
    "state edit",
    "expiry",
    "standing approval",
    "denial",
    "unapproved",
    "withdrawal",
    "cancellation",
    "repair",
    "attempt",
    "debugging",
    "configuration",
    "restore",
    "comment",
    "escalation",
    "grant",
    "revocation",
    "webhook",
    "erasure",
    "erased",
]
EventOutcome = Literal["applied", "counted", "lost", "refused", "failed", "admitted", "noticed"]
_TYPES = {
    "review": "created voted commented escalated decided approved rejected answered expired "
    "withdrawn changed closed",
    "call": "allowed denied unapproved",
    "run": "finished failed",
    "grant": "given ended",
    "delivery": "made failed",
    "attempt": "refused lost",
    "thread": "cancelled repaired debugged",
    "policy": "loaded changed",
    "ledger": "restored erased",
}
EVENT_TYPES = [f"{subject}.{verb}" for subject, verbs in _TYPES.items() for verb in verbs.split()]
"""The event types that a webhook can be sent. Events about webhooks are not among them."""
DELETED = "The thread was deleted."
_FILTERS = ("thread_id", "graph", "kind", "outcome", "by", "tool", "decision", "q")
_DECISIONS = ("approve", "edit", "reject", "respond", "withdrawal", "expiry", "denial")


@dataclass(frozen=True)
class DecidedAction:
    """What was decided about one action, question or breakpoint."""

    name: str
    decision: str
    """What this entry's person did. Empty if someone else had rejected it before."""
    proposed: Any = None
    approved: Any = None
    """The arguments or the answer that were agreed to. None for a rejection."""
    reason: str = ""
    by: tuple[str, ...] = ()
    """Whose votes count for it so far. An approval may count for one action and not another."""
    outcome: str = field(default="", compare=False)
    """What all the decisions come to: a decision's type, "withdrawal", "expiry" or "denial"."""
    history: tuple[Move, ...] = field(default=(), compare=False)
    """Every change and vote so far, oldest first."""
    call_id: str = field(default="", compare=False)
    """The tool call's id. It is set only where no review was made of the call."""
    preview: str = field(default="", compare=False)
    rows: int | None = field(default=None, compare=False)
    """With `preview`, the row count and the summary that were shown to those who decided."""

    @property
    def seen(self) -> Any:
        """The arguments or the question as they were when the last person acted on them."""
        return self.history[-1].saw if self.history else self.proposed


@dataclass(frozen=True)
class Event:
    kind: EventKind
    outcome: EventOutcome
    """What came of it. "admitted" means that it was let through, and the result is not known."""
    by: str
    self_declared: bool
    thread_id: str
    at: datetime = field(default_factory=lambda: datetime.now(UTC))
    review_id: str = ""
    graph: str = ""
    requester: str = ""
    via: tuple[str, ...] = ()
    """The service that asked for the requester, and any who asked on the thread before."""
    since: datetime | None = None
    """When the review began to wait."""
    rules: tuple[str, ...] = ()
    actions: tuple[DecidedAction, ...] = ()
    state: Json = field(default_factory=dict)
    """Each edited key, with its value `before` and `after`."""
    state_by: str = ""
    """Who made that edit."""
    approvers: tuple[str, ...] = ()
    detail: str = ""
    sent: str = ""
    """The start of a raw command that could not be matched to a review."""
    run_id: str = ""
    result: str = ""
    """How the run ended."""
    unknown: bool = False
    """Whether what it set going may or may not have had its effect."""
    agent: str = ""
    """The subagent that proposed it, where `Signoff()` knows."""
    stopped: bool = False
    """Whether its person also ended the task."""
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    labels: Mapping[str, str] = field(default_factory=dict)
    """A readable name for each of its people whose name is a provider's id, in lower case."""
    stages: tuple[int, ...] = ()
    """The stages in which its person's approval counts, where a rule has stages."""
    grants: tuple[str, ...] = ()
    """The ids of the grants that counted for it, or that it is about."""
    wording: Any = field(default=None, repr=False, compare=False)
    """`detail` with its template and values, so that a console can put it in its own words."""

    def shown(self, name: str) -> str:
        return self.labels.get(folded(name), name)

    def labelled(self, people: Iterable[Profile]) -> Self:
        labels = {folded(each.name): each.label for each in people if each.label}
        return replace(self, labels=labels | dict(self.labels))

    def about(
        self, review: Review, choice: Choice, frames: Sequence[Frame], *, seen: bool = True
    ) -> Self:
        """Return the event with the details of a choice on a review filled in.

        `choice` is on the review that the agent raised, and has been checked. `seen` says whether
        its sender was shown any edit that is proposed.
        """
        ballot = ballots.ballot_of(review)
        original, stood = ballot.original, (ballot if seen else ballot.proposing(None, "")).choice
        changes = shapes.state_changes(original, frames, choice)
        keeps_state = _state_edit_hash(choice) == _state_edit_hash(stood)
        was, actions = _decided_actions(original, stood, frames), []
        for n, action in enumerate(_decided_actions(original, choice, frames)):
            history = ballot.history[n] if n < len(ballot.history) else ()
            if n in ballot.rejected:
                action = replace(action, decision="", by=(ballot.rejected[n][0],), history=history)
            else:
                move = self._move(action, was[n:], keeps=keeps_state or not choice.state_alone)
                action = replace(action, decision=move.decision, history=(*history, move))
            for shown in (a.preview for a in (review if seen else original).actions[n:][:1]):
                if shown and identical(action.approved or action.proposed, action.proposed):
                    action = replace(action, preview=shown.summary, rows=shown.rows)
            actions.append(action)
        edits = choice.state_alone and not keeps_state and self.kind == "decision"
        return (
            replace(
                self,
                kind="state edit" if edits else self.kind,
                review_id=review.id,
                since=review.since,
                agent=review.agent,
                actions=tuple(actions),
                state=_state_diff(shapes.frame_of(original, frames).values, changes)
                if changes
                else {},
                stopped=choice.stops and self.kind == "decision",
                state_by=(ballot.state_by if keeps_state else self.by) if changes else "",
            )
            .on(review.graph, review.requesters)
            .labelled(review.profiles)
        )

    def _move(self, action: DecidedAction, was: Sequence[DecidedAction], *, keeps: bool) -> Move:
        """What this person did to the action, given how it stood before."""
        before = was[0] if was else DecidedAction("", "")
        saw = before.approved if before.decision == "edit" else action.proposed
        same = before.decision == action.decision and identical(before.approved, action.approved)
        did = action.decision
        if did != "reject" and same and keeps:
            did = "approve"
        elif did == "approve" and before.decision == "edit":  # which takes that edit back
            did = "edit"
        return Move(self.by, did, self.at, saw, action.approved, action.reason)

    def on(self, graph: str, requesters: Sequence[str]) -> Self:
        """Return the event with its graph and requesters set."""
        return replace(
            self, graph=graph, requester="".join(requesters[:1]), via=tuple(requesters[1:])
        )

    def counted_for(self, deciders: Mapping[int, tuple[str, ...]]) -> Self:
        actions = (replace(a, by=deciders.get(n, ())) for n, a in enumerate(self.actions))
        return replace(self, actions=tuple(actions))

    def unread(self, choice: Choice, shown: Review | None = None) -> Self:
        """Fill in the actions for a choice on a review that is gone, last seen as `shown`."""
        known = [*(_proposed_calls(shown) if shown else ()), *[("", None)] * len(choice.decisions)]
        pairs = zip(known, choice.decisions, strict=False)
        return replace(
            self, actions=tuple(_decided_action(name, args, each) for (name, args), each in pairs)
        )

    @property
    def review_outcome(self) -> str:
        """What its review comes to, if it is applied."""
        outcomes = {action.outcome for action in self.actions}
        if self.kind in ("expiry", "withdrawal"):
            return "expired" if self.kind == "expiry" else "withdrawn"
        if outcomes & {"approve", "edit"}:
            return "approved"
        return "answered" if "respond" in outcomes else "rejected" if outcomes else "closed"

    def dump(self) -> Json:
        whole: Json = json.loads(serialization.dumps(self))
        del whole["wording"]
        return whole

    def holds(self, words: Sequence[str]) -> bool:
        """Whether the event's text contains each of these search words, which must be folded."""
        people = [self.by, self.requester, *self.via, *self.approvers, *self.labels.values()]
        said = [[a.name, a.proposed, a.approved, a.reason] for a in self.actions]
        rest = [self.review_id, self.thread_id, self.graph, self.agent, self.detail, self.result]
        text = folded("\n".join(texts_in([people, said, rest, self.rules, self.state])))
        return all(word in text for word in words)


def filters(typed: Mapping[str, str | None]) -> dict[str, str]:
    """Normalise and check the trail's filters: a misspelt one would look like an empty trail."""
    wanted = {name: folded(value).strip() for name, value in typed.items() if value}
    choices = {
        "kind": get_args(EventKind),
        "outcome": get_args(EventOutcome),
        "decision": _DECISIONS,
    }
    for name, value in wanted.items():
        if name not in _FILTERS:
            raise Invalid(f"The trail has no filter {name!r}, only {', '.join(_FILTERS)}.")
        if value not in choices.get(name, [value]):
            raise Invalid(f"The {name} must be one of: {', '.join(choices[name])}.")
    if "thread_id" in wanted:
        wanted["thread_id"] = parse_uuid(wanted["thread_id"], "thread")
    return wanted


def _state_edit_hash(choice: Choice) -> str:
    return digest(choice.dump() if choice.state_alone else choice.state)


def _decided_action(name: str, proposed: Any, decision: Decision) -> DecidedAction:
    match decision:
        case Reject():
            outcome = "reject" if decision.cause == "rejection" else decision.cause
            return DecidedAction(name, "reject", proposed, None, decision.reason or "", (), outcome)
        case Respond():
            return DecidedAction(name, "respond", proposed, decision.value, outcome="respond")
        case Edit():
            return DecidedAction(name, "edit", proposed, decision.args, outcome="edit")
    return DecidedAction(name, "approve", proposed, proposed, outcome="approve")


def _decided_actions(
    review: Review, choice: Choice, frames: Sequence[Frame]
) -> tuple[DecidedAction, ...]:
    if choice.state_alone:
        after = shapes.after_edit(review, frames, shapes.state_changes(review, frames, choice))
        was = {n: (action.name, action.args) for n, action in enumerate(review.actions)}
        kept = [was.pop(n, ("", None)) for n in range(len(after.actions))]
        edits = [
            DecidedAction(action.name, "edit", args, action.args)
            for action, (_, args) in zip(after.actions, kept, strict=True)
        ]
        edits += [DecidedAction(name, "edit", args) for name, args in was.values()]
        edits = edits or [DecidedAction(review.title, "edit", review.value)]
        return tuple(replace(each, outcome="edit") for each in edits)
    if review.retried:
        return tuple(_decided_action(a.name, a.args, choice.decisions[0]) for a in review.retried)
    pairs = zip(_proposed_calls(review), choice.decisions, strict=False)
    return tuple(_decided_action(*action, decision) for action, decision in pairs)


def _proposed_calls(review: Review) -> list[tuple[str, Any]]:
    return [(each.name, each.args) for each in review.actions] or [(review.title, review.value)]


def _state_diff(values: Json, changes: Json) -> Json:
    """Give each changed key's `before` and `after`. Of messages, only those that differ."""
    after, before = plan.update(values, changes), {key: values.get(key) for key in changes}
    if "messages" in changes and conversation.is_conversation(values.get("messages")):
        new = {message["id"]: message for message in changes["messages"]}
        before["messages"] = [m for m in values["messages"] if not identical(new.get(m["id"]), m)]
    return {key: {"before": before[key], "after": after[key]} for key in changes}
