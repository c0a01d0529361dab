"""The content of a review's card, for any chat. Any text may come from a model or a user."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from signoff.protocol import Record
from signoff.reviews import Action, Approve, Edit, Reject, Review, ballots
from signoff.reviews.shapes.breakpoint import only_calls
from signoff.rules import Policy, Standing
from signoff.text import as_text, one_line, visible


@dataclass(frozen=True)
class Card:
    title: str
    link: str
    review_id: str = ""
    asked_by: str = ""
    content: tuple[tuple[str, str], ...] = ()
    """Exactly what will run, and what to beware of, as labelled texts."""
    status: tuple[str, ...] = ()
    told: tuple[str, ...] = ()
    """Reasons and results, which are left out together with `content`."""
    deadline: datetime | None = None
    waits: bool = False
    can_approve: bool = False
    can_reject: bool = False

    def link_only(self, why: str) -> "Card":
        """Return the card without its content and decision buttons, saying why if it waits."""
        status = (*self.status, f"{why} Decide it in the console.") if self.waits else self.status
        return replace(
            self, content=(), told=(), status=status, can_approve=False, can_reject=False
        )


@dataclass(frozen=True)
class Click:
    """A person's decision on a card, as authenticated by the chat."""

    id: str
    channel: str
    account: str
    workspaces: tuple[str, ...]
    """The workspace in which the click was made, and the account's own."""
    review_id: str
    approves: bool
    reason: str = ""


def card_of(record: Record | None, policy: Policy, console_url: str) -> Card:
    """Build a review's card. `record` is None for a review that has been erased."""
    if not record:
        return Card("This review has been erased.", f"{console_url}/")
    review, standing = _as_decided(record), policy.standing(record.review)
    who = " through ".join(review.profile(name).shown for name in review.requesters) or "Someone"
    card = Card(
        title=one_line(visible(review.title), 120),
        link=f"{console_url}/?review={review.id}",
        review_id=review.id,
        asked_by=one_line(visible(f"{who} asks, through the agent {review.graph}."), 400),
        content=tuple((visible(label), visible(text)) for label, text in _content(review)),
    )
    card = _with_outcome(card, record) if record.outcome else _with_waiting_status(card, standing)
    # Rules can have changed since it was posted, and one that has gone may have hidden it.
    shows = standing.needs and all(need.rule.notify_args for need in standing.needs)
    if not (shows and any(need.rule.cards for need in standing.needs)):
        return card.link_only("Its rule keeps its content out of chats.")
    return card if _can_show_in_full(review) else card.link_only("It cannot be shown whole here.")


def _as_decided(record: Record) -> Review:
    """Return the review with the last person's edits, which were never a proposal."""
    actions = list(record.review.actions)
    for position, each in enumerate(record.decision.actions if record.decision else ()):
        if each.decision == "edit" and isinstance(each.approved, dict) and actions[position:]:
            actions[position] = Action(each.name, each.approved, ())
    return replace(record.review, actions=tuple(actions))


def _can_show_in_full(review: Review) -> bool:
    """Whether a card can show all that an approval would agree to. It cannot show a state."""
    choice = ballots.ballot_of(review).choice
    plain = all(isinstance(each, Approve | Edit | Reject) for each in choice.decisions)
    asks = only_calls(review) or review.kind == "question"
    return asks and plain and not (choice.edits_state or review.error)


def _content(review: Review) -> Iterator[tuple[str, str]]:
    ballot = ballots.ballot_of(review)
    if review.request:
        yield "The request", one_line(review.request, 300)
    if review.agent:
        yield (
            f"The subagent {one_line(review.agent, 80)}, whose task is",
            one_line(review.agent_task, 300),
        )
    yield from (("Warning", each) for each in review.warnings)
    if ballot.proposal:
        yield "Edited by", review.profile(ballot.proposer).shown
    if review.kind == "breakpoint":
        yield "Paused before", ", ".join(review.next)
    if review.kind == "question":
        yield "The question", as_text(review.value)
    for position, action in enumerate(review.actions):
        if position in ballot.rejected:
            yield "Rejected, and will not run", action.name
        else:
            yield from _call_content(action)


def _call_content(action: Action) -> Iterator[tuple[str, str]]:
    yield "The call", action.name
    yield from ((f"· {name}", _format_argument(value)) for name, value in action.args.items())
    if action.note:
        yield "Note", action.note
    if action.preview:
        yield "Preview", action.preview.short


def _format_argument(value: object) -> str:
    """Format an argument. Text is quoted if it could pass for a number or has outer spaces."""
    plain = isinstance(value, str) and value == value.strip() and value[:1].isalpha()
    return (
        str(value) if plain and value not in ("true", "false", "null") else as_text([value])[1:-1]
    )


def _with_waiting_status(card: Card, standing: Standing) -> Card:
    review = standing.review
    open_ones = (
        a for n, a in enumerate(review.actions) if n not in ballots.ballot_of(review).rejected
    )
    allowed = [action.allowed for action in open_ones] or [review.allowed]
    barred = standing.denials or any(need.error for need in standing.needs)
    return replace(
        card,
        status=tuple({one_line(visible(need.words), 600): None for need in standing.needs})[:10],
        deadline=standing.deadline,
        waits=True,
        can_approve=bool(review.actions) and not barred and all("approve" in a for a in allowed),
        can_reject=all("reject" in each for each in allowed),
    )


def _with_outcome(card: Card, record: Record) -> Card:
    entry, results = record.decision, record.results or {}
    who = ", ".join(map(entry.shown, entry.approvers or [entry.by])) if entry else ""
    status = [f"{str(record.outcome).capitalize()}{who and f' by {who}'}."]
    if entry and entry.result:
        ended = "The run has finished." if entry.result == "success" else "The run did not succeed."
        status.append("What came of it is not known." if entry.unknown else ended)
    told = [f"Reason: {each.reason}" for each in (entry.actions if entry else ()) if each.reason]
    if entry and any(each.decision == "edit" for each in entry.actions):
        status.insert(0, f"Edited by {entry.shown(entry.by)}.")
    ran = (each for each in results.get("tool_results", ()) if each["status"] in ("ok", "failed"))
    told += [f"{each['name']}: {each['status']}" for each in ran]
    return replace(
        card,
        status=tuple(one_line(visible(each), 600) for each in status),
        told=tuple({one_line(visible(each), 500): None for each in told})[:5],
    )
