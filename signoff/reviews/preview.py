"""What an action would do, worked out before anyone approves it."""

from dataclasses import dataclass
from typing import Any, Self

from signoff.text import as_text, one_line

STATE_KEY = "signoff_previews"
FORMAT = 1


@dataclass(frozen=True)
class Preview:
    """Every field but `summary` is optional, and all must be JSON values."""

    summary: str
    rows: int | None = None
    """How many things it would touch, where that is known."""
    kind: str = ""
    tables: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    sample: tuple[dict[str, Any], ...] = ()
    """A few of those things as they are now, or as they would be added."""
    after: tuple[dict[str, Any], ...] = ()
    """For each of `sample`, the values that would change."""
    parts: tuple[int | None, ...] = ()
    """`rows` for each part of the action, such as each statement."""

    @classmethod
    def unavailable(cls, why: str, **known: Any) -> Self:
        return cls(f"No preview: {why}", **known)

    @property
    def short(self) -> str:
        """As plain text, for a terminal and for clients that show only the description."""
        lines = [self.summary, *(f"Warning: {warning}" for warning in self.warnings)]
        for number, row in enumerate(self.sample):
            change = f" -> {as_text(self.after[number])}" if number < len(self.after) else ""
            lines.append(f"- {one_line(as_text(row), 200)}{change and ' ' + one_line(change, 200)}")
        return "\n".join(lines)


def entry(name: str, args: dict[str, Any], preview: Preview) -> dict[str, Any]:
    """One item of the list under `STATE_KEY`."""
    values = {key: list(v) if isinstance(v, tuple) else v for key, v in vars(preview).items()}
    return {"format": FORMAT, "name": name, "args": args, "preview": values}


def find(entries: Any, name: str, args: dict[str, Any]) -> Preview | None:
    """The preview of exactly this call. An edited call has none."""
    for item in entries if isinstance(entries, list) else []:
        match item:
            case {"format": 1, "preview": dict(stored)} if (item.get("name"), item.get("args")) == (
                name,
                args,
            ):
                return _read(stored)
    return None


def _read(stored: dict[str, Any]) -> Preview | None:
    match stored:
        case {
            "summary": str(),
            "rows": int() | None,
            "kind": str(),
            "tables": list(tables),
            "warnings": list(warnings),
            "sample": list(sample),
            "after": list(after),
            "parts": list(parts),
        } if all(isinstance(text, str) for text in tables + warnings) and all(
            isinstance(row, dict) for row in sample + after
        ):
            lists: Any = map(tuple, (tables, warnings, sample, after, parts))
            return Preview(stored["summary"], stored["rows"], stored["kind"], *lists)
    return None
