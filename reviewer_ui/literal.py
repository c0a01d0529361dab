"""Drawing text that others wrote.

Most of Streamlit reads its text as Markdown, which loads images and hides links. So whatever comes
from a user, a model, a tool or the server is drawn here, and nowhere else.
"""

import contextlib
import html
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import streamlit as st

from reviewer_ui.strings import t
from signoff import SignoffError, Stale, Unreachable
from signoff.text import as_text, visible

LONGEST = 100_000

Style = Literal["strong", "title", "quiet"]
Tone = Literal["info", "good", "warning", "bad"]


def text(value: Any, style: Style | None = None) -> None:
    with _styled(style) if style else contextlib.nullcontext():
        st.text(_shown(as_text(value)))


def _shown(whole: str) -> str:
    if len(whole) <= LONGEST:
        return visible(whole)
    rest = t("[Cut here. `signoff show` prints all {count:,} characters.]", count=len(whole))
    return f"{visible(whole[:LONGEST])}\n{rest}"


def _styled(name: str) -> Any:
    return st.container(key=f"{name}-{uuid.uuid4().hex}", gap="xxsmall")


def label(name: str) -> str:
    """A name that is safe as a widget's label."""
    return re.sub(r"[^\w ]", "·", visible(name)).replace("_", r"\_") or "·"


def fields(values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        left, right = st.columns([1, 6], gap="xxsmall")
        with left:
            text(name, "quiet")
        with right:
            text(value)


def code(source: str, language: str) -> None:
    st.code(_shown(source), language, wrap_lines=True)


def table(rows: Sequence[Mapping[str, Any]], changes: Sequence[Mapping[str, Any]] = ()) -> None:
    """Rows, with what would change in each struck through and followed by its new value."""

    def escaped(value: Any) -> str:
        return html.escape(visible(as_text(value)))

    def cell(name: str, value: Any, change: Mapping[str, Any]) -> str:
        if name in change and change[name] != value:
            return f"<td><del>{escaped(value)}</del> → <ins>{escaped(change[name])}</ins></td>"
        return f"<td>{escaped(value)}</td>"

    lines = ["".join(f"<th>{escaped(name)}</th>" for name in rows[0])]
    for number, row in enumerate(rows):
        change = changes[number] if number < len(changes) else {}
        lines.append("".join(cell(name, value, change) for name, value in row.items()))
    with _styled("table"):
        st.html(f"<table><tr>{'</tr><tr>'.join(lines)}</tr></table>")


def notice(tone: Tone, headline: str, detail: str = "") -> None:
    with _styled(f"notice-{tone}"):
        text(headline, "strong")
        if detail:
            text(detail)


def problem(error: SignoffError) -> None:
    match error:
        case Unreachable():
            notice("bad", t("The server is not answering."), str(error))
        case Stale():
            notice(
                "warning", t("This review no longer waits."), str(error).split(" The agent now")[0]
            )
        case _:
            notice("bad", t("That did not work."), str(error))


@contextlib.contextmanager
def problems() -> Iterator[None]:
    try:
        yield
    except SignoffError as error:
        problem(error)
