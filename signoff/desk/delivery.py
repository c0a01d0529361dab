"""Finding the pause that was seen, and making ready the run that answers it.

A desk does this itself on a server with no guard, and the guard does it for every client.
"""

import asyncio
import contextlib
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from langgraph_sdk.client import LangGraphClient

from signoff.desk import records, runs
from signoff.desk.editing import Editor
from signoff.desk.threads import REVISION, Run, Thread, read_thread
from signoff.errors import Invalid, RunFailed, SignoffError, Stale
from signoff.reviews import Edit, Review, ballots, limits, shapes
from signoff.reviews.choices import Choice
from signoff.reviews.plan import Plan
from signoff.reviews.review import Json, parse_id

_BUSY_SECONDS = 60


@dataclass(frozen=True)
class Found:
    """A review as the server has it now."""

    review: Review
    thread: Thread
    rows: list[runs.RunRow]


@dataclass(frozen=True)
class Delivered:
    found: Found
    run: Run | None
    needs: str = ""
    """What is still needed, where the decision was only counted."""


async def find(client: LangGraphClient, typed_id: str, seen: Thread | None = None) -> Found:
    """Raises `Stale` if the review no longer waits."""
    review_id, thread_id = parse_id(typed_id)
    # Runs first: whatever happens after this line then shows as a run that is not in `rows`.
    rows = await runs.all_of(client, thread_id)
    # An answer names its interrupt. Nothing ties a run to a breakpoint, so that is read afresh.
    keyed = seen and (shown := seen.review(review_id)) and shown.interrupt_id
    thread = await read_thread(client, thread_id, seen if keyed else None)
    review = thread.review(review_id)
    # A pause stays in the state until the run that answers it has got somewhere.
    if review is None or records.decision_on(review_id, thread, rows):
        raise await records.why_stale(client, review_id, thread)
    return Found(review, thread, rows)


def plan_for(review: Review, thread: Thread, choice: Choice) -> Plan:
    """For the decisions alone. `choice` is as `ballots.resolve` gives it."""
    plan = shapes.answer(ballots.of(review).original, thread.frames, choice.decisions)
    limits.check([plan.answer, plan.state], "The decision")
    if plan.then != "end":
        breakpoint_first(review, thread)
    return plan


def breakpoint_first(review: Review, thread: Thread) -> None:
    for first in thread.reviews[:1]:
        if first.kind == "breakpoint" and review.kind != "breakpoint":
            raise Invalid(
                "Any answer would also pass a breakpoint. "
                f"Decide that first: signoff show {first.id}"
            )


def check(found: Found, choice: Choice, *, named: bool = True) -> Choice:
    """The choice as it applies to what the agent raised, or `Invalid`."""
    choice = ballots.resolve(found.review, choice, named=named)
    _plan(found, choice)
    if choice.state:
        _plan(found, _saving(choice))
    return choice


def _saving(choice: Choice) -> Choice:
    return Choice((Edit.state(choice.state),))


def _plan(found: Found, choice: Choice) -> Plan:
    plan = plan_for(found.review, found.thread, choice)
    return _in_mid_step(found, plan) if plan.state and plan.then != "end" else plan


def _in_mid_step(found: Found, plan: Plan) -> Plan:
    """A new checkpoint begins its step again. Where part has run, an edit must not make one."""
    frames, rows = found.thread.frames, found.rows
    frame = shapes.frame_of(found.review, frames)
    has_deeper = any(other.path[: len(frame.path)] == frame.path != other.path for other in frames)
    answered = runs.commands_since(rows, frame) or runs.unkeyed_since(rows, frames[0])
    if not (frame.half_done or has_deeper or (answered and plan.then == "wait")):
        return plan
    # A key takes one value in a step. Messages are the exception: they are merged by id.
    taken = (frame.finished_keys | runs.amended_keys(rows, frame)) - {"messages"}
    if frame.path or plan.then != "wait" or taken & plan.state.keys():
        what = ", ".join(taken & plan.state.keys()) or "The state"
        raise Invalid(
            f"{what} cannot be edited in the middle of this step, part of which has run. "
            "Decide the review, and edit at the next pause."
        )
    return replace(plan, then="amend")


