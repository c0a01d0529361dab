"""`signoff requests`: where what you asked for stands, and what came of it."""

from typing import Annotated

import typer

from signoff.cli import output
from signoff.cli.command import AsJson, Token, Url
from signoff.desk import BlockingDesk, Record
from signoff.rules import Policy
from signoff.text import one_line


def requests(
    limit: Annotated[int, typer.Option(min=1)] = 20,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """List the reviews of what you asked for: who has each, or what came of it."""
    with BlockingDesk(url, token=token) as desk:
        records, policy = list(desk.requests(limit=limit)), desk.policy() or Policy()
    if as_json:
        return output.print_json([record.shown(policy) for record in records])
    if not policy.team:
        return output.say(
            "Nobody signs in to this server, so no request is yours. See: signoff list"
        )
    for record in records:
        output.print_summary(record.review)
        if record.outcome:
            _print_outcome(record)
        else:
            output.needs(policy, record.review, "  ")
            output.say(f"  To withdraw it: signoff reject {record.review.id}")
        output.comments(record.review, "  ")
    return None if records else output.say("Nothing that you asked for has needed a review.")


def _print_outcome(record: Record) -> None:
    entry, results = record.decision, record.results or {}
    who = ", ".join(map(entry.shown, entry.approvers or [entry.by])) if entry else ""
    output.say(f"  It was {record.outcome}{who and f' by {who}'}.")
    told = [f"Reason: {each.reason}" for each in (entry.actions if entry else ()) if each.reason]
    ran = (each for each in results.get("tool_results", ()) if each["status"] in ("ok", "failed"))
    told += [f"{each['name']} ({each['status']}): {each['text']}" for each in ran]
    told += [f"Agent: {results['answer']}"] if results.get("answer") else []
    for line in dict.fromkeys(told):
        output.say(f"  {one_line(line, 200)}")
