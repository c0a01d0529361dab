"""Layout shared by the pages: the two panes, headings and bylines."""

from typing import Any

import streamlit as st

from reviewer_ui import safe_html, session
from reviewer_ui.i18n import format_clock_time, format_time_since, t
from reviewer_ui.safe_html import Part, tag
from signoff import Review
from signoff.desk import Thread, studio_url
from signoff.text import one_line

_LONGEST_HEADING = 160


def panes() -> tuple[Any, Any]:
    """Create the containers for a list and its open item. On a phone, the item comes first."""
    with st.container(key="panes", horizontal=True, wrap=False, gap="medium"):
        return st.container(key="list", gap="xsmall"), st.container(key="open")


def heading(thread: Thread, byline: Part, fallback: str = "") -> Part:
    return heading_of(thread.id, thread.graph, thread.request or fallback or thread.graph, byline)


def heading_of(thread_id: str, graph: str, request: str, byline: Part) -> Part:
    """Render the request's first line, then the agent, the links and the rest of the request."""
    studio = studio_url(session.desk().desk.url, thread_id)
    trail = tag("a", t("Trail"), href=f"trail?thread={thread_id}", target="_blank")
    links: list[Part] = [
        safe_html.thread_link(t("Thread"), thread_id),
        [" · ", trail] if session.may_read_trail() else None,
        " · ",
        tag("a", "Studio", href=studio, target="_blank", rel="noreferrer"),
    ]
    first = one_line(request.strip().partition("\n")[0], _LONGEST_HEADING)
    whole = tag("details", tag("summary", t("The whole request")), safe_html.value(request, 40))
    return [
        tag("h1.request", first),
        tag("p.quiet", graph, " · ", byline and [byline, " · "], links),
        whole if first.split() != request.split(maxsplit=_LONGEST_HEADING) else None,
    ]


def byline(review: Review) -> Part:
    facts = {"time": format_clock_time(review.since), "waited": format_time_since(review.since)}
    queue = tag("span.phone", tag("a", t("Queue"), href="#queue"), " · ")
    link = tag("a", t("Link"), href=f"?review={review.id}")
    requester = map(review.profile, review.requesters[:1])
    asked = [t("asked by {who}", who=who.shown) + " · " for who in requester]
    return [asked, t("waiting since {time} ({waited})", **facts), " · ", queue, link]
