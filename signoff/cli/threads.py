"""The commands that work on a thread."""

from typing import Annotated

import typer

from signoff.cli import output
from signoff.cli.command import AsJson, Token, Url, read_context
from signoff.desk import BlockingDesk, Thread
from signoff.errors import Invalid
from signoff.reviews import serialization
from signoff.reviews.arguments import parse_object

ThreadId = Annotated[str, typer.Argument(metavar="THREAD", help="A thread's id, or a review's.")]


def start(
    graph: Annotated[str, typer.Argument(metavar="GRAPH")],
    message: Annotated[str | None, typer.Argument(metavar="[MESSAGE]")] = None,
    given: Annotated[
        str | None, typer.Option("--input", metavar="JSON", help="The graph's input, whole.")
    ] = None,
    context: Annotated[str | None, typer.Option(metavar="JSON", help="The run's context.")] = None,
    thread: Annotated[str | None, typer.Option(help="Go on with this thread.")] = None,
    person: Annotated[str | None, typer.Option("--for", help="For whom a service acts.")] = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Start a run, and wait until it pauses or ends."""
    if (message is None) == (given is None):
        raise Invalid("Give either a MESSAGE or --input JSON.")
    task = parse_object(str(given), "--input") if message is None else message
    with BlockingDesk(url, token=token) as desk:
        values = read_context(desk, graph, context)
        run = desk.start(graph, task, thread_id=thread, context=values, on_behalf_of=person)
        _print(desk.wait(run), as_json)


def repair(thread: ThreadId, url: Url = None, token: Token = None, as_json: AsJson = False) -> None:
    """Bring back the review of a thread that needs attention. Nothing unapproved runs."""
    with BlockingDesk(url, token=token) as desk:
        _print(desk.repair(thread), as_json)


def history(
    thread: ThreadId,
    limit: Annotated[int, typer.Option(min=1, max=999, help="The latest so many.")] = 100,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """List a thread's checkpoints, with what changed at each."""
    with BlockingDesk(url, token=token) as desk:
        checkpoints = desk.history(thread, limit=limit)
    (output.print_json if as_json else output.history)(checkpoints)


def fork(
    thread: ThreadId,
    checkpoint: Annotated[str, typer.Argument(metavar="CHECKPOINT")],
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Try again from an earlier checkpoint, in a new thread. No approval carries over."""
    with BlockingDesk(url, token=token) as desk:
        _print(desk.fork(thread, checkpoint), as_json)


def _print(thread: Thread, as_json: bool) -> None:
    if as_json:
        output.print_json({**serialization.public(thread), "values": thread.values})
        return
    output.say(f"Thread {thread.id}", "bold")
    output.conversation(thread.messages[-1:])
    output.print_waiting(thread.reviews)
