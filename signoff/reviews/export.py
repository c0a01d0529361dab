"""The trail as CSV and as JSON lines, for the command and the console."""

import csv
import json
import re
from collections.abc import Iterable
from typing import IO, Any

from signoff.reviews import serialization
from signoff.reviews.events import DecidedAction, Event
from signoff.reviews.review import Move
from signoff.text import as_text, folded, visible

# Excel holds 32,767 UTF-16 units in a cell, and spills the rest into rows of its own.
_LONGEST_CELL = 16_000
# These columns come last, so that the older ones keep their places.
_NEWER_COLUMNS = ("labels", "state_by", "unknown", "agent", "stopped", "stages", "grants")


def to_json(value: Any, indent: int | None) -> str:
    text = json.dumps(value, default=serialization.public, ensure_ascii=False, indent=indent)
    # What would hide or drive the terminal is escaped. It parses to the same value.
    return re.sub(r"[^\n -~]", lambda m: _escaped(m[0]), text)


def _escaped(char: str) -> str:
    return char if visible(char) == char else json.dumps(char)[1:-1]


def as_jsonl(events: Iterable[Event], stream: IO[str]) -> None:
    for event in events:
        stream.write(to_json(event.dump(), indent=None) + "\n")


def as_csv(events: Iterable[Event], stream: IO[str]) -> None:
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
    """Build an event's CSV row. A column about the actions has one line for each."""
    whole, parts = event.dump(), ("name", "decision", "proposed", "approved", "reason")
    row: dict[str, Any] = {key: whole.pop(key) for key in ("at", "kind", "outcome", "by")}
    for part in parts:
        row["action" if part == "name" else part] = [each[part] for each in whole["actions"]]
    shown = {part: [each[part] for each in whole["actions"]] for part in ("preview", "rows")}
    row["counted_from"] = [", ".join(each["by"]) for each in whole.pop("actions")]
    later = {key: whole.pop(key) for key in _NEWER_COLUMNS}
    later["history"] = [history(action, event) for action in event.actions]
    return {key: _cell(value) for key, value in (row | whole | later | shown).items()}


def history(action: DecidedAction, event: Event) -> str:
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
