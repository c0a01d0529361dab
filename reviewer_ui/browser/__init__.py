"""What runs in the browser: the style sheet, the list of rows and the keyboard."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import streamlit as st

from reviewer_ui.i18n import t
from reviewer_ui.safe_html import Html, tag

_HERE = Path(__file__).parent
_FILES = {
    name: (_HERE / name).read_text("utf-8")
    for name in ("style.css", "rows.js", "keys.js", "unsent.js")
}


def _mount(name: str, data: object, **options: Any) -> None:
    component = st.components.v2.component(name, js=_FILES[f"{name}.js"], isolate_styles=False)
    component(data=json.dumps(data), **options)  # to look into a dict, it would import pandas


def style() -> None:
    st.html(f"<style>{_FILES['style.css']}</style>")


def mount_shortcuts(remember: Mapping[str, str]) -> None:
    """Mount the shortcuts and the guard against repeats. `remember` is kept in cookies."""
    hints = {
        "typing": t("You are typing, so keys are not shortcuts. Press Esc to use them."),
        "again": t("This review is now chosen. Press the key again to decide it."),
        "confirm": t("To approve this review, press Ctrl+Enter now."),
        "countdown": t("Deciding… Any key cancels."),
        "early": t("Nothing was sent: the page was still changing. Press the key again."),
        "unlisted": t("This review is not in the list, so no key decides it. Use the button."),
    }
    _mount("keys", {"cookies": remember, "hints": hints}, key="keys")


def keep_unsent_text(owner: str, sent: Sequence[str]) -> None:
    """Have the browser keep what `owner` types, until the field's key holds one of `sent`."""
    words = {
        "title": t("You typed this, and it was not sent:"),
        "reopen": t("If the review still waits, opening its form again puts this back."),
        "discard": t("Discard"),
        "restored": t("Your text is back. Check any choices, dates and lists: they are not kept."),
    }
    _mount("unsent", {"owner": owner, "sent": sent, "words": words}, key="unsent")


def saved_preference(name: str) -> str:
    """Read a preference that `mount_shortcuts` kept in a cookie."""
    cookie = st.context.cookies.get(f"signoff_{name}")
    return unquote(cookie) if isinstance(cookie, str) else ""


@functools.lru_cache(1000)  # each tab draws the same rows at each refresh
def row(
    key: str, href: str, texts: tuple[str, str, str, str], warnings: tuple[str, ...], tick: str = ""
) -> Html:
    """Render one row of a list.

    `texts` are the title, the time, the gist and the byline. `tick` names its tick box.
    """
    places = ("strong", "time", "span", "span.byline")
    link = tag("a", map(tag, places, texts), (tag("span.warn", w) for w in warnings), href=href)
    box = tick and tag("label", tag("input", type="checkbox", aria_label=tick))
    return tag("li", box, link, data_key=key)


def rows(
    key: str,
    shown: Sequence[Html],
    current: str | None,
    on_open: Callable[[str], None],
    tick_all: str = "",
    **more: object,
) -> None:
    """Draw a list as one element, since a widget for each row would make every page slower.

    `more` may give the keys `before` and `after` the page, and `cards` to show until a row is open.
    With `first`, the whole page is drawn again once the browser has shown the rows.
    """

    def opened() -> None:
        if chosen := st.session_state[key].get("open"):
            on_open(str(chosen))

    box = tag("label", tag("input", type="checkbox"), tick_all)
    html = tag(
        "ul.rows", tag("li.all", box, data_key=tick_all) if tick_all and shown else "", shown
    )
    data = {"html": html, "current": current, "selected": selected(key), **more}
    changes = {"on_open_change": opened, "on_selected_change": lambda: None}
    _mount("rows", data, key=key, on_shown_change=lambda: st.rerun(), **changes)


def selected(key: str) -> list[str]:
    """Return the keys of the ticked rows in the list `key`."""
    return list(st.session_state.get(key, {}).get("selected") or ())
