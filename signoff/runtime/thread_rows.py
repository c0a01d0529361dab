"""A thread as the server lists it, without its state."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.reviews import (
    shapes,
    waiting,
)
from signoff.runtime.connection import tolerating_500
from signoff.translatable import words

# In a run's configuration, which the server copies to the thread: the review that it decides.
DECIDED = "signoff_decided"
# In the metadata of a run that has no input, and yet answers no pause.
TASK = "signoff_task"
EXTRACT = {"decided": f"config.metadata.{DECIDED}"}
COLUMNS: Any = ["thread_id", "updated_at", "state_updated_at", "status", "metadata"]
UNREADABLE = words(
    "The server cannot read this thread's state. The usual cause is a value that it cannot write "
    "as JSON, such as an integer beyond 64 bits or nesting deeper than 250 levels. See its log."
)

Row = Mapping[str, Any]


def version_of(row: Row) -> str:
    return f"{row['updated_at']} {row['status']}"


def last_decided(row: Row) -> waiting.LastDecided | None:
    in_config = ((row.get("config") or {}).get("metadata") or {}).get(DECIDED)
    match (row.get("extracted") or {}).get("decided", in_config):
        case [str(review_id), int(times)]:
            return review_id, times
    return None


async def row_of(client: LangGraphClient, thread_id: str) -> Row:
    """Fetch a thread's row, without its values where a search can give the rest.

    A search cannot give a thread's error.
    """
    rows = await client.threads.search(ids=[thread_id], select=COLUMNS, extract=EXTRACT, limit=1)
    row = next((row for row in rows if row["thread_id"] == thread_id), None)
    if row and row["status"] != "error":
        return row
    with tolerating_500(when=bool(row)):
        return await client.threads.get(thread_id)
    return {**(row or {}), "error": {"message": UNREADABLE}}


def newest_first(runs: Sequence[Row]) -> list[Row]:
    """Sort runs, newest first.

    LangGraph.js lists them the other way round, and always with their times.
    """
    return sorted(runs, key=lambda run: run.get("created_at", ""), reverse=True)


def is_resume(run: Row) -> bool:
    return run["kwargs"].get("input") is None and not (run["metadata"] or {}).get(TASK)


def pause_location(row: Row) -> shapes.PauseLocation:
    graph = str((row["metadata"] or {}).get("graph_id", ""))
    # Giving a paused thread a title must not make its review younger, nor put off its deadline.
    paused = row["status"] == "interrupted" and row.get("state_updated_at")
    return shapes.PauseLocation(
        row["thread_id"], graph, datetime.fromisoformat(paused or row["updated_at"])
    )


def changed_at(row: Row) -> datetime:
    return datetime.fromisoformat(row["updated_at"])


def error_of(row: Row) -> str:
    match row.get("error"):
        case {"message": str(message)} if "no attribute '_put_checkpoint_fut'" in message:
            return words(
                "A subgraph is compiled with checkpointer=False, and LangGraph cannot run it while "
                'each step is saved. Take that out, or invoke it with durability="async".'
            )
        case {"message": str(message)} if message:
            return message
    return words("The server gives no reason. Its log has the details.")
