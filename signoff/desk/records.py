"""Who decided what.

The record travels in the metadata of the run that carries the decision, so that neither exists
without the other. A decision that starts no run leaves it in the thread's metadata.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.desk import runs
from signoff.desk.threads import REVISION, Thread
from signoff.errors import Stale, StaleCause
from signoff.reviews import Decision, Reject, Review, shapes
from signoff.reviews.frames import read_frames

Record = dict[str, Any]

FORMAT = 1
IN_RUN, IN_THREAD = "signoff", "signoff_last"
_CHECKPOINTS_SEARCHED = 50
_VERBS = {"approve": "approved", "edit": "edited", "reject": "rejected", "respond": "answered"}


def new(review: Review, decisions: Sequence[Decision], by: str) -> Record:
    return {
        "format": FORMAT,
        "review": review.id,
        "by": by,
        "at": datetime.now(UTC).isoformat(),
        "decisions": [decision.type for decision in decisions],
        "reasons": [each.reason for each in decisions if isinstance(each, Reject) and each.reason],
    }


def _all(thread: Thread, rows: Sequence[runs.RunRow]) -> Iterator[Record]:
    # A decision whose run failed counts until a later run has raised its pause again.
    stand = (
        row for row in rows if row is rows[-1] or row["status"] not in ("error", "interrupted")
    )
    found: list[Any] = [row["metadata"].get(IN_RUN) for row in stand]
    found.append(thread.metadata.get(IN_THREAD))
    for record in found:
        match record:
            case {"review": str(), "by": str(), "at": str(), "decisions": list()}:
                yield record


def decision_on(review_id: str, thread: Thread, rows: Sequence[runs.RunRow]) -> Record | None:
    """The first decision on this review. Later ones did nothing."""
    return next((record for record in _all(thread, rows) if record["review"] == review_id), None)


def undecided(thread: Thread, rows: Sequence[runs.RunRow]) -> tuple[Review, ...]:
    return tuple(review for review in thread.reviews if not decision_on(review.id, thread, rows))


async def why_stale(client: LangGraphClient, review_id: str, thread: Thread) -> Stale:
    rows = await runs.all_of(client, thread.id)
    cause: StaleCause = "decided"
    by = at = None
    if record := decision_on(review_id, thread, rows):
        verbs = {_VERBS.get(kind, "decided") for kind in record["decisions"]}
        by, verb = record["by"], verbs.pop() if len(verbs) == 1 else "decided"
        at = datetime.fromisoformat(record["at"])
        what = f"Already decided: {by} {verb} this {_when(at)}."
    elif after := await _checkpoint_after(client, review_id, thread):
        at = datetime.fromisoformat(after["created_at"])
        if after["metadata"].get("source") == "input":
            cause, what = "superseded", f"Superseded: a new message closed this {_when(at)}."
        else:
            by = after["metadata"].get("langgraph_auth_user_id") or None
            what = f"Already decided: {by or 'another client'} answered this {_when(at)}."
    else:
        cause, what = "changed", "This review is not waiting: it was answered or has changed."
    waiting = undecided(thread, rows)
    now = "".join(f" The agent now waits on {r.title}: signoff show {r.id}" for r in waiting[:1])
    if not waiting and thread.run:
        now = " The agent is at work."
    elif not waiting and (thread.error or thread.reviews):
        now = f" The thread needs attention: signoff repair {thread.id}"
    return Stale(what + now, cause=cause, by=by, at=at, waiting=[r.id for r in waiting])


async def _checkpoint_after(
    client: LangGraphClient, review_id: str, thread: Thread
) -> Mapping[str, Any] | None:
    """The checkpoint that followed the pause, when something other than a desk ended it."""
    later = None
    for state in await client.threads.get_history(thread.id, limit=_CHECKPOINTS_SEARCHED):
        place = shapes.Place(thread.id, thread.graph, datetime.now(UTC))
        # History gives each task its result. Without them, the state is as the review saw it.
        unfinished = {**state, "tasks": [{**task, "result": None} for task in state["tasks"]]}
        held = shapes.read_breakpoint(place, list(read_frames(unfinished)))
        raised = [
            shapes.id_of(thread.id, interrupt, thread.metadata.get(REVISION))
            for interrupt in state["interrupts"]
        ]
        if review_id in [*raised, held and held.id]:
            return later
        later = state
    return None


def _when(moment: datetime) -> str:
    local = moment.astimezone()
    today = local.date() == datetime.now().astimezone().date()
    return f"at {local:%H:%M}" if today else f"on {local:%Y-%m-%d at %H:%M}"
