"""The first page: the queue on the left, and the open review on the right."""

from collections.abc import Callable

import streamlit as st

from reviewer_ui import refresh_rate, session
from reviewer_ui.forms.drafts import Drafts
from reviewer_ui.live import Live
from reviewer_ui.screens import bulk, layout, queue_list, review
from reviewer_ui.screens.bulk import Bulk
from reviewer_ui.screens.queue_position import QueuePosition
from reviewer_ui.thread_cache import ThreadCache
from reviewer_ui.views import problems


def draw(news: Callable[[], None]) -> None:
    place, readings = session.per_tab(QueuePosition), session.per_tab(ThreadCache)
    thread_id = place.arrive().partition(".")[0]

    def queue() -> None:
        queue_list.draw()
        if not place.first:
            news()

    def refreshing() -> None:
        refresh_rate.refreshing(queue, "queue")

    left, right = layout.panes()
    panes = [(left, refreshing), (right, _open)]
    if place.first:  # the first drawing sends only the rows
        panes.pop()
    elif readings.has(thread_id):  # the review first, unless that means waiting for the server
        panes.reverse()
    for pane, fill in panes:
        with pane:
            fill()


@st.fragment(key="open")
def _open() -> None:
    place = session.per_tab(QueuePosition)
    session.per_tab(Drafts).on_screen = place.offers_next = session.per_tab(Live).beat = None
    with problems.catch_and_show():
        if session.per_tab(Bulk).kind:
            bulk.draw()
        elif asked := place.asked:
            review.draw(asked)
    if following := place.following():
        session.per_tab(ThreadCache).ahead(following.thread_id)
