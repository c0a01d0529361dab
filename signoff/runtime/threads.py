"""Reading one thread: its conversation and what waits on it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.reviews import (
    Action,
    Call,
    DecisionType,
    Message,
    Review,
    ballots,
    shapes,
    stored_pauses,
    summaries,
    waiting,
)
from signoff.reviews.conversation import is_conversation, last_turn
from signoff.reviews.frames import Frame, read_frames
from signoff.reviews.ledger_notes import Notes, in_doubt
from signoff.reviews.messages import read_messages
from signoff.reviews.shapes.answering import interrupt_of
from signoff.runtime import inspection
from signoff.runtime.connection import tolerating_500
from signoff.runtime.constants import FAILED_RUN, ORIGIN, REHEARSAL, UNFINISHED
from signoff.runtime.thread_rows import (
    UNREADABLE,
    Row,
    error_of,
    is_resume,
    last_decided,
    newest_first,
    pause_location,
    row_of,
    version_of,
)
from signoff.text import as_text
from signoff.translatable import words

CANCELLED = words(
    "The step was cancelled after it had been approved, so whether it had any effect is unknown. "
    "Check that first."
)
_NO_STATE: Any = {"values": {}, "next": [], "tasks": [], "checkpoint": None, "created_at": None}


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
    """A value that differs after any change to the thread."""
    last_decided: waiting.LastDecided | None = field(default=None, repr=False)
    unreadable: str = field(default="", repr=False)
    """Why the server cannot give its state."""

    @property
    def values(self) -> dict[str, Any]:
        """The graph's state."""
        return self.frames[0].values

    @property
    def requesters(self) -> tuple[str, ...]:
        return ballots.requesters(self.metadata)

    @property
    def tenant(self) -> str:
        return ballots.tenant(self.metadata)

    @property
    def forked(self) -> bool:
        return ORIGIN in self.metadata

    @property
    def request(self) -> str:
        """What the agent was last asked."""
        return next((m.text for m in reversed(self.messages) if m.role == "user"), "")

    @property
    def passes(self) -> int:
        """How often its breakpoint has been approved, and has stopped the run again."""
        first = shapes.read_breakpoint(self._place, self.frames)
        return waiting.times_decided(first, self.last_decided) if first else 0

    @property
    def _place(self) -> shapes.PauseLocation:
        return shapes.PauseLocation(self.id, self.graph, datetime.min)  # noqa: DTZ901

    @property
    def said(self) -> tuple[Message, ...]:
        """The thread's messages, and those of the subgraphs in which it waits."""
        inner = (
            m for frame in self.frames[1:] for m in read_messages(frame.values.get("messages"))
        )
        ids = {message.id for message in self.messages}
        return (*self.messages, *{m.id: m for m in inner if m.id not in ids}.values())

    @property
    def open_calls(self) -> list[Call]:
        return [
            call for frame in self.frames for call in last_turn(frame.values.get("messages"))[0]
        ]

    def said_besides(self, ids: Iterable[str]) -> tuple[Message, ...]:
        """Return the messages in `said` whose ids are not among these."""
        old = set(ids)
        return tuple(message for message in self.said if message.id not in old)

    def noted(self, notes: Notes) -> "Thread":
        """Return the thread with the ledger's notes applied to its reviews."""
        reviews, frames = tuple(notes.on(each, self.frames) for each in self.reviews), self.frames
        if any(map(in_doubt, reviews)):
            frames = tuple(replace(frame, may_have_run=True) for frame in frames)
        return replace(self, reviews=reviews, frames=frames)

    def mark_for(self, review: Review) -> list[Any]:
        """Return what `last_decided` is to be once the review has been decided."""
        first = review.kind == "breakpoint" and shapes.read_breakpoint(self._place, self.frames)
        return [first.id, self.passes + 1] if first else [ballots.ballot_of(review).original.id, 1]

    def ends_run(self, review: Review) -> bool:
        """Whether rejecting the review ends the run."""
        return bool(self.review(review.id)) and shapes.ends_run(review, self.frames)

    def refusal(self, review: Review, kind: DecisionType) -> str | None:
        """Say why an edit or a response that the review's gate allows cannot be enforced."""
        actions = review.actions if self.review(review.id) and kind != "reject" else ()
        reasons = [shapes.refusal(review, self.frames, kind, action) for action in actions]
        return reasons[0] if reasons and all(reasons) else None

    def state_at(self, review: Review) -> dict[str, Any]:
        """Return the state that an edit at this review changes: a subgraph's, if it is in one."""
        return shapes.frame_of(review, self.frames).values

    def actions_after(self, review: Review, changes: Mapping[str, Any]) -> tuple[Action, ...]:
        """Return the calls that would be pending after a state edit."""
        return shapes.after_edit(ballots.ballot_of(review).original, self.frames, changes).actions

    def facts(self, review: Review) -> dict[str, Any]:
        """Return the state to show a reviewer: at a breakpoint, or where it has no conversation."""
        state = self.state_at(review) if self.review(review.id) or not review.interrupt_id else {}
        told = review.kind != "breakpoint" and is_conversation(state.get("messages"))
        return {} if told else summaries.besides_conversation(state)

    def explanation(self, review: Review) -> str:
        """Return what the agent said as it proposed the review's calls."""
        state = self.state_at(review) if self.review(review.id) else {}
        turns = (m for m in reversed(read_messages(state.get("messages"))) if m.role == "agent")
        turn, tools = next(turns, None), {action.name for action in review.actions}
        return turn.text if turn and tools.intersection(call.name for call in turn.calls) else ""

    def subagent(self, review: Review) -> tuple[str, str]:
        """Return the name and the task of the subagent that asks, if one does."""
        if review.agent or not (review.actions and review.interrupt_id and self.review(review.id)):
            return review.agent, review.agent_task
        interrupt = interrupt_of(review, self.frames)
        said = read_messages(self.state_at(review).get("messages"))
        calls = next((m.calls for m in reversed(said) if m.role == "agent"), ())
        place = 0 if len(calls) == 1 else interrupt.get("sent_as")
        for call in calls[place:][:1] if place is not None and not interrupt.get("own") else ():
            if call.name != review.actions[0].name:
                name, task = call.args.get("subagent_type", call.name), call.args.get("description")
                return str(name), as_text(task or call.args)
        return "", ""

    def review(self, review_id: str) -> Review | None:
        return next((review for review in self.reviews if review.id == review_id), None)

    def successor(self, review: Review, after: Sequence[Review]) -> Review | None:
        """Find what the review has become in `after`.

        A state edit renames every review of the step, and leaves them in their order.
        """
        return next(iter(after[[each.id for each in self.reviews].index(review.id) :]), None)

    def ran_since(self, earlier: Message) -> list[Message]:
        """Return the results of the calls that have run since that message."""
        later = self.messages[self.messages.index(earlier) + 1 :]
        return [each for each in later if each.call and each.status == "ok"]

    def rejections(self, action: Action) -> list[Message]:
        """Return the earlier calls to the same tool that a reviewer rejected."""
        rejected = (m for m in self.messages if m.status == "rejected")
        return [m for m in rejected if m.call and m.call.name == action.name]


