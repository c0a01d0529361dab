"""The page on which any thread can be found."""

from dataclasses import dataclass, field

import streamlit as st

from reviewer_ui import browser, live, safe_html, session
from reviewer_ui.i18n import format_clock_time, t
from reviewer_ui.safe_html import tag
from reviewer_ui.screens import layout, thread
from reviewer_ui.views import problems
from signoff.runtime.thread_search import Summary, ThreadPage
from signoff.text import visible

_SEARCH_SECONDS = 15


@dataclass
class _Search:
    """The tab's last search and its results, kept so that opening a thread does not repeat it."""

    asked: tuple[object, ...] = ()
    offsets: list[int] = field(default_factory=lambda: [0])
    page: ThreadPage | None = None
    beat: int = 0
    opened: str | None = None

    def turn(self, offsets: list[int]) -> None:
        self.offsets, self.page = offsets, None


def draw() -> None:
    left, right = layout.panes()
    with left, problems.catch_and_show():
        _list()
    with right, problems.catch_and_show():
        if thread_id := st.query_params.get("thread"):
            thread.draw(thread_id)
        else:
            safe_html.draw(
                tag("p.quiet", t("Choose a thread to read it, go on with it or fork it."))
            )


def _list() -> None:
    desk, search, statuses = session.desk(), session.per_tab(_Search), thread.statuses()
    safe_html.draw(tag("h1", t("Threads")))
    label = t("Words in it, or its id")
    words = st.text_input(
        label, key="search-threads", type="search", placeholder=label, label_visibility="collapsed"
    )
    with st.container(horizontal=True, gap="xsmall", wrap=False):
        agent, status = (
            st.selectbox(
                name, options, None, words_for, key, placeholder=name, label_visibility="collapsed"
            )
            for name, options, words_for, key in (
                (
                    t("Agent"),
                    sorted({agent.graph for agent in desk.agents()}),
                    visible,
                    "thread-agent",
                ),
                (t("Status"), statuses, statuses.__getitem__, "thread-status"),
            )
        )
    opened = st.query_params.get("thread")
    if search.asked != (words, agent, status):
        search.asked = (words, agent, status)
        search.turn([0])
    # With no words a page is one request. With some, it may be a thousand threads.
    beat = live.follow(_SEARCH_SECONDS if words else 1)
    if search.page is None or not words or (beat != search.beat and opened == search.opened):
        search.beat = beat
        with st.spinner(t("Searching…")):
            search.page = desk.threads(words, graph=agent, status=status, offset=search.offsets[-1])
    page, search.opened = search.page, opened
    rows = [_row(summary, statuses) for summary in page.threads]
    browser.rows("threads", rows, opened, lambda key: st.query_params.update(thread=key))
    if page.next and not rows[24:]:
        st.caption(t("The newest {count:,} threads have been searched.", count=page.next))
    elif not rows:
        st.caption(t("No thread matches. Try other words, or clear a filter."))
    with st.container(horizontal=True):
        if search.offsets[1:]:
            st.button(t("Newer"), on_click=search.turn, args=[search.offsets[:-1]])
        if page.next:
            st.button(t("Older"), on_click=search.turn, args=[[*search.offsets, page.next]])


def _row(summary: Summary, statuses: dict[str, str]) -> safe_html.Html:
    status, failed = statuses.get(summary.status, summary.status), summary.status == "error"
    texts = (
        summary.graph,
        format_clock_time(summary.changed),
        summary.gist,
        "" if failed else status,
    )
    warnings = (*[status] * failed, *[t("Fork")] * summary.forked)
    return browser.row(summary.thread_id, f"?thread={summary.thread_id}", texts, warnings)
