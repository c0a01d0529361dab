"""Line diffs of two texts, with a few lines of context."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from signoff.translatable import plural

_CONTEXT = 3
# Comparing is quadratic. Past this many items, all between the first and the last change differs.
_MOST_COMPARED = 2000


@dataclass(frozen=True)
class Line:
    sign: Literal["-", "+", " ", "…"]
    """Removed, added, unchanged, or "…" for a remark such as how many lines are left out."""
    text: str


def between(old: str, new: str) -> list[Line]:
    """Diff two texts by line. Long unchanged runs are shortened, and no change is left out."""
    if all(text.count("\n") == text.count("\r\n") for text in (old, new)):
        old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    was, now = (text.split("\n") if text else [] for text in (old, new))
    if was[-1:] == now[-1:] == [""]:
        was, now = was[:-1], now[:-1]
    lines = list[Line]()
    for before, after in aligned_parts(was, now):
        if before != after:
            lines += [*(Line("-", each) for each in before), *(Line("+", each) for each in after)]
        elif (count := len(before) - 2 * _CONTEXT) > _CONTEXT:
            gap = Line("…", plural("{count:,} unchanged line", "{count:,} unchanged lines", count))
            same = [Line(" ", each) for each in (*before[:_CONTEXT], *before[-_CONTEXT:])]
            lines += [*same[:_CONTEXT], gap, *same[_CONTEXT:]]
        else:
            lines += (Line(" ", each) for each in before)
    return lines


def parse_unified(text: str) -> list[Line]:
    """Parse a unified diff into lines, dropping the file names at its top."""
    lines = text.split("\n")
    start = next((n for n, line in enumerate(lines) if line.startswith("@@")), 0)
    return [
        Line(sign, line[1:]) if (sign := _SIGNS.get(line[:1])) else Line("…", line)
        for line in lines[start:]
    ]


_SIGNS: dict[str, Literal["-", "+", " "]] = {"-": "-", "+": "+", " ": " "}


def common_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """How many items the two have in common at the start, and then at the end."""

    def count(one: Sequence[str], other: Sequence[str]) -> int:
        differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
        return next(differing, min(len(one), len(other)))

    start = count(old, new)
    return start, count(old[start:][::-1], new[start:][::-1])


def aligned_parts(old: list[str], new: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Split both lists into aligned pairs of parts, each pair either equal or changed."""
    start, end = common_ends(old, new)
    head, tail = old[:start], old[len(old) - end :]
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    yield head, head
    if max(len(old), len(new)) > _MOST_COMPARED:
        yield old, new
    else:
        for _, a, b, c, d in difflib.SequenceMatcher(None, old, new).get_opcodes():
            yield old[a:b], new[c:d]
    yield tail, tail
