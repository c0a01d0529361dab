"""The queue on the left, and the open review on the right."""

import itertools
from datetime import UTC, datetime

import streamlit as st

from reviewer_ui import conversation, decision_form, literal, session
from reviewer_ui.strings import t
from signoff import Review, SignoffError, Stale
from signoff.reviews.review import parse_id
from signoff.text import as_text, one_line

ROWS = 25
REFRESH_SECONDS = 2


def draw() -> None:
    left, right = st.columns([1, 2.4], gap="large")
    with left:
        _queue()
    if review_id := st.query_params.get("review"):
        with right, literal.problems():
            _review(*parse_id(review_id))


@st.fragment(run_every=REFRESH_SECONDS)
def _queue() -> None:
    st.header(t("Waiting"), anchor=False)
    rows = st.session_state.setdefault("rows", ROWS)
    try:
        reviews = list(session.desk().waiting(limit=rows + 1))
        troubles = list(itertools.islice(session.desk().attention(), ROWS))
    except SignoffError as error:
        literal.problem(error)
        return
    if not reviews:
        st.write(t("Nothing is waiting. To try it out, give an agent a task under New task."))
    elif "review" not in st.query_params:
        _open(reviews[0])
    with st.container(gap="xxsmall"):
        for review in reviews[:rows]:
            _row(review)
    if len(reviews) > rows:
        st.button(t("Show more"), on_click=st.session_state.update, kwargs={"rows": rows + ROWS})

    for trouble in troubles:
        literal.notice(
            "bad", t("Needs attention: {graph}", graph=trouble.graph), one_line(trouble.error, 300)
        )
        if st.button(t("Repair"), key=f"repair-{trouble.thread_id}"):
            with literal.problems():
                for review in session.desk().repair(trouble.thread_id).reviews[:1]:
                    _open(review)


def _row(review: Review) -> None:
    state = "open" if st.query_params.get("review") == review.id else "shut"
    values = (
        [value for action in review.actions for value in action.args.values()]
        or [result.text for result in review.results]
        or [review.value or ""]
    )
    with st.container(key=f"row-{state}-{review.id}", gap=None):
        literal.text(one_line(review.title, 60), "strong")
        literal.text(one_line(" · ".join(map(as_text, values)), 44))
        literal.text(_byline(review), "quiet")
        if st.button(t("Open"), key=f"pick-{review.id}"):
            _open(review)


def _open(review: Review) -> None:
    st.query_params["review"] = review.id
    st.rerun()


def _byline(review: Review) -> str:
    minutes = int((datetime.now(UTC) - review.since).total_seconds() // 60)
    if minutes < 1:
        waited = t("just now")
    elif minutes < 120:
        waited = t("{count} min", count=minutes)
    elif minutes < 48 * 60:
        waited = t("{count} h", count=minutes // 60)
    else:
        waited = t("{count} days", count=minutes // (24 * 60))
    return f"{review.graph} · {waited}"


def _review(review_id: str, thread_id: str) -> None:
    desk, review = session.desk(), None
    thread = desk.thread(thread_id)
    if outcome := session.draft(review_id).outcome:
        ended = not outcome.run and not thread.reviews
        literal.notice(
            "good", t("The server has taken your decision."), t("The run has ended.") * ended
        )
    else:
        try:
            review = desk.review(review_id)
        except Stale as stale:
            literal.problem(stale)
    if review:
        literal.text(one_line(thread.request, 200) or review.title, "title")
        literal.text(_byline(review), "quiet")
        decision_form.draw(review, thread)
    conversation.demo_notice(thread)
    if thread.messages:
        st.subheader(t("Conversation"), anchor=False)
    conversation.draw(thread)
    for following in () if review else thread.reviews:
        if decision_form.offer(following):
            _open(following)
