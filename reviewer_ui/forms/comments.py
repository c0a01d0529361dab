"""A review's comments, and the box to add one. It is not a form, so no key in it decides."""

import streamlit as st

from reviewer_ui import safe_html, session
from reviewer_ui.i18n import format_clock_time, t
from reviewer_ui.safe_html import Html, tag
from reviewer_ui.thread_cache import ThreadCache
from reviewer_ui.views import problems
from signoff import Review, SignoffError
from signoff.desk import Comment
from signoff.reviews import ballots


def draw(review: Review) -> None:
    if review.comments:
        safe_html.draw(tag("h2.section", t("Comments")), map(_comment, review.comments))
    if (rights := session.rights(review)) and not rights.may_comment:
        return
    key = f"comment-{ballots.ballot_of(review).original.id}"  # an edit's new id keeps what is typed
    box = st.expander(t("Write a comment"), key=f"open-{key}", on_change="rerun", type="compact")
    if not box.open:
        return

    def send() -> None:
        try:
            session.desk().comment(review, st.session_state[key])
        except SignoffError as error:
            st.session_state[f"error-{key}"] = error
        else:
            st.session_state[key] = ""
            session.per_tab(ThreadCache).forget(review.thread_id)

    with box:
        label = t("Comment (it decides nothing, and the agent does not see it)")
        st.text_area(label, key=key, height=80, persist_state="session")
        if error := st.session_state.pop(f"error-{key}", None):
            safe_html.draw(problems.problem(error))
        st.button(t("Send comment"), f"post-{key}", on_click=send)


def _comment(comment: Comment) -> Html:
    who = comment.label or comment.by or t("Another client")
    byline = tag("p.who", who, " ", tag("span.quiet", format_clock_time(comment.at)))
    return tag("div.message", byline, safe_html.value(comment.text))
