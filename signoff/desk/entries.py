"""A review in brief: enough for a row of the queue, and small enough to keep thousands."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from signoff.desk import listing
from signoff.desk.threads import Row, place_of
from signoff.reviews import Action, Review
from signoff.reviews.messages import read_messages
from signoff.reviews.review import Kind
from signoff.text import folded, hidden, one_line, texts_in

SEARCHED = 2000
# What a search can tell of a breakpoint, which has no interrupt to describe it.
EXTRACT = listing.PREVIEWS | {"calls": "values.messages[-1].tool_calls"}
EXTRACT |= {key: f"values.messages[-1].{key}" for key in ("type", "name")}


@dataclass(frozen=True, slots=True)
class Entry:
    key: str
    """The review's id. For a breakpoint, of which a thread has one at most, the thread's id."""
    thread_id: str
    graph: str
    since: datetime
    kind: Kind
    tools: tuple[str, ...]
    """Those about to run, or else those whose results are about to be read."""
    has_run: bool
    next: tuple[str, ...]
    gist: str
    rows: int | None
    """How many things it would touch, where previews say."""
    warnings: tuple[str, ...]
    failed: bool
    hides: bool
    """Whether it holds characters that cannot be seen."""
    words: str
    """The start of its text, folded for searching."""
    forked: bool = False

    def matches(self, words: Iterable[str]) -> bool:
        return all(word in self.words for word in words)


def key_of(review: Review) -> str:
    return review.thread_id if review.kind == "breakpoint" else review.id


def entry_of(review: Review) -> Entry:
    read = [result.call.name for result in review.results if result.call]
    tools = tuple(action.name for action in review.actions) or tuple(read)
    values = [value for action in review.actions for value in action.args.values()]
    texts = list(texts_in(values or [result.text for result in review.results] or review.value))
    warnings = tuple({each: None for action in review.actions for each in action.warnings})
    counts = [a.preview.rows for a in review.actions if a.preview and a.preview.rows is not None]
    names = [review.id, review.graph, *tools, *review.next, *warnings]
    return Entry(
        key=key_of(review),
        thread_id=review.thread_id,
        graph=review.graph,
        since=review.since,
        kind=review.kind,
        tools=tools,
        has_run=bool(read) and not review.actions,
        next=review.next,
        gist=one_line(" · ".join(text[:200] for text in texts[:20] if text), 120),
        rows=sum(counts) if counts else None,
        warnings=warnings,
        failed=bool(review.error),
        hides=any(map(hidden, texts)),
        words=folded("\n".join(names) + "\n" + "\n".join(texts)[:SEARCHED]),
    )


def guessed(row: Row) -> tuple[Entry, ...]:
    """What a paused thread's row suggests, until its state has been read."""
    return tuple(map(entry_of, listing.listed(row) or [_breakpoint(row)]))


def _breakpoint(row: Row) -> Review:
    last: dict[str, Any] = row.get("extracted") or {}
    raw = {"type": last.get("type"), "name": last.get("name"), "tool_calls": last.get("calls")}
    (message,) = read_messages([raw])
    actions = tuple(Action(call.name, call.args, ()) for call in message.calls)
    results = (message,) if message.call else ()
    place = vars(place_of(row))
    return Review(row["thread_id"], **place, kind="breakpoint", actions=actions, results=results)
