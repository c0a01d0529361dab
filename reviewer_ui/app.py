"""The console's script, which Streamlit runs for each drawing of a page."""

import streamlit as st

from reviewer_ui import browser, pace, session
from reviewer_ui.forms.drafts import Drafts
from reviewer_ui.live import Live
from reviewer_ui.readings import Readings
from reviewer_ui.screens import (
    grants,
    numbers,
    requests,
    reviews,
    settings,
    sign_in,
    task,
    threads,
    trail,
    tray,
)
from reviewer_ui.screens.place import Place
from reviewer_ui.strings import t
from reviewer_ui.views import problems

st.set_page_config(page_title="Signoff", layout="wide", initial_sidebar_state="collapsed")
browser.style()
sign_in.begin()
settings.begin()
pages = [
    st.Page(lambda: reviews.draw(news), title=t("Reviews"), url_path="reviews", default=True),
    st.Page(threads.draw, title=t("Threads"), url_path="threads"),
    st.Page(task.draw, title=t("New task"), url_path="task"),
]
policy = session.policy()
if policy and policy.team:
    pages.insert(1, st.Page(requests.draw, title=t("My requests"), url_path="requests"))
if policy and policy.allows_grants:
    pages.append(st.Page(grants.draw, title=t("Grants"), url_path="grants"))
if session.reads_trail():
    pages.append(st.Page(trail.draw, title=t("Trail"), url_path="trail"))
    pages.append(st.Page(numbers.draw, title=t("Numbers"), url_path="numbers"))
page = st.navigation(pages, position="top")
# Not `st.stop()`: the last page's refresh would outlive it, draw into this one and blank the tab.
if sign_in.holds_back():
    settings.language_alone()
else:
    session.own(Drafts).on_screen = session.own(Readings).on_screen = None
    session.own(Live).beat = None
    main, corner = st.container(), st.container()

    def news() -> None:
        with corner:
            tray.draw(pages[0], policy)

    with problems.shown():
        with main:
            page.run()
        if page is not pages[0] or not session.own(Place).first:
            settings.draw()
        if page is not pages[0]:
            pace.refreshing(news, "news")
