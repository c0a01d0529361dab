"""The tray on every page with the last decisions' outcomes. It also redraws an outdated page."""

import time

import streamlit as st

from reviewer_ui import browser, refresh_rate, safe_html, session
from reviewer_ui.i18n import t
from reviewer_ui.live import Live
from reviewer_ui.outbox import Outbox, SentDecision
from reviewer_ui.screens import sign_in
from reviewer_ui.screens.bulk import Bulk
from reviewer_ui.screens.queue_position import QueuePosition
from reviewer_ui.thread_cache import ThreadCache
from reviewer_ui.views import outcomes
from signoff.rules import Policy

_SUCCESS_SECONDS, _LAST_SENT_COUNT = 10, 5


def draw(reviews: st.Page, policy: Policy | None) -> None:
    """Draw the tray, or rerun if the page is outdated. It was drawn under `policy`."""
    outbox, readings, batch = (
        session.per_tab(Outbox),
        session.per_tab(ThreadCache),
        session.per_tab(Bulk),
    )
    session.per_tab(QueuePosition).listen()
    sent = list(outbox.sent.values())
    stages = [
        (each.review.id, each.stage) for each in sent if each.review.thread_id == readings.on_screen
    ]
    pulse = session.desk().pulse()
    outdated = pulse.policy != policy or session.per_tab(Live).is_outdated(pulse)
    if sign_in.needed() or outdated or readings.redraw(pulse, stages):
        st.rerun()
    failures = [each for each in sent if each.failed and not each.dismissed]
    elsewhere = (batch.sent or []) if batch.kind else []
    latest = [each for each in sent[-1:] if not each.failed and each not in elsewhere]
    on_screen = st.query_params.get("review"), session.per_tab(QueuePosition).came_from
    started = ["task-"] if st.session_state.pop("started", False) else []
    with st.container(key="tray", gap="xsmall"):
        done = [
            each.review.id for each in sent[-_LAST_SENT_COUNT:] if each.stage in ("taken", "done")
        ]
        browser.keep_unsent_text(policy.you.name if policy else "", [*done, *batch.used, *started])
        for each in failures[:1]:
            _failure(each, reviews, len(failures))
        for each in latest:
            lasts = max(_SUCCESS_SECONDS, 2 * refresh_rate.interval())
            recent = not each.ended or time.monotonic() - each.ended < lasts
            if recent and each.review.id not in on_screen:
                safe_html.draw(outcomes.outcome(each, brief=True))


def _failure(sent: SentDecision, reviews: st.Page, count: int) -> None:
    review_id = sent.review.id
    with st.container(key=f"failure-{review_id}", gap="xxsmall"):
        safe_html.draw(outcomes.outcome(sent))
        with st.container(horizontal=True, gap="xsmall"):
            if st.button(t("Open"), f"reopen-{review_id}", size="medium"):
                sent.dismissed = True
                session.per_tab(Bulk).end()
                session.per_tab(QueuePosition).open(review_id)
                st.switch_page(reviews, query_params={"review": review_id})
            st.button(
                t("Dismiss") if count == 1 else t("Dismiss (1 of {count})", count=count),
                f"dismiss-{review_id}",
                size="medium",
                on_click=setattr,
                args=[sent, "dismissed", True],
            )
