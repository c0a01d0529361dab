"""The desk's checks, for a run that any client asks for."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.desk import runs
from signoff.desk.delivery import breakpoint_first
from signoff.desk.threads import Thread, active, read_thread
from signoff.errors import Invalid, Stale
from signoff.guard import turns
from signoff.reviews import Review, shapes


async def admit(client: LangGraphClient, request: dict[str, Any]) -> None:
    """Raises for a resume that is stale or malformed. It completes one that is not."""
    if not request["thread_id"]:
        return
    thread_id, asked = str(request["thread_id"]), request["kwargs"]
    # The server ignores the input of a run that has a command.
    is_task = asked.get("input") is not None and not asked.get("command")
    async with turns.take(client, thread_id, str(request["run_id"])) as moved:
        if is_task or not await _exists(client, thread_id):
            return
        rows = await runs.all_of(client, thread_id)
        if moved or active(rows):
            raise Stale(
                "The agent is at work on this thread, so this would meet a pause that nobody "
                "has seen. Read the thread again when the run has ended."
            )
        thread = await read_thread(client, thread_id)
        if asked.get("command") and not _goes_back(asked, thread):
            asked["command"]["resume"] = _answers(request, thread)
        # Key by key: the server takes any `configurable` that comes with a run as its context.
        original = runs.origin(rows, thread).get("context") or {}
        asked["context"] = original | (asked.get("context") or {})


async def _exists(client: LangGraphClient, thread_id: str) -> bool:
    return bool(await client.threads.search(ids=[thread_id], select=["thread_id"]))


def _goes_back(asked: Mapping[str, Any], thread: Thread) -> bool:
    """A run from an earlier checkpoint is a developer's fork, and answers nothing that waits."""
    named = asked["config"]["configurable"].get("checkpoint_id")
    latest = [frame.checkpoint.get("checkpoint_id") for frame in thread.frames]
    return bool(named) and str(named) not in latest


def _answers(request: Mapping[str, Any], thread: Thread) -> dict[str, Any] | None:
    """The request's answers, checked, and each under the id of its interrupt."""
    command = request["kwargs"]["command"]
    if (resume := command.get("resume")) is None:
        if not (command.get("update") or command.get("goto")):
            raise Invalid('The command is empty. To answer null, send {"resume": {ID: null}}.')
        return None
    # Not the thread's reviews: after an answer that the graph refused, another may still work.
    place = shapes.Place(thread.id, thread.graph, datetime.now(UTC))
    raised = (interrupt for frame in thread.frames for interrupt in frame.interrupts)
    waiting = {each["id"]: shapes.read_interrupt(place, each, None, None) for each in raised}
    if not runs.answers(request):
        if len(waiting) > 1:
            raise Invalid(
                f"{len(waiting)} interrupts wait on this thread. Say which this answers: "
                f'{{"resume": {{ID: answer}}}}, where ID is one of {", ".join(waiting)}.'
            )
        resume = {next(iter(waiting), ""): resume}
    for interrupt_id, answer in resume.items():
        if interrupt_id not in waiting:
            raise Stale(f"This answers a pause that does not wait. {_now(thread)}")
        if not thread.error:
            breakpoint_first(waiting[interrupt_id], thread)
        shapes.check_answer(waiting[interrupt_id], answer)
    return dict(resume)


def _now(thread: Thread) -> str:
    match thread.reviews:
        case [Review(kind="breakpoint") as stop, *_]:
            return f"The thread is at a breakpoint, which it would pass: signoff show {stop.id}"
        case [review, *_]:
            return f"The agent now waits on {review.title}: signoff show {review.id}"
    if thread.error:
        return f"The thread needs attention: signoff repair {thread.id}"
    return "Nothing waits on the thread."
