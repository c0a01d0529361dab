"""The page that lists the grants in force."""

import streamlit as st

from reviewer_ui import live, safe_html, session
from reviewer_ui.i18n import format_clock_time, format_time_left, t, translated
from reviewer_ui.safe_html import tag
from reviewer_ui.views import problems
from signoff.desk import Grant


def draw() -> None:
    live.follow()
    found = session.desk().grants()
    about = t("A grant is one person's approval given ahead, for one tool in one thread.")
    safe_html.draw(tag("h1", t("Grants")), tag("p.quiet", about))
    if not found:
        safe_html.draw(tag("p", t("No grant is in force.")))
    for grant in found:
        with st.container(border=True, gap="xsmall", key=f"grant-{grant.id}", width=900):
            _grant(grant)


def _grant(grant: Grant) -> None:
    title = t("{who} approves {tool}", who=grant.giver.shown, tool=grant.tool)
    facts = [
        t("Until {time}", time=format_clock_time(grant.until)),
        format_time_left(grant.until),
        grant.graph,
    ]
    thread = safe_html.thread_link(t("Thread"), grant.thread_id)
    byline = " · ".join([*facts, translated(grant.rule), ""])
    safe_html.draw(tag("h2", title), tag("p.quiet", byline, thread))
    if st.button(t("Revoke"), f"revoke-{grant.id}"):
        with problems.catch_and_show():
            session.desk().revoke(grant)
            st.rerun()
