"""Reading one thread: its conversation and what waits on it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.reviews import Action, Message, Review, ballots, preview, shapes
from signoff.reviews.conversation import is_conversation
from signoff.reviews.frames import EDITED_CALLS, Frame, read_frames
from signoff.reviews.messages import read_messages

# Set by a repair. The first can be searched for; the second says which failure it is about.
REPAIRED, FAILED_RUN = "signoff_repaired", "signoff_failed_run"
# Set on a copy of a thread while a desk works on it. Nothing on such a copy is a review.
REHEARSAL = "signoff_rehearsal"
REVISION = "signoff_revision"
ORIGIN = "signoff_origin"

COLUMNS: Any = ["thread_id", "updated_at", "state_updated_at", "status", "metadata"]

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Run:
    thread_id: str
    id: str


@dataclass(frozen=True)
class Thread:
    id: str
    graph: str
    assistant: str
    status: str
    """"idle", "busy", "interrupted" or "error"."""
    messages: tuple[Message, ...]
    reviews: tuple[Review, ...]
    run: Run | None
    """The run in progress."""
    error: str | None
    """Why the last run failed."""
    frames: tuple[Frame, ...] = field(repr=False)
    metadata: Mapping[str, Any] = field(repr=False)
    version: str = field(default="", repr=False)
    """It differs after any change to the thread."""

    @property
    def values(self) -> dict[str, Any]:
        """The graph's state."""
        return self.frames[0].values

    @property
    def requesters(self) -> tuple[str, ...]:
        return ballots.requesters(self.metadata)

    @property
    def forked(self) -> bool:
        return ORIGIN in self.metadata

    @property
    def request(self) -> str:
        """What the agent was last asked."""
        return next((m.text for m in reversed(self.messages) if m.role == "user"), "")

    def state_at(self, review: Review) -> dict[str, Any]:
        """The state that an edit at this review changes: a subgraph's, if the pause is in one."""
        return shapes.frame_of(review, self.frames).values

    def actions_after(self, review: Review, changes: Mapping[str, Any]) -> tuple[Action, ...]:
        """The calls that would be pending after a state edit. A breakpoint reads them from it."""
        return shapes.after_edit(ballots.of(review).original, self.frames, changes).actions

    def facts(self, review: Review) -> dict[str, Any]:
        """What there is to see at a breakpoint besides the conversation."""
        state = self.state_at(review) if review.kind == "breakpoint" else {}
        shown = ["messages"] if is_conversation(state.get("messages")) else []
        # The actions show the previews, and the middleware's edits.
        shown += (preview.STATE_KEY, EDITED_CALLS)
        return {key: value for key, value in state.items() if key not in shown}

    def review(self, review_id: str) -> Review | None:
        return next((review for review in self.reviews if review.id == review_id), None)

    def successor(self, review: Review, after: Sequence[Review]) -> Review | None:
        """A state edit renames every review of the step, and leaves them in their order."""
        return next(iter(after[[each.id for each in self.reviews].index(review.id) :]), None)

    def rejections(self, action: Action) -> list[Message]:
        """The earlier calls to the same tool that a reviewer rejected."""
        rejected = (m for m in self.messages if m.status == "rejected")
        return [m for m in rejected if m.call and m.call.name == action.name]


def version_of(row: Row) -> str:
    return f"{row['updated_at']} {row['status']}"


async def row_of(client: LangGraphClient, thread_id: str) -> Row:
    """Without the thread's values, where a search can give the rest. It cannot give an error."""
    for row in await client.threads.search(ids=[thread_id], select=COLUMNS, limit=1):
        if row["thread_id"] == thread_id and row["status"] != "error":
            return row
    return await client.threads.get(thread_id)


async def read_thread(
    client: LangGraphClient, thread_id: str, seen: Thread | None = None
) -> Thread:
    """`seen` is an earlier reading, which serves again if the thread has not changed since."""
    # The row first, so that the state is never older than the version that it is given.
    row = await row_of(client, thread_id)
    if seen and (seen.id, seen.version) == (thread_id, version_of(row)):
        return seen
    state = await client.threads.get_state(thread_id, subgraphs=True)
    frames = tuple(read_frames(state))
    metadata = row["metadata"] or {}
    unsettled = row["status"] in ("busy", "error")
    latest: list[Any] = (
        await client.runs.list(thread_id, select=["run_id", "thread_id", "status"])
        if unsettled
        else []
    )
    error = error_of(row) if row["status"] == "error" else None
    # The interrupts of a failed thread cannot be answered: it keeps the answer on which it failed.
    reviews = () if error else await reviews_in(client, row, state)
    if error and latest and metadata.get(FAILED_RUN) == latest[0]["run_id"]:
        failure = shapes.read_failure(place_of(row), frames, latest[0]["run_id"], error)
        reviews = (ballots.attach(failure, metadata, frames),)
    return Thread(
        id=thread_id,
        status=row["status"],
        graph=place_of(row).graph,
        assistant=str(metadata.get("assistant_id", place_of(row).graph)),
        messages=read_messages(frames[0].values.get("messages")),
        reviews=reviews,
        run=active(latest),
        error=error,
        frames=frames,
        metadata=metadata,
        version=version_of(row),
    )


def active(runs: Iterable[Mapping[str, Any]]) -> Run | None:
    unfinished = (run for run in runs if run["status"] in ("pending", "running"))
    return next((Run(run["thread_id"], run["run_id"]) for run in unfinished), None)


def place_of(row: Row) -> shapes.Place:
    graph = str((row["metadata"] or {}).get("graph_id", ""))
    # Giving a paused thread a title must not make its review younger, nor put off its deadline.
    paused = row["status"] == "interrupted" and row.get("state_updated_at")
    return shapes.Place(
        row["thread_id"], graph, datetime.fromisoformat(paused or row["updated_at"])
    )


def changed_at(row: Row) -> datetime:
    return datetime.fromisoformat(row["updated_at"])


async def reviews_in(
    client: LangGraphClient, row: Row, state: Mapping[str, Any]
) -> tuple[Review, ...]:
    if row["metadata"].get(REHEARSAL):
        return ()
    place, frames = place_of(row), list(read_frames(state))
    reviews = [
        shapes.read_interrupt(
            place, interrupt, frame.values.get(preview.STATE_KEY), row["metadata"].get(REVISION)
        )
        for frame in frames
        for interrupt in frame.interrupts
    ]
    if await _stopped_at(client, row, state["created_at"]):
        if not frames[0].next:  # before a join, the development server names no next node
            frames[0] = replace(frames[0], held=("?",))
        reviews[:0] = filter(None, [shapes.read_breakpoint(place, frames)])
    return tuple(ballots.attach(review, row["metadata"], frames) for review in reviews)


async def _stopped_at(client: LangGraphClient, row: Row, checkpointed: str | None) -> bool:
    """Between two steps of a run, the state looks just as it does at a breakpoint."""
    if row["status"] != "interrupted" or not checkpointed:
        return False
    if datetime.fromisoformat(checkpointed) <= place_of(row).since:
        return True
    # Either a run has begun since the row was read, or a worker's clock is ahead.
    return version_of(await row_of(client, row["thread_id"])) == version_of(row)


def error_of(row: Row) -> str:
    match row.get("error"):
        case {"message": str(message)} if message:
            return message
    return "The server gives no reason. Its log has the details."
