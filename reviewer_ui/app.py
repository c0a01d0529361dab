"""The console's script, which Streamlit runs for each drawing of a page."""

from collections.abc import Callable

import streamlit as st

from reviewer_ui import browser, refresh_rate, session
from reviewer_ui.forms.drafts import Drafts
from reviewer_ui.i18n import t
from reviewer_ui.live import Live
from reviewer_ui.screens import (
    grants,
    numbers,
    outcome_tray,
    requests,
    reviews,
    settings,
    sign_in,
    task,
    threads,
    trail,
)
from reviewer_ui.screens.queue_position import QueuePosition
from reviewer_ui.thread_cache import ThreadCache
from reviewer_ui.views import problems

st.set_page_config(page_title="Signoff", layout="wide", initial_sidebar_state="collapsed")
browser.style()
sign_in.sync_session()
settings.load_preferences()
policy = session.policy()


def listed(draw: Callable[[], None], title: str, path: str, shown: object = True) -> st.Page:
    """Build a navigation page. A hidden one still exists, so a link to it survives signing in."""
    return st.Page(draw, title=title, url_path=path, visibility="visible" if shown else "hidden")


pages = [
    st.Page(lambda: reviews.draw(news), title=t("Reviews"), url_path="reviews", default=True),
    listed(requests.draw, t("My requests"), "requests", policy and policy.team),
    listed(threads.draw, t("Threads"), "threads"),
    listed(task.draw, t("New task"), "task"),
    listed(grants.draw, t("Grants"), "grants", policy and policy.allows_grants),
    listed(trail.draw, t("Trail"), "trail", session.may_read_trail()),
    listed(numbers.draw, t("Numbers"), "numbers", session.may_read_trail()),
]
page = st.navigation(pages, position="top")
# Not `st.stop()`: the last page's refresh would outlive it, draw into this one and blank the tab.
if sign_in.draw_if_needed():
    settings.draw_language_switch()
else:
    session.per_tab(Drafts).on_screen = session.per_tab(ThreadCache).on_screen = None
    session.per_tab(Live).beat = None
    main, corner = st.container(), st.container()

    def news() -> None:
        with corner:
            outcome_tray.draw(pages[0], policy)

    with problems.catch_and_show():
        with main:
            page.run()
        if page is not pages[0] or not session.per_tab(QueuePosition).first:
            settings.draw()
        if page is not pages[0]:
            refresh_rate.refreshing(news, "news")
