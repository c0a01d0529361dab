"""Line diffs of two texts, with a few lines of context."""

import difflib
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, groupby
from typing import Literal

from signoff.translatable import plural

_CONTEXT = 3
# Comparing is quadratic. Past this many items, only those that occur once on each side are matched.
_MOST_COMPARED = 2000

Parts = tuple[list[str], list[str]]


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


def unified_hunks(old: list[str], new: list[str]) -> list[str]:
    """Return the lines of a unified diff, from its first `@@`. Each keeps its ending."""
    lines = list[str]()
    for before, after in aligned_parts(old, new):
        sides = [(" ", before)] if before == after else [("-", before), ("+", after)]
        lines += (sign + line for sign, side in sides for line in side)
    changed = (n for n, line in enumerate(lines) if line[0] != " ")
    shown = {near for n in changed for near in range(n - _CONTEXT, n + _CONTEXT + 1)}
    passed = [[0, *accumulate(line[0] != other for line in lines)] for other in "+-"]
    hunks = list[str]()
    for is_shown, group in groupby(range(len(lines)), shown.__contains__):
        if is_shown:
            places = list(group)
            start, end = places[0], places[-1] + 1
            was, now = (f"{p[start] + (p[end] > p[start])},{p[end] - p[start]}" for p in passed)
            hunks += [f"@@ -{was} +{now} @@\n", *lines[start:end]]
    return hunks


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


def aligned_parts(old: list[str], new: list[str]) -> Iterator[Parts]:
    """Split both lists into aligned pairs of parts, each pair either equal or changed."""
    parts = filter(any, _within_ends(old, new, _compare))
    for _, group in groupby(parts, lambda pair: pair[0] == pair[1]):
        was, now = zip(*group, strict=True)
        yield list(chain(*was)), list(chain(*now))


def _within_ends(
    old: list[str], new: list[str], compare: Callable[[list[str], list[str]], Iterable[Parts]]
) -> Iterator[Parts]:
    start, end = common_ends(old, new)
    yield old[:start], new[:start]
    yield from compare(old[start : len(old) - end], new[start : len(new) - end])
    yield old[len(old) - end :], new[len(new) - end :]


def _compare(old: list[str], new: list[str]) -> Iterator[Parts]:
    if max(len(old), len(new)) <= _MOST_COMPARED:
        for _, a, b, c, d in difflib.SequenceMatcher(None, old, new).get_opcodes():
            yield old[a:b], new[c:d]
        return
    a = c = 0
    for b, d in [*_unique_matches(old, new), (len(old), len(new))]:
        yield from _within_ends(old[a:b], new[c:d], lambda was, now: [(was, now)])
        yield old[b : b + 1], new[d : d + 1]
        a, c = b + 1, d + 1


def _unique_matches(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Pair the places of items that occur once in each list: as many as keep their order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {item: n for n, item in enumerate(new) if in_old[item] == in_new[item] == 1}
    ends = list[tuple[int, int]]()  # of the best chain of each length
    previous = dict[tuple[int, int], list[tuple[int, int]]]()
    for pair in ((n, places[item]) for n, item in enumerate(old) if item in places):
        length = bisect_left(ends, pair[1], key=lambda end: end[1])
        previous[pair] = ends[length - 1 : length]
        ends[length : length + 1] = [pair]
    longest = ends[-1:]
    for pair in longest:  # which grows, back to the chain's start
        longest += previous[pair]
    return longest[::-1]
