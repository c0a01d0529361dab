"""Records of who decided what, kept on the LangGraph server.

The record travels in the metadata of the run that carries the decision, so that neither exists
without the other. A decision that starts no run leaves it in the thread's metadata.
"""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from langgraph_sdk.client import LangGraphClient
from pydantic import TypeAdapter

from signoff.errors import Stale, StaleCause
from signoff.reviews import Decision, Reject, Review, attribution, ballots, shapes
from signoff.reviews.decided import Act, deed_of
from signoff.reviews.decided import Decided as Decided
from signoff.reviews.frames import read_frames
from signoff.runtime import runs
from signoff.runtime.connection import tolerating_500
from signoff.runtime.threads import Thread
from signoff.translatable import joined, moment, words

Record = dict[str, Any]

FORMAT = 1
IN_RUN, IN_THREAD, EARLIER = "signoff", "signoff_last", "signoff_earlier"
_CHECKPOINTS_SEARCHED = 50
_MOST_EARLIER = 50
_ACTS = TypeAdapter(tuple[Act, ...])


def new(review: Review, thread: Thread, decisions: Sequence[Decision], by: Sequence[str]) -> Record:
    """Build the record of a decision.

    `review` is as it was shown. `by` begins with whoever completed the decision.
    """
    acts = attribution.acts_of(review, decisions, by, thread.open_calls)
    return {
        "format": FORMAT,
        "review": review.id,
        "original": ballots.ballot_of(review).original.id,
        "by": by[0],
        "with": list(by[1:]),
        "at": datetime.now(UTC).isoformat(),
        "decisions": [decision.type for decision in decisions],
        "reasons": [each.reason for each in decisions if isinstance(each, Reject) and each.reason],
        "acts": json.dumps(list(map(vars, acts))),  # as text, since a database refuses some JSON
        "title": review.title,
        "after": thread.messages[-1].id if thread.messages else "",
        "checkpoint": thread.frames[0].checkpoint_id,
    }


async def note(client: LangGraphClient, thread: Thread, record: Record) -> None:
    """Keep the record of a decision that starts no run."""
    marks = {IN_THREAD: record, EARLIER: _records_in_metadata(thread.metadata)[-_MOST_EARLIER:]}
    with tolerating_500(when=bool(thread.unreadable)):  # only its reply fails
        await client.threads.update(thread.id, metadata=marks)


def _records_in_metadata(metadata: Mapping[str, Any]) -> list[Any]:
    earlier = metadata.get(EARLIER)
    found = [*(earlier if isinstance(earlier, list) else ()), metadata.get(IN_THREAD)]
    return list(filter(None, found))


def _parse_record(record: Any) -> Decided | None:
    match record:
        case {"review": str(review_id), "by": str(by), "at": str(at), "decisions": list(kinds)}:
            with contextlib.suppress(ValueError, TypeError):  # any client can write metadata
                texts = ("title", "after", "original", "checkpoint")
                title, after, original, checkpoint = (str(record.get(key, "")) for key in texts)
                when, types = datetime.fromisoformat(at).astimezone(UTC), tuple(map(str, kinds))
                others = tuple(map(str, record.get("with") or ()))
                acts = _ACTS.validate_python(json.loads(record.get("acts", "[]")))
                # A record without acts does not say which of several people made an edit.
                deed = "decide" if others and deed_of(types) != "approve" else deed_of(types)
                reasons = "\n".join(record.get("reasons") or ()) if deed == "reject" else ""
                acts = acts or (Act(deed, (*others, by), content=reasons or None),)
                return Decided(
                    review_id, by, when, types, title, after, others, acts, original, checkpoint
                )
    return None


def _all(
    thread_id: str, metadata: Mapping[str, Any], rows: Sequence[runs.RunRow]
) -> Iterator[tuple[Decided, bool]]:
    """Yield each recorded decision, and whether it still stands."""
    for row in rows:
        if record := _parse_record(row["metadata"].get(IN_RUN)):
            # A decision whose run failed counts until a later run has raised its pause again.
            stands = row is rows[-1] or row["status"] not in ("error", "interrupted")
            yield replace(record, failed=row["status"] == "error"), stands
    # A copy of a thread has the metadata of the original.
    noted = filter(None, map(_parse_record, _records_in_metadata(metadata)))
    yield from ((each, True) for each in noted if each.review_id.startswith(thread_id))


async def list_delivered(
    client: LangGraphClient, thread_id: str, metadata: Mapping[str, Any]
) -> list[Decided]:
    """Return every decision that was delivered, oldest first."""
    rows = await runs.list_runs(client, thread_id, "status", "metadata")
    return _delivered(thread_id, metadata, rows)


