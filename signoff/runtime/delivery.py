"""Finding the pause that was seen, and preparing and sending the run that answers it."""

import asyncio
import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import APIStatusError

from signoff.errors import Invalid, RunFailed, SignoffError, Stale
from signoff.reviews import Edit, Reject, Review, ballots, limits, shapes
from signoff.reviews.choices import Choice
from signoff.reviews.json_values import Json
from signoff.reviews.ledger_notes import Notes
from signoff.reviews.plan import Plan
from signoff.runtime import breakpoints, decision_records, end_run, runs, saved_edits
from signoff.runtime.connection import reading_back
from signoff.runtime.interrupts import Answer, Resuming
from signoff.runtime.state_editing import Editor
from signoff.runtime.threads import Run, Thread, read_thread
from signoff.translatable import joined, words

BUSY_SECONDS = 60


@dataclass(frozen=True)
class FoundReview:
    """A review as the server has it now."""

    review: Review
    thread: Thread
    rows: list[runs.RunRow]


async def read(
    client: LangGraphClient, thread_id: str, notes: Notes, seen: Thread | None = None
) -> tuple[Thread, list[runs.RunRow]]:
    """Read a thread, with the ledger's notes applied, and its runs."""
    # Runs first: whatever happens after this line then shows as a run that is not among them.
    rows = await runs.list_runs(client, thread_id)
    return (await read_thread(client, thread_id, seen, rows)).noted(notes), rows


async def find(
    client: LangGraphClient, review_id: str, thread: Thread, rows: list[runs.RunRow]
) -> FoundReview:
    """Find a review on its thread. Raises `Stale` if it no longer waits."""
    review = thread.review(review_id)
    if thread.unreadable and not review:
        raise SignoffError(
            joined(
                [
                    thread.unreadable,
                    *(words("To end it: signoff reject {id}", id=r.id) for r in thread.reviews),
                ]
            )
        )
    # A pause stays in the state until the run that answers it has got somewhere.
    if review is None or decision_records.decision_on(review_id, thread, rows):
        raise await decision_records.why_stale(client, review_id, thread)
    return FoundReview(review, thread, rows)


def plan_for(review: Review, thread: Thread, choice: Choice) -> Plan:
    """Plan how to carry out a choice's decisions alone.

    `choice` is as `ballots.resolve` gives it.
    """
    plan = shapes.answer(ballots.ballot_of(review).original, thread.frames, choice.decisions)
    limits.check([plan.answer, plan.state], words("The decision"))
    if plan.then != "end":
        breakpoint_first(review, thread)
    return plan


def breakpoint_first(review: Review, thread: Thread) -> None:
    """Raise `Invalid` if a breakpoint on the thread must be decided before this review."""
    for first in thread.reviews[:1]:
        if first.kind == "breakpoint" and review.kind != "breakpoint":
            raise Invalid(
                words(
                    "Any answer would also pass a breakpoint. Decide that first: signoff show {id}",
                    id=first.id,
                )
            )


def check(found: FoundReview, choice: Choice, *, named: bool = True) -> Choice:
    """Validate a choice, and return it as it applies to what the agent raised. Raises `Invalid`."""
    choice = ballots.resolve(found.review, choice, named=named)
    check_resolved(found, choice)
    return choice


def check_resolved(found: FoundReview, choice: Choice) -> None:
    _plan(found, choice)
    if choice.state:
        _plan(found, _state_edit_only(choice))


def _state_edit_only(choice: Choice) -> Choice:
    return Choice((Edit.state(choice.state),))


def _plan(found: FoundReview, choice: Choice) -> Plan:
    plan = plan_for(found.review, found.thread, choice)
    if plan.then == "wait":
        frame = shapes.frame_of(found.review, found.thread.frames)
        saved_edits.check_in_mid_step(found.thread, found.rows, frame, plan.state)
    return plan


async def rehearse(client: LangGraphClient, found: FoundReview, choice: Choice) -> None:
    """Try a choice's edits, changing nothing. Raises `Invalid` if the graph would refuse them."""
    plan, thread = _plan(found, _state_edit_only(choice) if choice.state else choice), found.thread
    frame = shapes.frame_of(found.review, thread.frames)
    with reword_as_unsaved():
        if plan.then == "wait":
            await saved_edits.rehearse(client, thread, frame, plan.state)
        elif plan.state and not plan.as_node:
            await breakpoints.check_editable(
                client, thread, runs.resume_settings(found.rows, thread), frame
            )
            await Editor(client, thread, frame).writes_for(plan.state)


