"""Who decided what: written into the metadata of the run that carries the decision."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.desk import runs
from signoff.desk.threads import Thread
from signoff.errors import Stale, StaleCause
from signoff.reviews import Decision, Review, shapes

FORMAT = 1
_CHECKPOINTS_SEARCHED = 50
_VERBS = {"approve": "approved", "edit": "edited", "reject": "rejected", "respond": "answered"}


def write(review: Review, decisions: Sequence[Decision], by: str) -> dict[str, Any]:
    types = [decision.type for decision in decisions]
    return {"signoff": {"format": FORMAT, "review": review.id, "by": by, "decisions": types}}


def decision_on(review_id: str, rows: Sequence[runs.RunRow]) -> runs.RunRow | None:
    """The first run that carried a decision on this review. Later ones did nothing."""
    for row in rows:
        match row["metadata"]:
            case {"signoff": {"review": decided, "by": str(), "decisions": list()}}:
                if decided == review_id:
                    return row
    return None


async def why_stale(client: LangGraphClient, review_id: str, thread: Thread) -> Stale:
    rows = await runs.all_of(client, thread.id)
    cause: StaleCause = "decided"
    by = at = None
    if row := decision_on(review_id, rows):
        record, at = row["metadata"]["signoff"], datetime.fromisoformat(row["created_at"])
        verbs = {_VERBS.get(kind, "decided") for kind in record["decisions"]}
        by, verb = record["by"], verbs.pop() if len(verbs) == 1 else "decided"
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
    waiting = [review for review in thread.reviews if not decision_on(review.id, rows)]
    now = "".join(f" The agent now waits on {r.title}: signoff show {r.id}" for r in waiting[:1])
    return Stale(what + now, cause=cause, by=by, at=at, waiting=[r.id for r in waiting])


async def _checkpoint_after(
    client: LangGraphClient, review_id: str, thread: Thread
) -> Mapping[str, Any] | None:
    """The checkpoint that followed the pause, when something other than a desk ended it."""
    later = None
    for state in await client.threads.get_history(thread.id, limit=_CHECKPOINTS_SEARCHED):
        for interrupt in state["interrupts"]:
            if shapes.id_of(thread.id, interrupt) == review_id:
                return later
        later = state
    return None


def _when(moment: datetime) -> str:
    local = moment.astimezone()
    today = local.date() == datetime.now().astimezone().date()
    return f"at {local:%H:%M}" if today else f"on {local:%Y-%m-%d at %H:%M}"