def _delivered(
    thread_id: str, metadata: Mapping[str, Any], rows: Sequence[runs.RunRow]
) -> list[Decided]:
    found, settled = [], set()
    for each, stands in _all(thread_id, metadata, rows):
        if each.review_id not in settled:  # or it did nothing
            found.append(each)
        if stands:
            settled.add(each.review_id)
    return sorted(found, key=lambda each: each.at)


async def list_decisions(client: LangGraphClient, thread: Thread) -> list[Decided]:
    """Return a thread's decisions, except those on reviews that still wait."""
    rows = await runs.list_runs(client, thread.id, "status", "metadata")
    waiting = {review.id for review in undecided(thread, rows)}
    every = _delivered(thread.id, thread.metadata, rows)
    return [each for each in every if each.review_id not in waiting]


def decision_on(review_id: str, thread: Thread, rows: Sequence[runs.RunRow]) -> Decided | None:
    """Return the first decision on this review that still stands. Later ones did nothing."""
    standing = (each for each, stands in _all(thread.id, thread.metadata, rows) if stands)
    return next((each for each in standing if each.review_id == review_id), None)


def undecided(thread: Thread, rows: Sequence[runs.RunRow]) -> tuple[Review, ...]:
    return tuple(review for review in thread.reviews if not decision_on(review.id, thread, rows))


async def why_stale(client: LangGraphClient, review_id: str, thread: Thread) -> Stale:
    """Build the error for a review that no longer waits.

    Its message has two parts: what happened, and then what to do at a terminal.
    """
    rows = await runs.list_runs(client, thread.id, "status", "metadata")
    cause: StaleCause = "decided"
    by = at = None
    every = reversed(_delivered(thread.id, thread.metadata, rows))
    record = next((each for each in every if review_id in (each.review_id, each.original_id)), None)
    if record:
        by, at, what = record.by, record.at, _already_decided_message(record)
    elif editor := _proposer(review_id, thread):
        cause, by, what = (
            "changed",
            editor,
            words("Changed: {who} has proposed an edit.", who=editor),
        )
    elif after := await _checkpoint_after(client, review_id, thread):
        at = datetime.fromisoformat(after["created_at"])
        if after["metadata"].get("source") == "input":
            cause = "superseded"
            what = words("Superseded: a new message closed this {when}.", when=moment(at))
        else:
            what = words("Already decided: another client answered this {when}.", when=moment(at))
    else:
        cause, what = (
            "changed",
            words("This review is not waiting: it was answered or has changed."),
        )
    waiting = undecided(thread, rows)
    now = "".join(f"The agent now waits on {r.title}: signoff show {r.id}" for r in waiting[:1])
    if not waiting and thread.run:
        now = "The agent is at work."
    elif not waiting and (thread.error or thread.reviews):
        now = f"The thread needs attention: signoff repair {thread.id}"
    ids, types = [review.id for review in waiting], record.types if record else ()
    return Stale(joined([what, now]), cause=cause, by=by, at=at, waiting=ids, decisions=types)


def _already_decided_message(record: Decided) -> str:
    deeds = {act.deed for act in record.acts}
    if "expire" in deeds:
        return words("Expired: {account}", account=record.account)
    if "withdraw" in deeds:
        return words("Withdrawn: {account}", account=record.account)
    return words("Already decided: {account}", account=record.account)


def _proposer(review_id: str, thread: Thread) -> str | None:
    for review in thread.reviews:
        if review.ballot and review.ballot.original.id == review_id:
            return review.profile(review.ballot.proposer).shown
    return None


async def _checkpoint_after(
    client: LangGraphClient, review_id: str, thread: Thread
) -> Mapping[str, Any] | None:
    """Find the checkpoint that followed the pause, when something other than a desk ended it."""
    later = None
    for state in await client.threads.get_history(thread.id, limit=_CHECKPOINTS_SEARCHED):
        place = shapes.PauseLocation(thread.id, thread.graph, datetime.now(UTC))
        # History gives each task its result. Without them, the state is as the review saw it.
        unfinished = {**state, "tasks": [{**task, "result": None} for task in state["tasks"]]}
        held = shapes.read_breakpoint(place, list(read_frames(unfinished)))
        raised = [
            shapes.id_of(thread.id, interrupt, thread.metadata) for interrupt in state["interrupts"]
        ]
        if review_id in [*raised, held and held.id]:
            return later
        # A new message comes after the writes that close the pause.
        if not later or (state["metadata"] or {}).get("source") != "update":
            later = state
    return None
