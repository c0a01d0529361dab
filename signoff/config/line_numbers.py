"""Finding the line of a table or key in `signoff.toml`. The TOML parser does not say."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

from signoff.text import one_line

Where = tuple[str | int, ...]
"""The path to a table: `("oidc",)`, `("users", name)` or `("rule", number)`, counting from 1."""

_HEADER = re.compile(r"\s*\[(\[?)([^\[\]]+)\]\]?\s*(?:#.*)?")
_NAME = re.compile(r"""("[^"]*"|'[^']*'|[^.\s]+)""")


@dataclass
class LineNumbers:
    path: Path
    text: str

    def line(self, table: Where, key: str | int = "") -> int:
        """Return a key's line, or failing that the nearest enclosing table's, or 0."""
        where = (*table, key)
        around = (self._lines.get(where[:depth]) for depth in range(len(where), 0, -1))
        return next(filter(None, around), 0)

    def of(self, table: Where, key: str | int = "") -> str:
        """Describe the location for a message, as in "signoff.toml, line 12, rule 2"."""
        line = self.line(table, key)
        named = one_line(" ".join(map(str, table)).replace("users", "user", 1), 60)
        return ", ".join(filter(None, [str(self.path), f"line {line}" if line else "", named]))

    @functools.cached_property
    def _lines(self) -> dict[Where, int]:
        lines: dict[Where, int] = {}
        counts: dict[Where, int] = {}
        table: Where = ()
        for number, line in enumerate(self.text.split("\n"), 1):
            if header := _HEADER.fullmatch(line):
                table, names = (), _names(header[2])
                for depth, name in enumerate(names, 1):
                    table = (*table, name)
                    lines.setdefault(table, number)
                    if header[1] and depth == len(names):
                        counts[table] = counts.get(table, 0) + 1
                    if table in counts:
                        table = (*table, counts[table])
                lines.setdefault(table, number)
            elif "=" in line:
                names = _names(line.partition("=")[0])
                for depth in range(1, len(names) + 1):
                    lines.setdefault((*table, *names[:depth]), number)
        return lines


def _names(dotted: str) -> list[str]:
    return [name.strip("\"'") for name in _NAME.findall(dotted)]
