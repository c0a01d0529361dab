"""One thread: its conversation, what waits on it, and a box to go on with it."""

import streamlit as st

from reviewer_ui import safe_html, session
from reviewer_ui.forms import comments, decision
from reviewer_ui.forms.drafts import Drafts
from reviewer_ui.i18n import t
from reviewer_ui.outbox import Outbox
from reviewer_ui.safe_html import tag
from reviewer_ui.screens import history, layout
from reviewer_ui.thread_cache import CachedThread, ThreadCache
from reviewer_ui.views import conversation, problems
from signoff import SignoffError, Stale
from signoff.desk import Thread
from signoff.reviews.review_ids import parse_uuid
from signoff.reviews.summaries import besides_conversation


def statuses() -> dict[str, str]:
    return {
        "interrupted": t("Waiting"),
        "busy": t("Working"),
        "idle": t("Finished"),
        "error": t("Failed"),
    }


def draw(typed_id: str) -> None:
    reading = session.per_tab(ThreadCache).show(parse_uuid(typed_id, "thread"))
    thread = reading.thread
    safe_html.draw(layout.heading(thread, statuses().get(thread.status)))
    talk, past = st.tabs(
        [t("Conversation"), t("History")], key=f"tabs-{thread.id}", on_change="rerun"
    )
    if past.open:
        with past:
            history.draw(thread)
        return
    with talk:
        with st.container():
            conversation.draw(reading)
            if not thread.reviews:
                safe_html.draw(safe_html.fields(besides_conversation(thread.values)))
                _repair(thread)
        with st.container(key="decision"):
            _review(reading)
        if thread.messages or not thread.values:
            _message_box(reading)


def _repair(thread: Thread) -> None:
    if not (thread.error and thread.frames[0].next and st.button(t("Repair"), "repair")):
        return
    with problems.catch_and_show():
        if session.desk().repair(thread.id).reviews:
            session.per_tab(ThreadCache).forget(thread.id)
            st.rerun()
        safe_html.draw(tag("p", t("No review was waiting when it failed. Give it the task again.")))


def _review(reading: CachedThread) -> None:
    """Draw one waiting review at a time, so that a second never slides under the pointer."""
    thread, outbox, key = reading.thread, session.per_tab(Outbox), f"deciding-{reading.thread.id}"
    waiting = reading.undecided()
    draft = session.per_tab(Drafts).by_id.get(st.session_state.get(key, ""))
    review = next(iter(waiting), None)
    if draft and not outbox.gone(draft.review.id):
        review = thread.review(draft.review.id) or draft.review  # with the votes as they are now
    if not review:
        return None
    st.session_state[key], stale = review.id, None
    if review.id not in [each.id for each in waiting]:
        try:
            session.desk().review(review.id)
        except Stale as error:
            stale = error
    if stale and stale.cause == "superseded" and draft and draft.untouched:
        del st.session_state[key]
        return _review(reading)
    more = t("1 of {count}", count=len(waiting)) if waiting[1:] else ""
    rights = session.rights(review)
    title = (
        t("Waiting for others") if rights and not rights.awaited else t("Waiting for your decision")
    )
    heading = tag("h2.section", title, " ", tag("span.quiet", more))
    safe_html.draw(problems.problem(stale) if stale else heading)
    decision.draw(review, thread, lambda _: st.session_state.pop(key), locked=bool(stale))
    if stale:
        st.button(t("Dismiss"), on_click=st.session_state.pop, args=[key])
    else:
        comments.draw(review)
    return None


def _message_box(reading: CachedThread) -> None:
    thread, key = reading.thread, f"message-{reading.thread.id}"
    words = (
        t("Send a message instead. It closes the review.")
        if reading.waiting
        else t("Go on with the conversation")
    )
    policy = session.policy()
    if barred := bool(policy and not policy.may_go_on(thread.requesters)):
        words = t("Only whoever asked can go on with this thread.")
    elif barred := any(policy.standing(r).refuses_messages for r in reading.waiting if policy):
        words = t("No message can be sent until the review is decided or withdrawn.")
    if message := st.chat_input(words, key=key, disabled=barred or bool(thread.run)):
        try:
            session.desk().start(thread.assistant, message, thread_id=thread.id)
        except SignoffError as error:
            not_sent(error, message)
            return
        st.session_state.pop(f"deciding-{thread.id}", None)
        session.per_tab(ThreadCache).forget(thread.id)
        st.rerun()


def not_sent(error: SignoffError, message: str) -> None:
    safe_html.draw(
        problems.problem(error),
        message and [tag("p.who", t("Not sent:")), safe_html.value(message)],
    )
