"""What the commands print, for a person or as JSON."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from signoff.cli import cards
from signoff.cli.terminal import field
from signoff.cli.terminal import say as say
from signoff.desk import Grant, Outcome, Thread, Trouble
from signoff.errors import SignoffError, Stale
from signoff.reviews import Action, Edit, Message, Reject, Respond, Review, export
from signoff.reviews.decided import Decided
from signoff.reviews.history import Checkpoint
from signoff.reviews.review import Ballot
from signoff.rules import Policy, Rights, grant_rules
from signoff.text import as_text, one_line, span

_RESULTS = {
    "ok": "ran",
    "failed": "failed",
    "rejected": "was rejected",
    "withdrawn": "was withdrawn",
    "expired": "expired",
    "responded": "was answered",
    "replaced": "has a new result",
    "answer": "is the answer",
}


def print_json(value: Any) -> None:
    print(export.to_json(value, indent=2))


def error(problem: SignoffError, *, as_json: bool) -> None:
    if not as_json:
        say(str(problem), "red", stderr=True)
        return
    details = problem.details if isinstance(problem, Stale) else {}
    print_json({"error": problem.code, "message": str(problem), **details})


def print_summary(review: Review) -> None:
    _print_heading(review)
    lines = [f"{action.name} {as_text(action.args)}" for action in review.actions or review.retried]
    for line in lines or [as_text(review.value) if review.kind == "question" else review.title]:
        say(f"  {one_line(line, 110)}")
    if review.error:
        say(f"  (to try again: {one_line(review.error, 90)})", "red")


def queue(reviews: list[Review], troubles: list[Trouble]) -> None:
    for review in reviews:
        print_summary(review)
        if (ballot := review.ballot) and ballot.votes:
            voters = ", ".join({review.profile(vote.by).shown: None for vote in ballot.votes})
            edit = f", and an edit by {review.profile(ballot.proposer).shown}"
            say(f"  (votes from {voters}{edit if ballot.proposal else ''})")
    say(
        f"{len(reviews)} waiting. To read one: signoff show ID"
        if reviews
        else "Nothing is waiting."
    )

    for trouble in troubles:
        say(f"\nNeeds attention ({trouble.graph}): {one_line(trouble.error, 300)}", "red")
        say(f"  signoff repair {trouble.thread_id}")


def _print_heading(review: Review) -> None:
    say(f"{review.id}  {review.graph}  since {_format_time(review.since)}", "bold")


def details(
    review: Review, thread: Thread, policy: Policy | None, *, streamed: bool = False
) -> None:
    """Print a review in full. If the run was `streamed`, what the agent said is not repeated."""
    _print_heading(review)
    if review.requesters:
        field("Requester", ", through ".join(review.profile(n).shown for n in review.requesters))
    if thread.request:
        field("Request", thread.request)
    if (subagent := thread.subagent(review))[0]:
        field(f"The subagent {one_line(subagent[0], 80)} asks. Its task", subagent[1])
    if not streamed and (said := thread.explanation(review)):
        field("The agent says", said)
    if context := (thread.review(review.id) or review).context:
        field("Context", context)
    if review.kind == "question":
        field("Question", review.value)
    if review.schema:
        field("The answer's schema", review.schema)
    if review.error:
        again = "" if review.only_rejection else " Going on tries it again."
        field(f"It failed, perhaps part-way.{again} The error", review.error, "red")
    for warning in review.warnings:
        field("Warning", warning, "yellow")
    if review.kind == "actions" and thread.ends_run(review):
        field("Note", "Rejecting this ends the run.")
    for action in review.retried:
        field(f"It may call {action.name} again, with any edit that was approved", action.args)
    if review.kind == "breakpoint":
        field("Paused before", ", ".join(review.next))
    for key, value in thread.facts(review).items():
        field(f"   {key}", value)
    for result in review.results:
        assert result.call
        came = "" if result.status == "ok" else f"; {_describe_result(result)}"
        field(f"Result of {result.call.name} (call {result.call.id}{came})", result.text)
    for number, action in enumerate(review.actions, 1):
        _print_action(number, action, thread)
    if review.ballot:
        _print_proposal(review.ballot)
    if policy:
        needs(policy, review)
    comments(review)


def _print_proposal(ballot: Ballot) -> None:
    """Print what an approval would agree to, where that is not what the agent proposed."""
    choice, lead = ballot.choice, f"{ballot.original.profile(ballot.proposer).shown} proposes"
    if choice.state:
        field(f"{lead} a state edit", choice.state, "yellow")
    for position, decision in enumerate(choice.decisions):
        actions = ballot.original.actions[position:]
        what = f"{position + 1}. {actions[0].name}" if actions else ballot.original.title
        match decision:
            case Edit(text=str()):
                was = "\n".join(result.text for result in ballot.original.results)
                field(f"{lead} the result above. The tool gave", was, "yellow")
            case Edit(of_state=True):
                field(f"{lead} a state edit", decision.values, "yellow")
            case Edit():
                field(f"{lead} {what} as above. The agent gave", actions[0].args, "yellow")
            case Respond():
                field(f"{lead} to answer {what} with", decision.value, "yellow")
            case Reject():
                who = ballot.original.profile(ballot.rejected[position][0]).shown
                field(f"{who} rejected {what}", decision.reason, "yellow")


def needs(policy: Policy, review: Review, indent: str = "") -> None:
    """Print the approvals that a review still needs, and when it expires."""
    standing = policy.standing(review)
    for need in standing.needs:
        if policy.team or need.error or need.denied:
            say(indent + one_line(need.words, 2000), "yellow" * need.stuck)
        for each in need.grants:
            say(f"{indent}  {each.giver.shown} counts by the grant {each.id}.")
        if need.escalates_at and need.stage.escalation:
            also = one_line(need.stage.escalation.words, 500)
            say(f"{indent}  From {_format_time(need.escalates_at)}, also {also}.")
    if standing.deadline:
        say(f"{indent}It expires at {_format_time(standing.deadline)}.")
    if seconds := grant_rules.max_grant_seconds(Rights(policy, review, datetime.now(UTC))):
        say(f"{indent}You may approve it with a --grant of up to {span(seconds)}.")


def comments(review: Review, indent: str = "") -> None:
    for each in review.comments:
        field(f"{indent}Comment by {each.label or each.by}, {_format_time(each.at)}", each.text)


def grant(given: Grant) -> None:
    what = f"{one_line(given.tool, 80)} in thread {given.thread_id}"
    say(f"Grant {given.id}: {given.giver.shown} approves {what} until {_format_time(given.until)}.")


def _format_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


def _print_action(number: int, action: Action, thread: Thread) -> None:
    say(f"\n{number}. {action.name}  (allows {', '.join(action.allowed)})", "bold")
    if action.note:
        field("   Note", action.note)
    if action.about:
        field("   The tool says", one_line(action.about, 300))
    if action.hints:
        field("   Its hints", action.hints)
    cards.print_action_arguments(action)
    for earlier in thread.rejections(action):
        args = as_text(earlier.call.args if earlier.call else {})
        field(f"   Rejected before, with {args}", earlier.text or "no reason given", "yellow")


def outcome(result: Outcome) -> None:
    for each in result.grants:
        grant(each)
    if result.status == "counted":
        say(f"Counted. Nothing has run yet: {result.needs}", "yellow")
        return
    say(f"Applied: your decision on {result.review.title}.", "green")
    conversation(result.messages)
    print_waiting(result.waiting)
    if not result.run and not result.waiting:
        say("The run has ended.")


def print_waiting(reviews: Iterable[Review]) -> None:
    """Print the reviews that the agent now waits on."""
    for review in reviews:
        say(f"The agent now waits on {review.title}: signoff show {review.id}")


def history(checkpoints: list[Checkpoint]) -> None:
    for each in reversed(checkpoints):
        say(f"{each.id}  {each.at.astimezone():%Y-%m-%d %H:%M:%S}  {each.headline}", "bold")
        for key, value in each.changes.items():
            say(f"  {key} = {one_line(as_text(value), 200)}")
        for message in each.messages:
            calls = "".join(f" [{call.name} {as_text(call.args)}]" for call in message.calls)
            who = one_line(_describe_result(message), 200) if message.call else message.role
            say(f"  {who}: {one_line(message.text + calls, 200)}")
        if each.removed:
            say(f"  messages removed: {len(each.removed)}")
        say(f"  next: {', '.join(each.next) or 'nothing'}")
        for made in each.decided:
            decision(made, "  ")
        if each.error:
            say(f"  It failed: {one_line(each.error, 200)}", "red")


def decision(made: Decided, indent: str = "") -> None:
    say(indent + made.account + " The run then failed." * made.failed)
    for act in made.acts:
        if act.content is not None:
            say(f"{indent}  {', '.join(act.by)}: {one_line(as_text(act.content), 200)}")


def conversation(messages: Iterable[Message]) -> None:
    for message in messages:
        if message.call and message.status == "answer":
            for name, value in message.call.args.items():
                field(name, value)
        elif message.call:
            text = message.text or ("no reason given" if message.stopped else "(empty)")
            field(_describe_result(message), text, "red" * (message.status == "failed"))
        elif message.text:
            field(message.role.capitalize(), message.text)


def _describe_result(result: Message) -> str:
    assert result.call
    edited = f" as edited, with {as_text(result.call.args)}" if result.edited else ""
    came = "was cut off" if result.unknown else _RESULTS[result.status]
    return f"{result.call.name} {came}{edited}"


def warn(words: str) -> None:
    say(words, "yellow", stderr=True)
