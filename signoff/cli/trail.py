"""`signoff trail`: the record of decisions, to read or to export."""

import contextlib
import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Annotated, Any

import typer

from signoff.cli import output
from signoff.cli.command import AsJson, Token, Url, parse_time_option
from signoff.desk import BlockingDesk, Event
from signoff.errors import Invalid
from signoff.protocol import Verification
from signoff.reviews import export
from signoff.text import as_text, bare, folded, one_line

_TABLE_ROWS = 50

Only = Annotated[str | None, typer.Option(help="Only the entries with this.", show_default=False)]


def trail(
    form: Annotated[str, typer.Option("--format", metavar="table|csv|jsonl")] = "table",
    thread: Only = None,
    by: Only = None,
    graph: Only = None,
    tool: Only = None,
    kind: Only = None,
    outcome: Only = None,
    decision: Only = None,
    search: Annotated[str | None, typer.Option(help="Parts of words.", show_default=False)] = None,
    since: Annotated[str | None, typer.Option(help="A date, or a time such as 7d.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help=f"A table has {_TABLE_ROWS}.")] = None,
    file: Annotated[Path | None, typer.Option("--output", "-o", help="Write a file.")] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Check that nothing was changed, removed or inserted.")
    ] = False,
    head: Annotated[
        str, typer.Option(metavar="HASH", help="With --verify: the head that it gave before.")
    ] = "",
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Who decided what, newest first. The CSV opens in Excel."""
    if verify or head:
        with BlockingDesk(url, token=token) as desk:
            return _print_verification(desk.verify_trail(bare(head).lower()), as_json)
    form = folded(form).strip()
    if form not in ("table", "csv", "jsonl") or (file and (form == "table" or as_json)):
        raise Invalid("--format is table, csv or jsonl, and --output needs csv or jsonl.")
    wanted = {"by": by, "graph": graph, "tool": tool, "kind": kind, "outcome": outcome}
    wanted |= {"decision": decision, "q": search}
    limit = limit or (_TABLE_ROWS if form == "table" and not as_json else None)
    with BlockingDesk(url, token=token) as desk:
        events = desk.trail(
            since=parse_time_option(since, "--since"), limit=limit, thread_id=thread, **wanted
        )
        if as_json:
            output.print_json([event.dump() for event in events])
        elif form == "table":
            _print_table(list(events), limit)
        else:
            with _open_output(file) as stream:
                (export.as_csv if form == "csv" else export.as_jsonl)(events, stream)

    return None


def _print_verification(found: Verification, as_json: bool) -> None:
    if as_json:
        output.print_json(found)
    elif found.problem:
        output.say(f"The trail is not whole. {found.problem}", "red")
    else:
        output.say(f"All {found.events:,} events are sound. Keep this for --head:\n{found.head}")
    if found.problem:
        raise typer.Exit(1)


@contextlib.contextmanager
def _open_output(file: Path | None) -> Iterator[IO[str]]:
    """Open the file, or stdout, as UTF-8 whatever the terminal's encoding.

    A file is written only once all has been read.
    """
    stream = io.TextIOWrapper(
        io.BytesIO() if file else sys.stdout.buffer, "utf-8", "backslashreplace", newline=""
    )
    try:
        yield stream
    finally:
        written: Any = stream.detach()
    try:
        if file:
            file.write_bytes(written.getvalue())
    except OSError as error:
        raise Invalid(f"{file} cannot be written: {error.strerror}.") from None


def _print_table(events: list[Event], limit: int | None) -> None:
    for event in events:
        who = (event.shown(event.by) or "someone") + " (self-declared)" * (
            event.self_declared and bool(event.by)
        )
        what = f"{event.kind}, {event.outcome}{event.result and f' ({one_line(event.result, 60)})'}"
        output.say(f"{event.at.astimezone():%Y-%m-%d %H:%M:%S}  {who}  {what}", "bold")
        lines = [" ".join(filter(None, [event.graph, event.thread_id])), *event.rules]
        for action in event.actions:
            value = action.seen if action.approved is None else action.approved
            why = action.reason and f"({action.reason}) "
            shown = "" if value is None else as_text(value)
            if set(action.by) - {event.by} or (event.approvers and not action.by):
                counted = ", ".join(map(event.shown, action.by))
                why = f"[counted from: {counted or 'nobody'}] {why}"
            lines.append(f"{action.decision or 'rejected before:'} {why}{action.name} {shown}")
            lines += [f"  {export.history(action, event)}"] * (len(action.history) > 1)
        lines += [f"stage {', '.join(map(str, event.stages))}"] * bool(event.stages)
        lines += [f"state {key} = {as_text(edit['after'])}" for key, edit in event.state.items()]
        for line in filter(None, [*lines, event.sent, event.detail]):
            output.say(f"  {one_line(line, 160)}")
    if not events or len(events) == limit:
        output.say("For more: --limit, or --format csv." if events else "No entry matches.")
