"""What the pages have in common."""

from typing import Any

import streamlit as st

from reviewer_ui import literal, session
from reviewer_ui.literal import Part, tag
from reviewer_ui.strings import t
from signoff.desk import Thread, studio_url


def panes() -> tuple[Any, Any]:
    """A list, and what is open. On a phone, what is open comes first."""
    with st.container(key="panes", horizontal=True, wrap=False, gap="medium"):
        return st.container(key="list", gap="xsmall"), st.container(key="open")


def heading(thread: Thread, byline: Part, fallback: str = "") -> Part:
    """The request, and under it the agent and the links."""
    studio = studio_url(session.desk().desk.url, thread.id)
    trail = tag("a", t("Trail"), href=f"trail?thread={thread.id}", target="_blank")
    links: list[Part] = [
        tag("a", t("Thread"), href=f"threads?thread={thread.id}", target="_blank"),
        [" · ", trail] if session.reads_trail() else None,
        " · ",
        tag("a", "Studio", href=studio, target="_blank", rel="noreferrer"),
    ]
    return [
        tag("div.request", literal.value(thread.request or fallback or thread.graph, lines=2)),
        tag("p.quiet", thread.graph, " · ", byline and [byline, " · "], links),
    ]
