"""Where something stands in the file. The TOML parser does not say."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from signoff.text import one_line

_HEADER = re.compile(r"\s*\[\[?([^\[\]]+)\]\]?\s*(?:#.*)?")


@dataclass
class Places:
    path: Path
    text: str

    def of(self, table: tuple[Any, ...], key: str = "") -> str:
        """`table` is `()`, `("oidc",)`, `("users", name)` or `("rule", number)`."""
        line = self._lines.get((*table, key)) or self._lines.get(table)
        named = one_line(" ".join(map(str, table)).replace("users", "user", 1), 60)
        return ", ".join(filter(None, [str(self.path), f"line {line}" if line else "", named]))

    @functools.cached_property
    def _lines(self) -> dict[tuple[Any, ...], int]:
        lines: dict[tuple[Any, ...], int] = {}
        table: tuple[Any, ...] = ()
        rules = 0
        for number, line in enumerate(self.text.split("\n"), 1):
            if header := _HEADER.fullmatch(line):
                table = tuple(map(_unquoted, header[1].split(".", 1)))
                lines.setdefault(table[:1], number)
                if table == ("rule",):
                    rules += 1
                    table = ("rule", rules)
                lines.setdefault(table, number)
            elif "=" in line:
                lines.setdefault((*table, _unquoted(line.partition("=")[0])), number)
        return lines


def _unquoted(name: str) -> str:
    return name.strip().strip("\"'")
