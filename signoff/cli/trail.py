"""`signoff trail`: the record of decisions, to read or to export."""

import contextlib
import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Annotated, Any

import typer

from signoff.cli import output
from signoff.cli.command import AsJson, Token, Url, moment
from signoff.desk import BlockingDesk, Event
from signoff.errors import Invalid
from signoff.protocol import Verification
from signoff.reviews.ballots import Move
from signoff.reviews.events import DecidedAction
from signoff.text import as_text, bare, folded, one_line, visible

_SHOWN = 50
# Excel holds 32,767 UTF-16 units in a cell, and spills the rest into rows of its own.
_LONGEST_CELL = 16_000
# They come last, so that the others keep their places.
_NEWER_COLUMNS = ("labels", "state_by", "unknown", "agent", "stopped", "stages", "grants")

Only = Annotated[str | None, typer.Option(help="Only the entries with this.", show_default=False)]


def trail(
    form: Annotated[str, typer.Option("--format", metavar="table|csv|jsonl")] = "table",
    thread: Only = None,
    by: Only = None,
    graph: Only = None,
    tool: Only = None,
    kind: Only = None,
    outcome: Only = None,
    since: Annotated[str | None, typer.Option(help="A date, or a time such as 7d.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help=f"A table has {_SHOWN}.")] = None,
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
            return _verified(desk.verify_trail(bare(head).lower()), as_json)
    form = folded(form).strip()
    if form not in ("table", "csv", "jsonl") or (file and (form == "table" or as_json)):
        raise Invalid("--format is table, csv or jsonl, and --output needs csv or jsonl.")
    wanted = {"by": by, "graph": graph, "tool": tool, "kind": kind, "outcome": outcome}
    limit = limit or (_SHOWN if form == "table" and not as_json else None)
    with BlockingDesk(url, token=token) as desk:
        events = desk.trail(since=moment(since, "--since"), limit=limit, thread_id=thread, **wanted)
        if as_json:
            output.print_json([event.dump() for event in events])
        elif form == "table":
            _table(list(events), limit)
        else:
            with _opened(file) as stream:
                (_csv if form == "csv" else _jsonl)(events, stream)

    return None


def _verified(found: Verification, as_json: bool) -> None:
    if as_json:
        output.print_json(found)
    elif found.problem:
        output.say(f"The trail is not whole. {found.problem}", "red")
    else:
        output.say(f"All {found.events:,} events are sound. Keep this for --head:\n{found.head}")
    if found.problem:
        raise typer.Exit(1)


@contextlib.contextmanager
def _opened(file: Path | None) -> Iterator[IO[str]]:
    """UTF-8 whatever the terminal's encoding. A file is written only once all has been read."""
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


def _jsonl(events: Iterable[Event], stream: IO[str]) -> None:
    for event in events:
        stream.write(output.to_json(event.dump(), indent=None) + "\n")


def _csv(events: Iterable[Event], stream: IO[str]) -> None:
    rows = map(_row, events)
    first = next(rows, None)  # so that a refusal prints nothing
    stream.write("\ufeff")  # without it, Excel reads the local code page
    table = csv.DictWriter(
        stream, _row(Event("vote", "counted", "", False, "")), quoting=csv.QUOTE_ALL
    )
    table.writeheader()
    table.writerows([first] if first else [])
    table.writerows(rows)


def _row(event: Event) -> dict[str, str]:
    """A column about the actions has one line for each."""
    whole, parts = event.dump(), ("name", "decision", "proposed", "approved", "reason")
    row: dict[str, Any] = {key: whole.pop(key) for key in ("at", "kind", "outcome", "by")}
    for part in parts:
        row["action" if part == "name" else part] = [each[part] for each in whole["actions"]]
    row["counted_from"] = [", ".join(each["by"]) for each in whole.pop("actions")]
    later = {key: whole.pop(key) for key in _NEWER_COLUMNS}
    later["history"] = [_history(action, event) for action in event.actions]
    return {key: _cell(value) for key, value in (row | whole | later).items()}


def _history(action: DecidedAction, event: Event) -> str:
    def told(move: Move) -> str:
        value = move.saw if move.value is None else move.value
        return f"{event.shown(move.by)}: {move.decision} {'' if value is None else as_text(value)}"

    return "; ".join(map(told, action.history))


def _cell(value: Any) -> str:
    lines = value if isinstance(value, list | tuple) else [value]
    text = visible("\n".join("" if line in (None, {}) else as_text(line) for line in lines))
    if len(text) > _LONGEST_CELL:
        text = f"{text[:_LONGEST_CELL]}… (cut: --format jsonl has all of it)"
    return f"'{text}" if re.match(r"\s*[=+\-@]|[\t\n]", folded(text)) else text


def _table(events: list[Event], limit: int | None) -> None:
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
            lines += [f"  {_history(action, event)}"] * (len(action.history) > 1)
        lines += [f"stage {', '.join(map(str, event.stages))}"] * bool(event.stages)
        lines += [f"state {key} = {as_text(edit['after'])}" for key, edit in event.state.items()]
        for line in filter(None, [*lines, event.sent, event.detail]):
            output.say(f"  {one_line(line, 160)}")
    if not events or len(events) == limit:
        output.say("For more: --limit, or --format csv." if events else "No entry matches.")
