"""What runs in the browser: the style sheet, the list of rows and the keyboard."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict
from urllib.parse import unquote

import streamlit as st

_HERE = Path(__file__).parent
_FILES = {name: (_HERE / name).read_text("utf-8") for name in ("style.css", "rows.js", "keys.js")}


class Row(TypedDict):
    """Each text is set as text, never as markup."""

    key: str
    href: str
    title: str
    time: str
    gist: str
    byline: str
    warnings: list[str]


def _component(name: str) -> Any:
    return st.components.v2.component(name, js=_FILES[f"{name}.js"], isolate_styles=False)


def style() -> None:
    st.html(f"<style>{_FILES['style.css']}</style>")


def keys(remember: Mapping[str, str]) -> None:
    """The shortcuts and the guard against repeats. `remember` is kept in cookies."""
    _component("keys")(key="keys", data=json.dumps(remember))


def remembered(name: str) -> str:
    return unquote(st.context.cookies.get(f"signoff_{name}", ""))


def rows(
    key: str, shown: Sequence[Row], current: str | None, on_open: Callable[[str], None], **more: Any
) -> None:
    """One element for the whole list: a widget for each row would make every page slower.

    `more` may give the keys `before` and `after` the page, and, for tick boxes, the labels
    `select` and `select_all`.
    """

    def opened() -> None:
        if chosen := st.session_state[key].get("open"):
            on_open(str(chosen))

    data = {"rows": shown, "current": current, "selected": selected(key), **more}
    # As text: to look into a dict, Streamlit would import pandas.
    _component("rows")(
        key=key, data=json.dumps(data), on_open_change=opened, on_selected_change=lambda: None
    )


def selected(key: str) -> list[str]:
    return list(st.session_state.get(key, {}).get("selected") or ())
