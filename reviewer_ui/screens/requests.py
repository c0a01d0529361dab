"""The page on which requesters follow what they have asked for."""

import streamlit as st

from reviewer_ui import live, safe_html, session
from reviewer_ui.forms import comments
from reviewer_ui.i18n import format_clock_time, t
from reviewer_ui.safe_html import tag
from reviewer_ui.views import actions, outcomes, problems, rules
from signoff import Reject, Review
from signoff.desk import Record
from signoff.rules import Rights

PAGE = 10


def draw() -> None:
    live.follow()
    count = st.session_state.get("requests", PAGE)
    records = list(session.desk().requests(limit=count + 1))
    safe_html.draw(tag("h1", t("My requests")))
    if not records:
        safe_html.draw(tag("p", t("Nothing that you asked for has needed a review.")))
    for record in records[:count]:
        with st.container(border=True, gap="xsmall", key=f"request-{record.review.id}", width=900):
            _request(record)
    if records[count:]:
        more = {"requests": count + PAGE}
        st.button(t("Show more"), on_click=st.session_state.update, kwargs=more)


def _request(record: Record) -> None:
    review, outcome = record.review, record.outcome or "waiting"
    thread = safe_html.thread_link(t("Thread"), review.thread_id)
    status = tag(f"span.status.{outcome}", outcomes.statuses().get(outcome, outcome))
    safe_html.draw(
        tag("h2", actions.brief(review), " ", status),
        tag("p.quiet", f"{review.graph} · {format_clock_time(review.since)} · ", thread),
        review.request and safe_html.value(review.request, 2),
        outcomes.recorded(record)
        if record.outcome
        else rules.approval_status(session.rights(review)),
    )
    if (rights := session.rights(review)) and not record.outcome:
        _controls(review, rights)
    comments.draw(review)


def _controls(review: Review, rights: Rights) -> None:
    with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
        withdraws = st.button(t("Withdraw"), f"withdraw-{review.id}")
        label = t("It waits for you: open it") if rights.awaited else t("Open")
        safe_html.draw(tag("p", tag("a", label, href=f"./?review={review.id}")))
    if withdraws:
        with problems.catch_and_show():
            session.desk().decide(review, *[Reject(stop=True)] * review.count, wait=False)
            st.rerun()