async def rehearse(client: LangGraphClient, found: Found, choice: Choice) -> None:
    """Raises `Invalid` if the graph would refuse the choice's state edit. Nothing is changed."""
    plan = _plan(found, _saving(choice) if choice.state else choice)
    editor = Editor(client, found.thread, shapes.frame_of(found.review, found.thread.frames))
    with unsaved():
        await (editor.amendment if plan.then == "amend" else editor.write_for)(plan.state)


async def prepare(
    client: LangGraphClient, found: Found, choice: Choice, by: Sequence[str], *, stay: bool
) -> tuple[Found, Json | None]:
    """Make a checked choice's changes to the state. Returns the run to ask for then, if any."""
    if choice.state:
        found = await _same_after_saving(client, found, _saving(choice), by)
    review, thread, plan = found.review, found.thread, _plan(found, choice)
    plan = replace(plan, then="wait") if stay and plan.then == "continue" else plan
    record = records.new(review, thread, choice.decisions, by)
    root, in_run = thread.frames[0], {records.IN_RUN: record}
    if plan.then == "amend":
        with unsaved():
            update = await Editor(client, thread, root).amendment(plan.state)
        await client.threads.update(thread.id, metadata={REVISION: uuid.uuid4().hex})
        return found, runs.raising_again(thread, found.rows, root.next, in_run, update)
    with unsaved():
        goes_on = await _edit(client, found, plan)
    if plan.then == "wait" and review.kind != "breakpoint":  # the edit dropped the interrupt
        return found, runs.raising_again(thread, found.rows, root.next, in_run)
    if not goes_on:
        await client.threads.update(thread.id, metadata={records.IN_THREAD: record})
        return found, None
    request = runs.origin(found.rows, thread) | {"metadata": in_run}
    if plan.then == "resume":
        # Keyed by interrupt id: a bare resume sent twice would approve the next call too.
        request["command"] = {"resume": {review.interrupt_id: plan.answer}}
    return found, request


async def _same_after_saving(
    client: LangGraphClient, found: Found, saving: Choice, by: Sequence[str]
) -> Found:
    thread_id = found.thread.id
    _, request = await prepare(client, found, saving, by, stay=True)
    if request:
        await runs.finish(client, await runs.create(client, thread_id, **request))
    rows, thread = await runs.all_of(client, thread_id), await read_thread(client, thread_id)
    if thread.error:
        raise RunFailed(f"The edit was saved, and then the run failed: {thread.error}")
    same = found.thread.successor(found.review, thread.reviews)
    if same and same.asks == ballots.of(found.review).original.asks:
        return Found(same, thread, rows)
    raise Stale(
        "The edit was saved, and it changed what is asked. The decision was not sent.",
        waiting=[each.id for each in thread.reviews],
    )


async def _edit(client: LangGraphClient, found: Found, plan: Plan) -> bool:
    """Make the plan's changes to the state. Returns whether the run goes on."""
    review, thread = found.review, found.thread
    if plan.then == "end":
        await Editor(client, thread, thread.frames[0]).end(plan.state)
        return False
    editor = Editor(client, thread, shapes.frame_of(review, thread.frames))
    if plan.as_node:
        return await editor.stand_in(plan.state, plan.as_node, runs.origin(found.rows, thread))
    if plan.state:
        await editor.save(plan.state)
    return plan.then != "wait"


@contextlib.contextmanager
def unsaved() -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Invalid(f"Nothing was saved: {error}. The review is still open.") from None


async def wait_for(client: LangGraphClient, run: Run) -> None:
    """A thread takes one run at a time, and one for another of its reviews may be going."""
    try:
        async with asyncio.timeout(_BUSY_SECONDS):
            await runs.finish(client, run)
    except TimeoutError:
        raise SignoffError(
            f"The agent has been busy on this thread for {_BUSY_SECONDS} s, so the decision "
            "was not sent. Try again when it has finished."
        ) from None
