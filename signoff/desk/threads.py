"""Reading one thread: its conversation and what waits on it."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.desk import runs
from signoff.reviews import Action, Message, Review, preview, shapes
from signoff.reviews.frames import Frame, read_frames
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
    frames: tuple[Frame, ...] = field(repr=False)
    metadata: Mapping[str, Any] = field(repr=False)

    @property
    def values(self) -> dict[str, Any]:
        """The graph's state."""
        return self.frames[0].values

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
        client.threads.get(thread_id), client.threads.get_state(thread_id, subgraphs=True)
    )
    frames = tuple(read_frames(state))
    metadata = row["metadata"] or {}
    return Thread(
        id=thread_id,
        graph=place_of(row).graph,
        assistant=str(metadata.get("assistant_id", place_of(row).graph)),
        messages=read_messages(frames[0].values.get("messages")),
        reviews=reviews_in(row, state),
        run=await runs.in_progress(client, thread_id) if row["status"] == "busy" else None,
        error=_error(row) if row["status"] == "error" else None,
        frames=frames,
        metadata=metadata,
    )


def place_of(row: Mapping[str, Any]) -> shapes.Place:
    graph = str((row["metadata"] or {}).get("graph_id", ""))
    return shapes.Place(row["thread_id"], graph, datetime.fromisoformat(row["updated_at"]))


def reviews_in(row: Mapping[str, Any], state: Mapping[str, Any]) -> tuple[Review, ...]:
    place, frames = place_of(row), list(read_frames(state))
    reviews = [
        shapes.read_interrupt(place, interrupt, frame.values.get(preview.STATE_KEY))
        for frame in frames
        for interrupt in frame.interrupts
    ]
    # Between two steps of a run, the state looks just as it does at a breakpoint.
    stopped = row["status"] == "interrupted" and state["created_at"]
    if stopped and datetime.fromisoformat(state["created_at"]) <= place.since:
        reviews[:0] = filter(None, [shapes.read_breakpoint(place, frames)])
    return tuple(reviews)


def _error(row: Mapping[str, Any]) -> str:
    match row.get("error"):
        case {"message": str(message)} if message:
            return message
    return "The server gives no reason. Its log has the details."
