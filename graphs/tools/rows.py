"""Format database rows for the model and the reviewer."""

import json
from collections.abc import Sequence
from typing import Any

from signoff.middleware import Preview
from signoff.translatable import stored

MOST_ROWS = 100
LONGEST_VALUE = 1000
LONGEST_RESULT = 50_000


def as_text(columns: Sequence[str], rows: Sequence[Any]) -> str:
    lines, size = [json.dumps(columns, ensure_ascii=False)], 0
    for row in rows[:MOST_ROWS]:
        line = json.dumps([cell(value) for value in row], ensure_ascii=False)
        if (size := size + len(line)) > LONGEST_RESULT:
            break
        lines.append(line)
    shown = len(lines) - 1
    more = "; there are more, so narrow the query" if len(rows) > shown else ""
    return "\n".join([*lines, f"({shown} row{'s' * (shown != 1)}{more})"])


def as_dicts(columns: Sequence[str], rows: Sequence[Any]) -> tuple[dict[str, Any], ...]:
    return tuple(dict(zip(columns, map(cell, row), strict=True)) for row in rows)


def counted(kind: str, tables: tuple[str, ...], count: int, **details: Any) -> Preview:
    """Build the preview of a statement that would touch `count` rows."""
    facts = {"kind": kind, "tables": ", ".join(tables), "count": f"{count:,}"}
    summary = (
        stored("{kind} on {tables} would touch 1 row.", **facts)
        if count == 1
        else stored("{kind} on {tables} would touch {count} rows.", **facts)
    )
    return Preview(summary, count, kind, tables, **details)


def cell(value: Any) -> Any:
    """Convert a database value to one that JSON can carry, truncated if it is long."""
    if value is None or isinstance(value, int) or (isinstance(value, float) and abs(value) < 1e308):
        return value
    text = f"<{len(value)} bytes>" if isinstance(value, bytes) else str(value)
    text = text.replace("\0", "\\x00")  # which a server on Postgres could not store
    over = len(text) - LONGEST_VALUE
    return f"{text[:LONGEST_VALUE]}… ({over} more characters)" if over > 0 else text