async def read_thread(
    client: LangGraphClient,
    thread_id: str,
    seen: Thread | None = None,
    runs: Sequence[Row] = (),
) -> Thread:
    """Read a thread's state and reviews from the server.

    `seen` is an earlier reading, which serves again if the thread has not changed since. `runs` are
    the thread's, where they have just been listed.
    """
    # The row first, so that the state is never older than the version that it is given.
    row = await row_of(client, thread_id)
    if seen and (seen.id, seen.version) == (thread_id, version_of(row)) and not seen.unreadable:
        return seen
    state = _NO_STATE
    with tolerating_500():
        state = await client.threads.get_state(thread_id, subgraphs=True)
    frames, place, metadata = (
        await frames_in(client, row, state),
        pause_location(row),
        row["metadata"] or {},
    )
    select: Any = ["run_id", "thread_id", "status"]
    latest: list[Any] = []
    if row["status"] != "idle":
        current = row["status"] == "interrupted" and not active_run(runs)
        latest = newest_first(
            (current and runs) or await client.runs.list(thread_id, select=select)
        )
    error = error_of(row) if row["status"] == "error" else None
    if frames[0].next and await _was_cancelled(client, row, latest):
        error = CANCELLED
    repaired = latest and metadata.get(FAILED_RUN) == latest[0]["run_id"]
    # The interrupts of a failed thread cannot be answered: it keeps the answer on which it failed.
    reviews: tuple[Review, ...] = ()
    if state is _NO_STATE:
        stopped = row["status"] in ("interrupted", "error")
        reviews = (shapes.unreadable(place, UNREADABLE),) * stopped
        error = error or UNREADABLE
    elif not error or (repaired and any(frame.on_server for frame in frames)):
        reviews = await reviews_in(client, row, frames)
    else:
        frames = [replace(frame.on_server or frame, begun=True) for frame in frames]
        if repaired:
            failure = shapes.read_failure(place, frames, latest[0]["run_id"], error)
            reviews = (ballots.attach_requesters(failure, metadata),)
    return Thread(
        id=thread_id,
        status=row["status"],
        graph=place.graph,
        assistant=str(metadata.get("assistant_id", place.graph)),
        messages=read_messages(frames[0].values.get("messages")),
        reviews=reviews,
        run=active_run(latest),
        error=error,
        frames=tuple(frames),
        metadata=metadata,
        version=version_of(row),
        last_decided=last_decided(row),
        unreadable=UNREADABLE if state is _NO_STATE else "",
    )


