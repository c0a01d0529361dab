"""`signoff chat`: an agent in the terminal, with its reviews decided in place."""

import re
import time
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from signoff import desk as desks
from signoff.cli import output
from signoff.cli.command import Token, Url, read_context
from signoff.errors import Invalid, Refused, SignoffError, Stale
from signoff.reviews import (
    Action,
    Approve,
    Decision,
    DecisionType,
    Edit,
    Reject,
    Respond,
    Review,
    ballots,
)
from signoff.reviews.arguments import NO, YES, parse_argument
from signoff.reviews.decided import acts_in, as_decided
from signoff.reviews.typed_answers import means_no, typed_answer
from signoff.rules import Rights
from signoff.text import as_text, folded, one_line

_WORDS: dict[DecisionType, tuple[str, ...]] = {
    "approve": (*YES, "approve", "同意", "批准"),
    "edit": ("edit", "e", "修改"),
    "reject": (*NO, "reject", "拒绝"),
    "respond": ("respond", "r", "回复"),
}
_PROMPTS = {"approve": "yes", "edit": "edit", "reject": "no [reason]", "respond": "respond [text]"}


def chat(
    graph: Annotated[str, typer.Argument(metavar="GRAPH")],
    message: Annotated[
        str | None, typer.Argument(metavar="[MESSAGE]", help="Without it, talk until Ctrl-D.")
    ] = None,
    context: Annotated[str | None, typer.Option(metavar="JSON", help="The run's context.")] = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Stream a run, and decide its reviews in the terminal."""
    thread_id = None
    with desks.BlockingDesk(url, token=token) as desk:
        given = read_context(desk, graph, context)
        while task := message or _next_message():
            run = desk.start(graph, task, thread_id=thread_id, context=given)
            thread_id = run.thread_id
            try:
                _run_until_done(desk, run)
            except (EOFError, KeyboardInterrupt):
                output.say()
                left = "".join(f"\n  signoff show {r.id}" for r in desk.thread(thread_id).reviews)
                raise SignoffError(
                    f"Stopped. What waits, or comes to, stays in the queue.{left}"
                ) from None
            if message:
                return


def _next_message() -> str | None:
    try:
        return _ask("You:")
    except (EOFError, KeyboardInterrupt):
        output.say()
        return None


def _run_until_done(desk: desks.BlockingDesk, first: desks.Run) -> None:
    """Stream a run and handle each of its reviews, until nothing waits on the thread."""
    run: desks.Run | None = first
    said: set[str] = set()  # a resume repeats the turn that it paused on
    while True:
        if run:
            _stream(desk, run, said)
        thread, run = desk.thread(first.thread_id), None
        if not thread.reviews:
            return
        review = thread.reviews[0]
        output.say()
        output.details(review, thread, policy := desk.policy(), streamed=True)
        if policy and not Rights(policy, review, datetime.now(UTC)).awaited:
            run = _wait_for_others(desk, review)
            continue
        try:
            outcome = desk.decide(review, *_ask_decisions(review), wait=False)
            if outcome.needs:
                output.outcome(outcome)
            if (run := outcome.run) is None and not desk.thread(thread.id).reviews:
                output.say("The run has ended.")
        except (Invalid, Refused) as error:
            output.say(str(error), "red")
        except Stale as error:
            output.say(str(error), "yellow")
            run = desk.thread(thread.id).run


def _wait_for_others(desk: desks.BlockingDesk, review: Review) -> desks.Run | None:
    """Wait until someone else settles or votes on the review, and return any run that follows."""
    output.say("Waiting for someone else to decide. Ctrl-C leaves it in the queue.", "yellow")
    output.say(f"To withdraw it: signoff reject {review.id}")
    before = desk.thread(review.thread_id)
    while not (thread := desk.thread(before.id)).run and thread.review(review.id) == review:
        time.sleep(1)
    decisions, original = desk.decisions(thread), ballots.ballot_of(review).original.id
    for made in decisions:
        if made.original_id == original:
            output.decision(made)
    if not thread.run:  # it may have begun and ended between two polls
        output.conversation(as_decided(thread.messages[len(before.messages) :], acts_in(decisions)))
    return thread.run


def _stream(desk: desks.BlockingDesk, run: desks.Run, said: set[str]) -> None:
    writing, acts = False, acts_in(desk.decisions(desk.thread(run.thread_id)))
    for event in desk.stream(run):
        if isinstance(event, desks.Token):
            output.say(event.text if writing else f"Agent: {event.text}", end="")
            said.add(event.message_id)
        elif writing:
            output.say()
        writing = isinstance(event, desks.Token)
        if not isinstance(event, desks.Token) and event.id not in said and event.role != "user":
            output.conversation(as_decided([event], acts))
            said.add(event.id)


def _ask_decisions(review: Review) -> list[Decision]:
    if review.kind == "question":
        return [Respond(_ask_answer(review))]
    numbered = enumerate(review.actions, 1)
    asked = [_ask_decision(f"{n}. Run {a.name}?", a.allowed, review, a) for n, a in numbered]
    return asked or [_ask_decision("Continue?", review.allowed, review, None)]


def _ask_answer(review: Review) -> Any:
    text = _ask("Your answer:")
    while means_no(review, text):
        which = folded(_ask(f"Send 1. the value false, or 2. the text {text!r}? 1 / 2:"))
        if which in ("1", "2"):
            return text if which == "2" else False
    return typed_answer(review, text)


def _ask_decision(
    question: str, allowed: tuple[DecisionType, ...], review: Review, action: Action | None
) -> Decision:
    while True:
        answer = _ask(f"{question} {' / '.join(_PROMPTS[k] for k in allowed)}:")
        word, rest, *_ = [*re.split(r"[\s,:，：、。]\s*", answer, maxsplit=1), ""]
        word = folded(word).strip(".!")
        match next((kind for kind in allowed if word in _WORDS[kind]), None):
            case "approve" if not rest:  # "yes, but…" is no approval
                return Approve()
            case "reject":
                return Reject(rest.strip())
            case "respond":
                return Respond(rest.strip() or _ask("Your answer:"))
            case "edit" if action:
                return _ask_edit(action)
            case "edit":
                call = _ask("The id of the call:") if len(review.results) > 1 else None
                return Edit.result(_ask("The new result:"), call)
        output.say("That is none of the choices. Ctrl-C leaves the review in the queue.")


def _ask_edit(action: Action) -> Edit:
    changes = {}
    for name, value in action.args.items():
        if text := _ask(f"  {name} [Enter keeps {one_line(as_text(value), 40)}]:", needed=False):
            changes[name] = parse_argument(action, name, text)
    return Edit(changes)


def _ask(prompt: str, *, needed: bool = True) -> str:
    while True:
        output.say(f"{prompt} ", "bold", end="")
        if (answer := input().lstrip("\ufeff").strip()) or not needed:
            return answer
