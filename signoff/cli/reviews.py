"""The commands that list and decide reviews."""

import re
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from signoff.cli import output
from signoff.cli.command import AsJson, Token, Url
from signoff.desk import BlockingDesk
from signoff.errors import Invalid, Stale
from signoff.reviews import Approve, Decision, Edit, Reject, Respond, Review, langchain_format
from signoff.reviews.arguments import parse_argument, parse_json, parse_object
from signoff.reviews.typed_answers import typed_answer

Id = Annotated[str, typer.Argument(metavar="ID", help="A review's id, from `signoff list`.")]


def list_(
    graph: Annotated[str | None, typer.Option(help="Only this graph's reviews.")] = None,
    for_me: Annotated[bool, typer.Option("--for-me", help="Only what you can decide now.")] = False,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """List every review that waits, oldest first, and the threads that need attention."""
    with BlockingDesk(url, token=token) as desk:
        reviews = list(desk.waiting(graph=graph, for_me=for_me))
        troubles = list(desk.attention(graph=graph))
        if graph and not reviews and not as_json:
            graphs = sorted({agent.graph for agent in desk.agents()})
            if graph not in graphs:
                raise Invalid(f"The server has no graph {graph!r}. It has: {', '.join(graphs)}.")
    if as_json:
        labelled = [
            {"id": t.thread_id, "kind": "attention", "actions": [], **vars(t)} for t in troubles
        ]
        output.print_json([*reviews, *labelled])
    else:
        output.queue(reviews, troubles)


def show(review_id: Id, url: Url = None, token: Token = None, as_json: AsJson = False) -> None:
    """Show what was asked and exactly what would run."""
    with BlockingDesk(url, token=token) as desk:
        review = desk.review(review_id)
        policy = desk.policy()
        if as_json:
            output.print_json(policy.shown(review) if policy else review)
        else:
            output.details(review, desk.thread(review.thread_id, with_context=True), policy)


def approve(
    review_id: Id,
    grant: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Also approve its tools in this thread, as for 1h."),
    ] = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Run all the review's actions as proposed."""
    approval = [Approve()]
    _decide(review_id, lambda review: approval * review.count, url, token, as_json, approval, grant)


def reject(
    review_id: Id,
    reason: Annotated[str, typer.Option("--message", "-m", help="The agent hears this.")] = "",
    stop: Annotated[bool, typer.Option("--stop", help="Also end the agent's task.")] = False,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Run none of the review's actions."""
    rejection = [Reject(reason, stop=stop)]
    _decide(review_id, lambda review: rejection * review.count, url, token, as_json, rejection)


def edit(
    review_id: Id,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A new value for an argument. Repeatable."),
    ] = None,
    result: Annotated[str | None, typer.Option(help="A new result for the tool that ran.")] = None,
    call: Annotated[str | None, typer.Option(help="Whose result, if several tools ran.")] = None,
    state: Annotated[
        str | None, typer.Option(metavar="JSON", help="New values for state keys.")
    ] = None,
    stay: Annotated[bool, typer.Option("--stay", help="Save, and leave it waiting.")] = False,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Change the call, a tool's result or the state, and go on. What is not named stays."""
    if [changes, result, state].count(None) != 2:
        raise Invalid("Give one of --set KEY=VALUE, --result TEXT or --state JSON.")

    def choose(review: Review) -> list[Edit]:
        if result is not None:
            return [Edit.result(result, call)]
        if state is not None:
            return [Edit.state(parse_object(state, "--state"))]
        return [_parse_edit(review, changes or [])]

    if not stay:
        return _decide(review_id, choose, url, token, as_json)
    with BlockingDesk(url, token=token) as desk:
        review = desk.review(review_id)
        outcome = desk.save(review, *choose(review))
    if as_json:
        return output.print_json(outcome)
    output.say("Saved. Nothing has been approved.", "green")
    return output.print_waiting(outcome.waiting)


def respond(
    review_id: Id,
    text: Annotated[str | None, typer.Option("--message", "-m", help="The answer.")] = None,
    value: Annotated[str | None, typer.Option(help="The answer to a question, as JSON.")] = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Answer in the tool's place. The tool does not run."""
    if (text is None) == (value is None):
        raise Invalid("Give the answer with either -m TEXT or --value JSON.")

    def choose(review: Review) -> list[Decision]:
        return [
            Respond(
                parse_json(str(value), "--value") if text is None else typed_answer(review, text)
            )
        ]

    _decide(review_id, choose, url, token, as_json)


def decide(
    review_id: Id,
    decisions: Annotated[
        str, typer.Option(metavar="JSON", help="One for each action, in LangChain's format.")
    ],
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Give each of the review's actions a decision of its own."""
    given = langchain_format.read(parse_json(decisions, "--decisions"))
    _decide(review_id, lambda _: given, url, token, as_json, given)


def comment(
    review_id: Id,
    text: Annotated[str, typer.Option("--message", "-m", help="The agent never sees this.")],
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Write to a review's requester and reviewers. It decides nothing."""
    with BlockingDesk(url, token=token) as desk:
        written = desk.comment(review_id, text)
    return output.print_json(written) if as_json else output.say("Commented.", "green")


def _decide(
    review_id: str,
    choose: Callable[[Review], Sequence[Decision]],
    url: str | None,
    token: str | None,
    as_json: bool,
    if_late: Sequence[Decision] = (),
    grant: str | None = None,
) -> None:
    with BlockingDesk(url, token=token) as desk:
        try:
            review = desk.review(review_id)
        except Stale:  # `decide` records the attempt in the trail, and raises the same error
            outcome = desk.decide(review_id, *if_late)
        else:
            outcome = desk.decide(review, *choose(review), grant=grant)
    (output.print_json if as_json else output.outcome)(outcome)


def _parse_edit(review: Review, changes: list[str]) -> Edit:
    if len(review.actions) != 1:
        raise Invalid(
            f"--set edits a review of 1 action, and this has {len(review.actions)}. "
            + (
                "Use signoff decide ID --decisions JSON."
                if review.actions
                else "Use --result or --state."
            )
        )
    args = {}
    for change in changes:
        name, *text = re.split("[=＝]", change, maxsplit=1)
        if not text:
            raise Invalid(f"--set takes KEY=VALUE, and {change!r} has no =.")
        if name.strip() in args:
            raise Invalid(f"--set gives {name.strip()} twice. Give it once.")
        args[name.strip()] = parse_argument(review.actions[0], name.strip(), text[0])
    return Edit(args)
