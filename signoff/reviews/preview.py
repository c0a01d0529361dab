"""What an action would do, worked out before anyone approves it."""

from dataclasses import dataclass, replace
from typing import Any, Self

from signoff.reviews.decisions import identical
from signoff.text import as_text, one_line

STATE_KEY = "signoff_previews"
FORMAT = 1
KIND_AND_TABLES = ("kind", "tables")


@dataclass(frozen=True)
class Preview:
    """What an action would do. Only `summary` is required, and all fields must be JSON values."""

    summary: str
    rows: int | None = None
    """How many things it would touch, where that is known."""
    kind: str = ""
    """The kind of operation, such as "DELETE". Several are joined by commas.

    For rules, an empty `kind` or `tables` is not known.
    """
    tables: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    sample: tuple[dict[str, Any], ...] = ()
    """A few of those things as they are now, or as they would be added."""
    after: tuple[dict[str, Any], ...] = ()
    """For each of `sample`, the values that would change."""
    parts: tuple[int | None, ...] = ()
    """`rows` for each part of the action, such as each statement."""
    indirect_kinds: tuple[str, ...] = ()
    indirect_tables: tuple[str, ...] = ()
    """What it sets off, as through a foreign key. Rules count these with `kind` and `tables`."""
    incomplete: tuple[str, ...] = ()
    """Which of "kind" and "tables" may leave something out. Rules take those as not known."""
    fingerprints: tuple[str, ...] = ()
    """For each of `parts`, a text by which the tool can know the same things again.

    Under `Signoff()`, a call does not run if they have changed since it was approved.
    """
    diff: str = ""
    """A unified diff of what it would change."""

    @classmethod
    def unavailable(cls, why: str, **known: Any) -> Self:
        return cls(f"No preview: {why}", **{"incomplete": KIND_AND_TABLES, **known})

    @property
    def short(self) -> str:
        """The preview as plain text, for terminals and clients that show only the description."""
        lines = [self.summary, *(f"Warning: {warning}" for warning in self.warnings)]
        for number, row in enumerate(self.sample):
            change = f" -> {as_text(self.after[number])}" if number < len(self.after) else ""
            lines.append(f"- {one_line(as_text(row), 200)}{change and ' ' + one_line(change, 200)}")
        return "\n".join([*lines, *filter(None, [self.diff])])


def entry(name: str, args: dict[str, Any], preview: Preview) -> dict[str, Any]:
    """Build one item of the list that is kept under `STATE_KEY`."""
    values = {key: list(v) if isinstance(v, tuple) else v for key, v in vars(preview).items()}
    return {"format": FORMAT, "name": name, "args": args, "preview": values}


def find(entries: Any, name: str, args: dict[str, Any]) -> Preview | None:
    """The preview of exactly this call. An edited call has none."""
    for item in entries if isinstance(entries, list) else []:
        match item:
            case {"format": 1, "preview": dict(stored), "name": of, "args": given} if identical(
                [of, given], [name, args]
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
            preview = Preview(stored["summary"], stored["rows"], stored["kind"], *lists)
            marks = stored.get("fingerprints")
            if isinstance(marks, list):
                preview = replace(preview, fingerprints=tuple(map(str, marks)))
            return _with_indirect_effects(
                replace(preview, diff=str(stored.get("diff", ""))), stored
            )
    return None


def _with_indirect_effects(preview: Preview, stored: dict[str, Any]) -> Preview:
    """Adds the fields that are optional in the stored form."""
    match [stored.get(key) for key in ("indirect_kinds", "indirect_tables", "incomplete")]:
        case [list(kinds), list(tables), list(incomplete)] if all(
            isinstance(text, str) for text in kinds + tables + incomplete
        ):
            return replace(
                preview,
                indirect_kinds=tuple(kinds),
                indirect_tables=tuple(tables),
                incomplete=tuple(incomplete),
            )
    # Without them, a preview of SQL, which has parts, names only the outermost write.
    if preview.parts and preview.kind == "SELECT":
        return replace(preview, incomplete=("tables",))
    sets_off_more = any(each.startswith(("Triggers", "Foreign keys")) for each in preview.warnings)
    if preview.parts or sets_off_more or preview.summary.startswith("No preview"):
        return replace(preview, incomplete=KIND_AND_TABLES)
    return preview