async def prepare(
    client: LangGraphClient,
    found: FoundReview,
    choice: Choice,
    by: Sequence[str],
    *,
    stay: bool = False,
    also: Sequence[tuple[Review, Choice]] = (),
    eager: bool = False,
) -> Json | None:
    """Make a checked choice's changes to the state. Returns the run to ask for then, if any.

    `also` are choices on the thread's other interrupts, which go with it. An `eager` caller follows
    the thread by its run, and gets one wherever that would pass nothing.
    """
    shown = found.review
    if choice.state:
        found = await _save_and_find_again(client, found, _state_edit_only(choice), by)
    review, thread, rows = found.review, found.thread, found.rows
    answers = [
        Answer(each, chosen.decisions, _plan(replace(found, review=each), chosen))
        for each, chosen in [(review, choice), *also]
    ]
    frame, plan, request = shapes.frame_of(review, thread.frames), answers[0].plan, None
    with reword_as_unsaved():
        if last := next((each for each in answers if each.plan.then == "end"), None):
            rejections = [each for each in last.decisions if isinstance(each, Reject)]
            await end_run.end_run(client, thread, runs.resume_settings(rows, thread), rejections)
        elif review.kind == "breakpoint":
            plan = replace(plan, then="wait") if stay else plan
            request = await breakpoints.carry_out(client, thread, rows, frame, plan)
        elif plan.then == "wait":
            await saved_edits.save(client, thread, frame, plan.state)
        else:
            request = await Resuming(client, thread, rows).prepare(answers, eager=eager)
    if request is None and eager and await _has_ended(client, thread):
        request = runs.resume_settings(rows, thread)  # which finds nothing to run
    record = decision_records.new(replace(shown, id=review.id), thread, choice.decisions, by)
    if request is None:
        await decision_records.note(client, thread, record)
        return None
    return runs.mark_as_decision(request, thread, review, {decision_records.IN_RUN: record})


async def send(
    client: LangGraphClient, found: FoundReview, request: Json, *, contested: bool
) -> Run:
    """Start a prepared run. Where no gate holds others back, `Stale` says that one was first."""
    thread_id = found.thread.id
    try:
        run = await runs.create(client, thread_id, **request)
    except APIStatusError as error:
        original = ballots.ballot_of(found.review).original.id
        if error.status_code == 409 or (await read_thread(client, thread_id)).review(original):
            raise
        await decision_records.note(
            client, found.thread, request["metadata"][decision_records.IN_RUN]
        )
        raise RunFailed(
            words(
                "The decision was written into the state, and then the server started no run: "
                "{error} Nothing ran. What is left waits as a new review: signoff list",
                error=error,
            )
        ) from None
    with reading_back():
        is_overtaken = contested and await _overtaken(client, found, run)
    if is_overtaken:
        raise await decision_records.why_stale(
            client, found.review.id, await read_thread(client, thread_id)
        )
    return run


async def _overtaken(client: LangGraphClient, found: FoundReview, run: Run) -> bool:
    """Whether a client that takes no claim ended the pause between our look and our run.

    The server then ignores our answer and still reports success.
    """
    if len(await runs.list_runs(client, run.thread_id, "run_id")) == len(found.rows) + 1:
        return False
    for row in (await runs.list_runs(client, run.thread_id))[len(found.rows) :]:
        if row["run_id"] == run.id:
            break
        if runs.is_held(row):  # our own, which raised the pause again
            continue
        answered = runs.answers(row)
        if (
            answered is None
            or found.review.interrupt_id in answered
            or not found.review.interrupt_id
        ):
            return True
    return False


async def _has_ended(client: LangGraphClient, thread: Thread) -> bool:
    after = await read_thread(client, thread.id)
    return after.status == "idle" and not after.frames[0].next


async def _save_and_find_again(
    client: LangGraphClient, found: FoundReview, edit: Choice, by: Sequence[str]
) -> FoundReview:
    await prepare(client, found, edit, by, stay=True)
    thread = await read_thread(client, found.thread.id)
    same = found.thread.successor(found.review, thread.reviews)
    if same and same.asks == ballots.ballot_of(found.review).original.asks:
        return FoundReview(same, thread, found.rows)
    raise Stale(
        words("The edit was saved, and it changed what is asked. The decision was not sent."),
        cause="saved",
        waiting=[each.id for each in thread.reviews],
    )


@contextlib.contextmanager
def reword_as_unsaved() -> Iterator[None]:
    """Reword an `Invalid` from the block to say that nothing was saved."""
    try:
        yield
    except Invalid as error:
        raise Invalid(
            words("Nothing was saved: {why}. The review is still open.", why=str(error))
        ) from None


async def wait_for(client: LangGraphClient, run: Run) -> None:
    """Wait for the run that is going, perhaps for another review. A thread takes one at a time."""
    try:
        async with asyncio.timeout(BUSY_SECONDS):
            await runs.finish(client, run)
    except TimeoutError:
        raise SignoffError(
            words(
                "The agent has been busy on this thread for {seconds} s, so the decision "
                "was not sent. Try again when it has finished.",
                seconds=BUSY_SECONDS,
            )
        ) from None
