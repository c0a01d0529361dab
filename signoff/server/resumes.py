"""Turns a plain LangGraph resume, from Studio or any SDK, into a decision under the rules."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from signoff.errors import Invalid, NotFound, Refused, SignoffError, Stale
from signoff.protocol import Result
from signoff.reviews import Approve, Edit, Review, ballots, shapes, warnings
from signoff.reviews.choices import Choice
from signoff.reviews.decisions import identical
from signoff.reviews.events import Event
from signoff.reviews.json_values import Json
from signoff.rules import Intent, Rights
from signoff.rules.verdicts import NO_SAVING
from signoff.runtime import decision_records, runs
from signoff.runtime.delivery import breakpoint_first, reword_as_unsaved
from signoff.runtime.state_editing import Editor
from signoff.runtime.thread_rows import DECIDED
from signoff.runtime.threads import Run, Thread, active_run
from signoff.server import metadata, tasks
from signoff.server.exchange import Exchange
from signoff.server.run_request import RunRequest, Start
from signoff.server.upstream import Identity
from signoff.service import decisions, requests, visibility
from signoff.service.attempts import Attempt
from signoff.text import as_text, one_line


async def handle_resume(
    exchange: Exchange, attempt: Attempt, request: RunRequest, start: Start
) -> Result | None:
    """Check a resume and decide by it. Returns None if it went on as a task, or as it was sent."""
    caller = attempt.caller
    try:
        thread, rows = await decisions.read(attempt, checked=True)
    except NotFound:
        if not caller.bypasses_rules:
            raise
        await _on_a_new_thread(attempt, request, start)
        return None
    goes_back = request.goes_back(thread) and not tasks.may_replay(exchange)
    if goes_back and not request.command:
        await tasks.handle_task(exchange, attempt, request, start)
        return None
    attempt.check_visible(thread.metadata)
    origin, requester = runs.resume_settings(rows, thread), Identity.of_requester(rows)
    unsafe = list(request.unsafe_in_a_resume(thread, origin))
    keyed, intents, flaw = bool(runs.answers({"kwargs": request.body})), [], None
    try:
        intents = _read_intents(request, thread)
    except SignoffError as error:
        flaw = error
    attempt.tried = [_event(attempt, i, thread) for i in intents] or [
        _unmatched_event(attempt, request, thread)
    ]
    if goes_back:
        raise Stale(f"This answers a pause that has passed. {_describe_thread(thread)}")
    if unsafe and not caller.bypasses_rules:
        raise Refused(
            f"On a team server, a resume with {', '.join(unsafe)} needs the role debugger."
        )
    if attempt.late or active_run(rows):
        raise Stale(
            "The agent is at work on this thread, so this would meet a pause that nobody "
            "has seen. Read the thread again when the run has ended."
        )
    if flaw:
        raise flaw
    for intent in intents:
        _check_unchanged(intent.review)
        if not (keyed or (caller.bypasses_rules and caller.policy.team)):
            await _check_shown(attempt, request, intent.review, thread, rows)
    if caller.bypasses_rules and (
        unsafe or request.command.get("update") or _can_pass_through(intents, thread)
    ):
        entries, body = _prepare_passthrough(attempt, request, intents, thread, origin, unsafe)
        identity = requester if runs.task_of(rows) else None
        await decisions.let_through(
            attempt, thread, intents, entries, body, lambda b: start(b, identity)
        )
        return None

    async def send(prepared: Json) -> Run:
        return await start(request.watching(prepared), requester)

    intents = await _checked_intents(attempt, request, intents, thread, rows)
    return await decisions.decide(attempt, thread, rows, intents, send=send)


async def _check_shown(
    attempt: Attempt, request: RunRequest, review: Review, thread: Thread, rows: list[runs.RunRow]
) -> None:
    """Raise `Stale` unless the caller has been sent the pause that waits.

    An answer that names no pause may have been meant for an earlier one.
    """
    present = {ballots.ballot_of(each).original.id for each in thread.reviews}
    if not (any(map(runs.is_resume, rows)) or attempt.notes.since.keys() - present):
        return
    marks = {review.id, thread.version, *(row["run_id"] for row in rows[-1:])}
    if review.interrupt_id:
        raised = (each for frame in thread.frames for each in (frame.on_server or frame).interrupts)
        marks |= {review.interrupt_id, *(each["id"] for each in raised)}
    else:
        marks.add(at := shapes.frame_of(review, thread.frames).checkpoint["checkpoint_id"])
        if at == request.checkpoint_id:
            return
    if not await visibility.was_shown(attempt.service, attempt.caller, thread.id, marks):
        raise Stale(
            "This answer names no pause, and you have not been sent the one that waits now. Read "
            f"the thread's state, and answer again if you mean that one. {_describe_thread(thread)}"
        )


def _check_unchanged(review: Review) -> None:
    if warnings.CALL_CHANGED in review.warnings:
        raise Stale(
            "A saved edit has changed this call, and the server still shows the old one. Decide it "
            f"in Signoff: signoff show {review.id}"
        )


def _can_pass_through(intents: list[Intent], thread: Thread) -> bool:
    """Whether the server would do with these answers just what they say, whatever a gate does."""
    if not all(thread.review(intent.review.id) for intent in intents):
        return True  # a second answer, after one that the graph refused
    frames = thread.frames
    plans = [shapes.answer(i.review, frames, i.choice.decisions) for i in intents]
    kept = any(shapes.frame_of(intent.review, frames).on_server for intent in intents)
    rests = any(shapes.rests_on_middleware(i.review, frames, i.choice) for i in intents)
    return not (kept or rests) and all(plan.then in ("resume", "continue") for plan in plans)


async def _on_a_new_thread(attempt: Attempt, request: RunRequest, start: Start) -> None:
    metadata.set_requesters(attempt.caller, request.metadata, {})
    await requests.name_requesters(attempt, request.metadata, new=True)
    entries = [attempt.event("debugging", "a command on a new thread")] * bool(request.command)
    await decisions.let_through(
        attempt, None, [], entries, request.body, lambda body: start(body, None)
    )


def _read_intents(request: RunRequest, thread: Thread) -> list[Intent]:
    """Read the decisions that a resume amounts to, checking its answers and keying them by id."""
    command = request.command
    if request.goes_back(thread):
        return []
    if (resume := command.get("resume")) is None:
        if command and not (command.get("update") or command.get("goto")):
            raise Invalid('The command is empty. To answer null, send {"resume": {ID: null}}.')
        stops = [review for review in thread.reviews if review.kind == "breakpoint"]
        return [Intent(stop, Choice((Approve(),)), named=False) for stop in stops]
    # Not only the thread's reviews: after an answer that the graph refused, another may still work.
    place = shapes.PauseLocation(thread.id, thread.graph, datetime.now(UTC))
    raised = (interrupt for frame in thread.frames for interrupt in frame.interrupts)
    waiting = {each["id"]: shapes.read_interrupt(place, each, None, {}) for each in raised}
    waiting |= {review.interrupt_id: review for review in thread.reviews if review.interrupt_id}
    if not runs.answers({"kwargs": request.body}):
        if len(waiting) > 1:
            raise Invalid(
                f"{len(waiting)} interrupts wait on this thread. Say which this answers: "
                f'{{"resume": {{ID: answer}}}}, where ID is one of {", ".join(waiting)}.'
            )
        resume = command["resume"] = {next(iter(waiting), ""): resume}
    intents = []
    for interrupt_id, answer in resume.items():
        if not (review := waiting.get(interrupt_id)):
            raise Stale(f"This answers a pause that does not wait. {_describe_thread(thread)}")
        if not thread.error:
            breakpoint_first(review, thread)
        choice = shapes.check_answer(ballots.ballot_of(review).original, answer)
        intents.append(Intent(review, choice, named=False))
    return intents


def _event(attempt: Attempt, intent: Intent, thread: Thread) -> Event:
    choice = ballots.resolve(intent.review, intent.choice, named=False)
    event = attempt.event("decision").about(intent.review, choice, thread.frames, seen=False)
    return replace(event, rules=attempt.caller.policy.standing(intent.review).rules)


def _unmatched_event(attempt: Attempt, request: RunRequest, thread: Thread) -> Event:
    sent = one_line(as_text(request.command), 1000) if request.command else ""
    return replace(attempt.event("decision"), sent=sent).on(thread.graph, thread.requesters)


def _prepare_passthrough(
    attempt: Attempt,
    request: RunRequest,
    intents: list[Intent],
    thread: Thread,
    origin: Mapping[str, Any],
    unsafe: list[str],
) -> tuple[list[Event], Json]:
    """Build the trail's entries and the body for a run that goes as it was asked for.

    That is allowed in open mode, and for a debugger.
    """
    caller, events = attempt.caller, attempt.tried
    team = caller.policy.team
    tools = unsafe + ["command.update"] * bool(update := request.command.get("update"))
    if team or tools or not intents:
        detail = f"a resume with {', '.join(tools)}" if tools else "a resume"
        edits = update if isinstance(update, dict) else {}
        state = {key: {"before": thread.values.get(key), "after": edits[key]} for key in edits}
        kind: Any = "debugging" if team or not intents else "decision"
        events = [replace(event, kind=kind, detail=detail, state=state) for event in events]
    for intent in intents[:1]:
        if caller.name:
            record = decision_records.new(
                intent.review, thread, intent.choice.decisions, [caller.name]
            )
            request.metadata[decision_records.IN_RUN] = record
        marks = request.config.get("metadata") or {}
        request.config["metadata"] = marks | {DECIDED: thread.mark_for(intent.review)}
    request.metadata.update(origin.get("metadata", {}) | request.metadata)
    return events, request.with_context(origin.get("context") or {})


async def _checked_intents(
    attempt: Attempt,
    request: RunRequest,
    intents: list[Intent],
    thread: Thread,
    rows: list[runs.RunRow],
) -> list[Intent]:
    """Check that each intent is on a waiting review, and make any `command.update` a state edit."""
    update = request.command.get("update")
    waiting = [review.id for review in decision_records.undecided(thread, rows)]
    if update and not intents and waiting:
        raise Refused(f"{NO_SAVING} Send command.update together with command.resume.")
    if not intents or any(intent.review.id not in waiting for intent in intents):
        raise Stale(f"This continues nothing that waits for a decision. {_describe_thread(thread)}")
    if not update:
        return intents
    intent, review = intents[0], intents[0].review
    if intents[1:] or not isinstance(update, dict) or shapes.frame_of(review, thread.frames).path:
        raise Invalid("command.update must be an object, for one review that is not in a subgraph.")
    if bar := (rights := Rights(attempt.caller.policy, review, datetime.now(UTC))).edit():
        raise Refused(rights.why(bar))
    state = await _as_edit(attempt, update, thread)
    if review.kind == "breakpoint":
        return [replace(intent, choice=Choice((Edit.state(state),)))]
    return [replace(intent, choice=replace(intent.choice, state=state))]


async def _as_edit(attempt: Attempt, update: Json, thread: Thread) -> Json:
    """Convert a `command.update` to a state edit.

    An update passes through reducers, and a state edit gives the values that are to result.
    """
    edit = {key: value for key, value in update.items() if key != "messages"}
    with reword_as_unsaved():
        edit = (
            await Editor(attempt.service.client, thread, thread.frames[0]).outcome_of(edit)
            if edit
            else {}
        )
    if "messages" in update:  # an edit that repeats one as it is would be taken for all of them
        old, given = thread.values.get("messages") or [], update["messages"]
        given = given if isinstance(given, list) else [given]
        edit["messages"] = [new for new in given if not any(identical(new, was) for was in old)]
        if not edit["messages"]:
            del edit["messages"]
    if not edit:
        raise Invalid("The edit changes nothing.")
    return edit


def _describe_thread(thread: Thread) -> str:
    match thread.reviews:
        case [Review(kind="breakpoint") as stop, *_]:
            return f"The thread is at a breakpoint, which it would pass: signoff show {stop.id}"
        case [review, *_]:
            return f"The agent now waits on {review.title}: signoff show {review.id}"
    if thread.error:
        return f"The thread needs attention: signoff repair {thread.id}"
    return "Nothing waits on the thread."
