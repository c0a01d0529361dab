"""Build and draw HTML in which all outside text is escaped.

Most of Streamlit reads its text as Markdown, which loads images and hides links. So whatever comes
from a user, a model, a tool or the server is drawn through `tag`, where a plain string is text.
"""

import html
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

import streamlit as st

from reviewer_ui.i18n import t
from signoff.text import visible

LONGEST = 100_000
_MOST_COLUMNS = 12

Tone = Literal["info", "good", "warning", "bad"]


class Html(str):
    """Markup that `tag` made."""


Part: TypeAlias = "str | Iterable[Part] | None"


def tag(selector: str, *parts: Part, **attributes: str) -> Html:
    """Build an element and escape its text: `tag("p.quiet", "text")`.

    The selector is not escaped, so it must never come from outside.
    """
    name, *classes = selector.split(".")
    attributes |= {"class": " ".join(classes)} if classes else {}
    written = "".join(
        f' {key.replace("_", "-")}="{html.escape(visible(text))}"'
        for key, text in attributes.items()
    )
    return Html(f"<{name}{written}>{_joined(parts)}</{name}>")


def _joined(part: Part) -> str:
    if isinstance(part, Html):
        return part
    if isinstance(part, str):  # Streamlit would dedent lines that it could see
        return visible(html.escape(part), "<mark>{}</mark>").replace("\n", "&#10;")
    return "".join(map(_joined, part or ()))


def draw(*parts: Part) -> None:
    """Draw the parts. With none it still takes its place, so what follows is not drawn anew."""
    st.html(tag("div.literal", *parts))


def thread_link(text: str, thread_id: str) -> Html:
    return tag("a", text, href=f"threads?thread={thread_id}", target="_blank")


def pretty(item: Any) -> str:
    return item if isinstance(item, str) else pretty_json(item)


def pretty_json(item: Any) -> str:
    short = json.dumps(item, ensure_ascii=False)
    return short if len(short) <= 80 else json.dumps(item, ensure_ascii=False, indent=2)


def value(item: Any, lines: int = 15) -> Html:
    """Render a value as text. A long one is folded, and one too long for a page is cut, visibly."""
    if item == "":
        return tag("div.value.quiet", t("(empty)"))
    whole = pretty(item).replace("\r\n", "\n")
    start = re.match(rf"(?:.{{0,100}}\n|.{{100}}){{0,{lines - 1}}}.{{0,100}}", whole)
    assert start
    rest = None
    if more := len(whole) - start.end():
        summary = tag("summary", t("{count:,} more characters", count=more))
        rest = tag("details", summary, whole[start.end() : LONGEST])
    kind = "div.value" if isinstance(item, str) else "div.value.json"
    return tag(kind, start[0], rest, cut_notice(whole))


def cut_notice(whole: str) -> Html | None:
    if len(whole) <= LONGEST:
        return None
    return notice(
        "warning",
        t(
            "Cut at {shown:,} of {count:,} characters. `signoff show` prints them all.",
            shown=LONGEST,
            count=len(whole),
        ),
    )


def fields(values: Mapping[str, Any], depth: int = 4) -> Html:
    """Render labelled values. One that is already `Html` is used as it is."""
    pairs = (
        [tag("dt", name), tag("dd", document(item, depth - 1))] for name, item in values.items()
    )
    return tag("dl", pairs)


def document(item: Any, depth: int = 4) -> Html:
    """Render any value for reading: labelled values, lists, and a table for a list of objects."""
    if isinstance(item, Html):
        return item
    if not (depth and item and isinstance(item, dict | list)) or len(pretty(item)) > LONGEST:
        return value(item)
    if isinstance(item, dict):
        return fields(item, depth)
    objects = all(isinstance(each, dict) and each for each in item)
    columns = {name: None for each in item for name in each} if objects else {}
    if 0 < len(columns) <= _MOST_COLUMNS:
        rows = (
            [document(each[c], depth - 1) if c in each else None for c in columns] for each in item
        )
        return table(columns, rows)
    return tag("ol.items", (tag("li", document(each, depth - 1)) for each in item))


def table(columns: Iterable[str], rows: Iterable[Iterable[Part]]) -> Html:
    """Render a table that scrolls within its own box, by keyboard too."""
    head = tag("tr", (tag("th", name, scope="col") for name in columns))
    body = (tag("tr", (tag("td", cell) for cell in row)) for row in rows)
    return tag("div.table", tag("table", head, body), tabindex="0")


def notice(tone: Tone, headline: str, *details: Part) -> Html:
    role = "alert" if tone == "bad" else "status"
    return tag(f"div.notice.{tone}", tag("strong", headline), *details, role=role)


def label(name: str) -> str:
    """Make a name safe as a widget's label, which Streamlit reads as Markdown."""
    # An underscore within a word may stay: Markdown reads it literally.
    return re.sub(r"[^\w ,'/?？，（）]|(?<![^\W_])_|_(?![^\W_])", "·", visible(name[:100])) or "·"
