"""The menus at the top right: the language, who is reviewing, and the shortcuts."""

import re
from typing import Any

import streamlit as st

from reviewer_ui import browser, safe_html, session
from reviewer_ui.i18n import LANGUAGES, t
from reviewer_ui.safe_html import tag
from reviewer_ui.screens import sign_in


def load_preferences() -> None:
    """Load the browser's saved preferences, and mount the shortcuts.

    With no saved language, the browser's own is used.
    """
    if "language" not in st.session_state:
        own = "zh" if (st.context.locale or "").lower().startswith("zh") else "en"
        chosen = browser.saved_preference("language")
        st.session_state["language"] = chosen if chosen in LANGUAGES else own
        st.session_state["name"] = browser.saved_preference("name")
        st.session_state["after"] = browser.saved_preference("after")
    chosen = st.session_state.get("chosen-language", browser.saved_preference("language"))
    browser.mount_shortcuts(
        {key: st.session_state[key] for key in ("name", "after")} | {"language": chosen}
    )


def _bar() -> Any:
    return st.container(key="settings", horizontal=True, gap="small", width="content")


def _language() -> None:
    def switch() -> None:
        st.session_state["language"] = st.session_state["chosen-language"] = other

    (other,) = LANGUAGES.keys() - {st.session_state["language"]}
    st.button(LANGUAGES[other], "switch-language", type="tertiary", on_click=switch)


def draw_language_switch() -> None:
    with _bar():
        _language()


def draw() -> None:
    state, policy = st.session_state, session.policy()
    person = policy.you if policy and policy.team else None
    with _bar():
        shortcuts = st.popover(t("Keys"), key="shortcuts", type="tertiary", on_change="rerun")
        _language()
        name = person.shown if person else session.desk().desk.name
        name = re.split(r"@| \(", name)[0] or name  # the whole of it is inside
        you = st.popover(safe_html.label(name[:20]), key="you", type="tertiary", on_change="rerun")
    if shortcuts.open:
        with shortcuts:
            safe_html.draw(_shortcuts())
    if you.open and person:
        with you:
            roles = ", ".join(person.roles) or t("No role: you see only your own requests.")
            recorded_as = tag("p.quiet", person.name) if person.label else None
            safe_html.draw(tag("strong", person.shown), recorded_as, tag("p.quiet", roles))
            st.button(t("Sign out"), "sign-out", on_click=sign_in.sign_out)
    elif you.open:
        you.text_input(
            t("Your name, as recorded with your decisions"),
            name,
            max_chars=100,
            key="typed-name",
            on_change=lambda: state.update(name=state["typed-name"]),
        )


def _shortcuts() -> safe_html.Html:
    keys = {
        "↓ / ↑, J / K": t("Next or previous review"),
        "A": t("Approve. Add Ctrl+Enter unless you chose it by a click, a link or an arrow key"),
        "E": t("Edit"),
        "R": t("Reject"),
        "M": t("Respond"),
        "S": t("Edit state"),
        "Ctrl+Enter": t("Show the changes, or send what you typed"),
        "Esc": t("Stop typing, then go back"),
        "N": t("Go on to the next review"),
        "X": t("Select"),
        "Shift+A": t("Approve selected"),
        "Shift+R": t("Reject selected"),
        "O / D": t("Open or dismiss a failure"),
        "/": t("Search"),
    }
    return tag("dl", ([tag("dt", tag("kbd", key)), tag("dd", does)] for key, does in keys.items()))
