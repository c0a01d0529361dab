"""Reading one thread: its conversation and what waits on it."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.desk import runs
from signoff.reviews import Action, Message, Review, shapes
from signoff.reviews.messages import read_messages


@dataclass(frozen=True)
class Thread:
    id: str
    graph: str
    assistant: str
    messages: tuple[Message, ...]
    reviews: tuple[Review, ...]
    run: runs.Run | None
    """The run in progress."""
    error: str | None
    """Why the last run failed."""

    @property
    def request(self) -> str:
        """What the agent was last asked."""
        return next((m.text for m in reversed(self.messages) if m.role == "user"), "")

    def review(self, review_id: str) -> Review | None:
        return next((review for review in self.reviews if review.id == review_id), None)

    def rejections(self, action: Action) -> list[Message]:
        """The earlier calls to the same tool that a reviewer rejected."""
        rejected = (m for m in self.messages if m.status == "rejected")
        return [m for m in rejected if m.call and m.call.name == action.name]


async def read_thread(client: LangGraphClient, thread_id: str) -> Thread:
    row: Mapping[str, Any]
    row, state = await asyncio.gather(
        client.threads.get(thread_id), client.threads.get_state(thread_id)
    )
    values: Any = state["values"]
    return Thread(
        id=thread_id,
        graph=_graph(row),
        assistant=str((row["metadata"] or {}).get("assistant_id", _graph(row))),
        messages=read_messages(values.get("messages") if isinstance(values, dict) else None),
        reviews=reviews_in(row, state["interrupts"]),
        run=await runs.in_progress(client, thread_id) if row["status"] == "busy" else None,
        error=_error(row) if row["status"] == "error" else None,
    )


def reviews_in(
    row: Mapping[str, Any], interrupts: Iterable[Mapping[str, Any]]
) -> tuple[Review, ...]:
    since = datetime.fromisoformat(row["updated_at"])
    return tuple(
        shapes.read(interrupt, thread_id=row["thread_id"], graph=_graph(row), since=since)
        for interrupt in interrupts
    )


def _graph(row: Mapping[str, Any]) -> str:
    return str((row["metadata"] or {}).get("graph_id", ""))


def _error(row: Mapping[str, Any]) -> str:
    match row.get("error"):
        case {"message": str(message)} if message:
            return message
    return "The server gives no reason. Its log has the details."