async def _was_cancelled(client: LangGraphClient, row: Row, latest: Sequence[Row]) -> bool:
    """Whether the latest run is a cancelled resume.

    The server says only that the thread is interrupted.
    """
    if row["status"] != "interrupted" or not latest or latest[0]["status"] != "interrupted":
        return False
    run: Any = await client.runs.get(row["thread_id"], latest[0]["run_id"])
    return is_resume(run)


def active_run(runs: Iterable[Mapping[str, Any]]) -> Run | None:
    """Return the run that is pending or running, if any."""
    unfinished = (run for run in runs if run["status"] in UNFINISHED)
    return next((Run(run["thread_id"], run["run_id"]) for run in unfinished), None)


async def frames_in(client: LangGraphClient, row: Row, state: Mapping[str, Any]) -> list[Frame]:
    frames = await inspection.with_altered(
        client, row["thread_id"], state, list(read_frames(state))
    )
    return list(stored_pauses.apply_to_frames(frames, row["metadata"] or {}))


async def reviews_in(
    client: LangGraphClient, row: Row, frames: Sequence[Frame]
) -> tuple[Review, ...]:
    if row["metadata"].get(REHEARSAL):
        return ()
    place = pause_location(row)
    reviews = waiting.at_interrupts(place, frames, row["metadata"])
    if await _stopped_at(client, row, frames[0].created_at):
        if not frames[0].next:  # before a join, the development server names no next node
            frames = [replace(frames[0], held=("?",)), *frames[1:]]
        reviews[:0] = waiting.at_breakpoint(place, frames, last_decided(row))
    reviews = [summaries.with_state(each, shapes.frame_of(each, frames).values) for each in reviews]
    reviews = [summaries.with_request(each, frames[0].values.get("messages")) for each in reviews]
    return tuple(ballots.attach_requesters(review, row["metadata"]) for review in reviews)


async def _stopped_at(client: LangGraphClient, row: Row, checkpointed: str | None) -> bool:
    """Whether the thread has really stopped at this checkpoint.

    Between two steps of a run, the state looks just as it does at a breakpoint.
    """
    if row["status"] != "interrupted" or not checkpointed:
        return False
    if datetime.fromisoformat(checkpointed) <= pause_location(row).since:
        return True
    # Either a run has begun since the row was read, or a worker's clock is ahead.
    return version_of(await row_of(client, row["thread_id"])) == version_of(row)
