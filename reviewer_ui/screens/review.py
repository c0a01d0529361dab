"""The open review: the request, what would happen, the controls, and then the conversation."""

import contextlib

import streamlit as st

from reviewer_ui import live, safe_html, session
from reviewer_ui.forms import comments, decision
from reviewer_ui.forms.drafts import Drafts
from reviewer_ui.i18n import t
from reviewer_ui.outbox import Outbox, SentDecision
from reviewer_ui.safe_html import tag
from reviewer_ui.screens import layout, prefetched_cards
from reviewer_ui.screens.queue_position import QueuePosition
from reviewer_ui.thread_cache import CachedThread, ThreadCache
from reviewer_ui.views import actions, conversation, graph, outcomes, problems
from signoff import Invalid, Review, SignoffError, Stale
from signoff.desk import Record, key_of
from signoff.reviews.review_ids import parse_uuid


def draw(asked: str) -> None:
    """Draw a review. `asked` is its id, or a thread's, which stands for the first review there."""
    place = session.per_tab(QueuePosition)
    try:
        asked, reading, review, stale = _find_review(asked, parse_uuid(asked, "review"))
    except Invalid:
        place.pass_over()
        raise
    sent = session.per_tab(Outbox).gone(asked)
    if not review and not sent:
        place.pass_over()
    place.settle()
    waiting = reading.undecided()
    saved = session.per_tab(Outbox).sent.get(asked)
    sent = saved if saved and saved.only_saved else sent
    if sent and sent.ended and not sent.failed and place.just_decided == asked and waiting:
        place.open(waiting[0].id)
        place.came_from = asked
        st.rerun()
    before = session.per_tab(Outbox).sent.get(place.came_from or "")
    record = _record(asked) if stale and not sent else None
    shown = review or (sent.review if sent else record.review if record else None)
    place.offers_next = bool(place.following()) if (stale or sent) and not waiting else None
    place.mark(key_of(shown) if shown else asked)
    with st.container(key=f"review-{asked}"):
        about = (layout.byline(shown), actions.title(shown)) if shown else (None, "")
        status = outcomes.outcome(sent) if sent else _stale_notice(stale, record) if stale else None
        safe_html.draw(layout.heading(reading.thread, *about), _previous_outcome(before), status)
        with st.container(gap="xsmall"):
            if stale or sent:
                _next_buttons(waiting)
            elif waiting and waiting[0].kind == "breakpoint" and waiting[0] != review:
                _next_buttons(waiting)  # it must be decided first, and the listing may not show it
        with st.container(key="decision"):
            if review and not sent:
                decision.draw(review, reading.thread, _after_decision, locked=bool(stale))
            elif shown and not sent:
                safe_html.draw(prefetched_cards.cards(shown))
        with st.container(key="comments", gap="xsmall"):
            if commented := record.review if record else review:
                comments.draw(commented)
        if reading.thread.messages or reading.thread.run:
            safe_html.draw(tag("h2.section", t("Conversation")))
        elif (sent or stale) and not waiting and reading.thread.values:
            state = safe_html.document(reading.thread.values)
            safe_html.draw(tag("h2.section", t("The state now")), state)
        conversation.draw(reading)
        _details(shown, reading)


def _record(review_id: str) -> Record | None:
    """Fetch the review's record, and keep the page live, since its run may still be going."""
    live.follow()
    with contextlib.suppress(SignoffError):  # it may be in no ledger
        return session.desk().record(review_id)
    return None


def _stale_notice(stale: Stale, record: Record | None) -> safe_html.Part:
    if not (record and record.decision):
        return problems.problem(stale)
    told = [problems.cause(stale), outcomes.recorded(record)]
    return safe_html.notice("info", t("This review no longer waits."), told)


def _previous_outcome(sent: SentDecision | None) -> safe_html.Part:
    return [outcomes.outcome(sent), tag("h2.title", t("The agent's next step"))] if sent else None


def _find_review(
    asked: str, thread_id: str
) -> tuple[str, CachedThread, Review | None, Stale | None]:
    """Find a review. Returns its id, its thread, the review, and any reason that it is stale.

    A review that no longer waits is still returned, if this tab had it open.
    """
    readings = session.per_tab(ThreadCache)
    reading = readings.show(thread_id)
    if asked == thread_id:
        reading = reading if reading.undecided() else readings.show(thread_id, fresh=True)
        asked = next((r.id for r in reading.undecided()), asked)
        session.per_tab(QueuePosition).point_to(asked)
    review = next((review for review in reading.waiting if review.id == asked), None)
    if review or asked == thread_id or session.per_tab(Outbox).gone(asked):
        return asked, reading, review, None
    try:
        session.desk().review(asked)
    except Stale as stale:
        draft = session.per_tab(Drafts).by_id.get(asked)
        return asked, reading, draft.review if draft else None, stale
    reading = readings.show(thread_id, fresh=True)
    return asked, reading, reading.thread.review(asked), None


def _after_decision(successor: Review | None) -> None:
    place = session.per_tab(QueuePosition)
    if successor:
        place.open(successor.id)
    else:
        place.just_decided = place.asked
        if place.moves_on:
            place.open_following()
    st.rerun(["open", "queue"])  # a browser draws these faster than the whole page


def _next_buttons(waiting: list[Review]) -> None:
    place = session.per_tab(QueuePosition)
    for other in waiting[:1]:
        safe_html.draw(tag("p", t("The agent now waits on: {what}", what=actions.brief(other))))
        st.button(t("Open that review"), f"next-{other.id}", on_click=place.open, args=[other.id])
    if not waiting and place.following():
        st.button(t("Next review"), "next-review", on_click=place.open_following, type="primary")


def _details(review: Review | None, reading: CachedThread) -> None:
    details = st.expander(t("Details"), key="details", on_change="rerun", type="compact")
    if details.open:
        with details:
            thread = reading.thread
            ids = ({t("Review"): review.id} if review else {}) | {t("Thread"): thread.id}
            safe_html.draw(safe_html.fields(ids | {t("State"): safe_html.value(thread.values)}))
            graph.draw(thread)
