"""Running a thread again from an earlier checkpoint, as a chat app does to regenerate a reply."""

from collections.abc import Sequence
from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.errors import Stale
from signoff.runtime import runs

_MOST_STEPS = 1000
_ALREADY_ANSWERED = (
    "This would go on from a pause that has been answered, or from a step after one, and so use "
    "an approval twice. Read the thread again, or send a new message."
)


async def check_unapproved(
    client: LangGraphClient, thread_id: str, checkpoint_id: str, rows: Sequence[runs.RunRow]
) -> None:
    """Raise `Stale` if what follows the checkpoint may rest on an approval."""
    if await start_for(client, thread_id, checkpoint_id, rows) != checkpoint_id:
        raise Stale(_ALREADY_ANSWERED)


async def start_for(
    client: LangGraphClient, thread_id: str, checkpoint_id: str, rows: Sequence[runs.RunRow]
) -> str:
    """Return where to replay from: that checkpoint, or else the start of its task.

    From the start, each gate asks again. Raises `Stale` for a checkpoint at which the thread
    paused: that is a resume, sent again.
    """
    state = await _state_at(client, thread_id, checkpoint_id)
    made = state["metadata"] or {}
    if not state["next"] or made.get("source") == "input":
        return checkpoint_id
    same_run = {"run_id": made.get("run_id"), "source": "loop"}
    last: Any = await client.threads.get_history(thread_id, limit=1, metadata=same_run)
    if made.get("source") == "update" or [_id_of(each) for each in last] == [checkpoint_id]:
        raise Stale(_ALREADY_ANSWERED)
    # Not every server heeds that filter.
    went_on = last and all(s["metadata"].items() >= same_run.items() for s in (state, *last))
    if went_on and any(r["run_id"] == made["run_id"] and not runs.is_resume(r) for r in rows):
        return checkpoint_id
    for _ in range(_MOST_STEPS):
        if not (parent := (state.get("parent_checkpoint") or {}).get("checkpoint_id")):
            break
        state = await _state_at(client, thread_id, parent)
        if (state["metadata"] or {}).get("source") == "input":
            return str(parent)
    raise Stale(_ALREADY_ANSWERED)


async def _state_at(client: LangGraphClient, thread_id: str, checkpoint_id: str) -> Any:
    state = await client.threads.get_state(thread_id, checkpoint_id=checkpoint_id)
    if not state["created_at"] or _id_of(state) != checkpoint_id:
        raise Stale("The thread has no such checkpoint. Read it again.")
    return state


def _id_of(state: Any) -> Any:
    return state["checkpoint"]["checkpoint_id"]
