"""The admin commands: `signoff forget` and `signoff webhooks`."""

import sys
from functools import partial
from typing import Annotated

import typer

from signoff.cli import output
from signoff.cli.command import AsJson, Token, Url, parse_time_option
from signoff.desk import BlockingDesk
from signoff.errors import Invalid
from signoff.protocol import Erased


def forget(
    thread: Annotated[str, typer.Option(metavar="ID", help="One thread.")] = "",
    person: Annotated[str, typer.Option(metavar="NAME", help="Their requests and comments.")] = "",
    before: Annotated[
        str | None, typer.Option(metavar="DATE", help="All before a date, or a time such as 90d.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Erase content from the ledger and from Once's records. What still waits is left."""
    if sum(map(bool, (thread, person, before))) != 1:
        raise Invalid("Give one of --thread ID, --person NAME or --before DATE.")
    with BlockingDesk(url, token=token) as desk:
        erase = partial(
            desk.forget,
            thread_id=thread,
            person=person,
            before=parse_time_option(before, "--before"),
        )
        done = erase(dry_run=not yes)
        if not yes and (done.events or done.records):
            question = f"This would erase {_counts(done)}, for good."
            if as_json or not sys.stdin.isatty():
                raise Invalid(f"{question} Nothing was erased. To go on, add --yes.")
            typer.confirm(f"{question} Go on?", abort=True)
            done = erase()
    if as_json:
        return output.print_json(done)
    output.say(
        f"Erased {_counts(done)}." if done.events or done.records else "Nothing was found to erase."
    )
    if done.threads:
        output.say("The conversations are the server's. To remove those too, delete their threads.")
    for thread_id in done.waiting:
        output.say(f"Left as it is, since it waits, runs or needs attention: {thread_id}", "yellow")
    if done.waiting:
        output.say("Run this again once those have been decided or withdrawn.", "yellow")
    return None


def webhooks(url: Url = None, token: Token = None, as_json: AsJson = False) -> None:
    """Say how many events each webhook has yet to take. It exits with 1 if one is failing."""
    with BlockingDesk(url, token=token) as desk:
        found = desk.webhooks()
    if as_json:
        output.print_json(found)
    elif not found:
        output.say("The server's signoff.toml has no [[webhook]].")
    for each in () if as_json else found:
        output.say(f"Webhook {each.number}, to {each.host}. Events not yet taken: {each.unsent:,}")
        if since := each.failing_since:
            output.say(f"  Failing since {since.astimezone():%Y-%m-%d %H:%M}. {each.error}", "red")
    if any(each.failing_since for each in found):
        raise typer.Exit(1)


def _counts(done: Erased) -> str:
    threads = f"{done.threads:,} thread{'s' * (done.threads != 1)}"
    return f"the content of {threads} (events: {done.events:,}, records of calls: {done.records:,})"
