"""Render code and diffs of it: highlighted, monospaced, and never folded."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from reviewer_ui import safe_html
from reviewer_ui.i18n import t, translated
from reviewer_ui.safe_html import Html, Part, tag
from signoff import highlighting
from signoff.reviews import diffs
from signoff.reviews.diffs import Line

_MOST_HIGHLIGHTED = 1000


def block(text: str, language: str = "", path: str = "") -> Part:
    shown = text[: safe_html.LONGEST].replace("\r\n", "\n")
    pieces = (
        _render_pieces(highlighting.highlight(shown, language, path)) if shown else t("(empty)")
    )
    return [tag("div.code", pieces), safe_html.cut_notice(text)]


def diff(lines: Sequence[Line], path: str = "") -> Part:
    size, kept = 0, list[Line]()
    for line in lines:
        kept.append(Line(line.sign, line.text[: safe_html.LONGEST]) if line.sign != "…" else line)
        if (size := size + len(line.text) + 1) > safe_html.LONGEST:
            break
    whole = "\n".join(line.text for line in lines)
    lexed = path if len(kept) <= _MOST_HIGHLIGHTED else ""
    return [tag("div.code.diff.lines", _lines(kept, lexed)), safe_html.cut_notice(whole)]


def _lines(lines: Sequence[Line], path: str) -> Iterator[Html]:
    """Render a diff's lines. Where as many are added as removed, mark the change within each."""
    for changed, run in groupby(lines, lambda line: line.sign in "+-"):
        group = list(run)
        old, new = ([line.text for line in group if line.sign == sign] for sign in "-+")
        paired = changed and [line.sign for line in group] == ["-"] * len(new) + ["+"] * len(old)
        same = list(map(diffs.common_ends, old, new)) * 2 if paired else [None] * len(group)
        for line, ends in zip(group, same, strict=True):
            yield _line(line, path, ends)


def _line(line: Line, path: str, same: tuple[int, int] | None) -> Html:
    """Render one line. `same` is how many of its first and of its last characters are unchanged."""
    if line.sign == "…":
        return tag("div.gap", translated(line.text))
    pieces, length = highlighting.highlight(line.text, path=path), len(line.text)
    start, end = (same[0], length - same[1]) if same else (length, length)
    head, middle, tail = (
        _render_pieces(_slice_pieces(pieces, *part))
        for part in ((0, start), (start, end), (end, length))
    )
    if line.sign == " ":
        return tag("div", head)
    kind, marking, spoken = (
        ("old", "del", t("Removed:")) if line.sign == "-" else ("new", "ins", t("Added:"))
    )
    marked = tag(marking, middle) if start < end else None
    return tag(f"div.{kind}", tag("span.spoken", spoken), head, marked, tail)


def _slice_pieces(
    pieces: Iterable[tuple[str, str]], start: int, end: int
) -> Iterator[tuple[str, str]]:
    at = 0
    for kind, text in pieces:
        if part := text[max(0, start - at) : max(0, end - at)]:
            yield kind, part
        at += len(text)


def _render_pieces(pieces: Iterable[tuple[str, str]]) -> list[Part]:
    return [tag(f"span.{kind}", text) if kind else text for kind, text in pieces]
