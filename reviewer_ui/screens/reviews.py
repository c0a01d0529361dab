"""The first page: the queue on the left, and the open review on the right."""

import streamlit as st

from reviewer_ui import literal, session
from reviewer_ui.forms import decision
from reviewer_ui.forms.drafts import Drafts
from reviewer_ui.literal import tag
from reviewer_ui.outbox import Outbox
from reviewer_ui.readings import Reading, Readings
from reviewer_ui.screens import bulk, layout, queue_list
from reviewer_ui.screens.bulk import Bulk
from reviewer_ui.screens.place import Place
from reviewer_ui.strings import clock, t, waited
from reviewer_ui.views import actions, conversation, graph, outcomes, problems
from signoff import Review, Stale
from signoff.desk import key_of
from signoff.reviews.review import parse_uuid


def draw() -> None:
    place = session.own(Place)
    if asked := st.query_params.get("review", "").strip().lower():
        place.key = place.key or asked
    else:  # the first visit, or back from another page
        place.refresh()
        if asked := place.key or next((entry.key for entry in place.entries), ""):
            place.open(asked)
    left, right = layout.panes()
    place.drawings += 1
    if place.first:  # the rows go alone
        with left:
            queue_list.draw()
        if asked:
            session.own(Readings).ahead(asked.partition(".")[0], 0)
        return
    # The review comes first, unless that means waiting for the server.
    if not (ready := session.own(Readings).has(asked.partition(".")[0])):
        with left:
            queue_list.draw()
    with right, problems.shown():
        if session.own(Bulk).kind:
            bulk.draw()
        elif asked:
            _open(asked, parse_uuid(asked, "review"))
    if ready:
        with left:
            queue_list.draw()
    place.read_ahead()


def _open(asked: str, thread_id: str) -> None:
    readings, place, outbox = session.own(Readings), session.own(Place), session.own(Outbox)
    reading = readings.show(thread_id)
    if asked == thread_id:  # a row knows its breakpoint only by the thread
        if not _undecided(reading):
            reading = readings.show(thread_id, fresh=True)
        asked = st.query_params["review"] = next((r.id for r in _undecided(reading)), asked)
    draft, sent = session.own(Drafts).by_id.get(asked), outbox.gone(asked)
    review = next((review for review in reading.waiting if review.id == asked), None)
    stale = None
    if not review and not sent and asked != thread_id:
        try:
            review = session.desk().review(asked)
            reading = readings.show(thread_id, fresh=True)
        except Stale as error:
            stale, review = error, draft.review if draft else None
    elif sent and sent.ended and not sent.failed and not place.entries[1:]:
        for following in _undecided(reading)[:1] if place.just_decided == asked else ():
            place.open(following.id)  # the agent's next step, with nothing else to do
            st.rerun()
    shown = review or (sent.review if sent else None)
    place.mark(key_of(shown) if shown else asked)
    with st.container(key=f"review-{asked}"):
        literal.draw(
            layout.heading(
                reading.thread,
                _byline(shown) if shown else None,
                actions.title(shown) if shown else "",
            ),
            problems.problem(stale) if stale else outcomes.outcome(sent) if sent else None,
        )
        with st.container(key="decision"):
            if review and not sent:
                decision.draw(review, reading.thread, _then, locked=bool(stale))
        if stale or sent:
            for other in _undecided(reading):
                literal.draw(
                    tag("p", t("The agent now waits on: {what}", what=actions.brief(other)))
                )
                st.button(
                    t("Open that review"), f"next-{other.id}", on_click=place.open, args=[other.id]
                )
        if reading.thread.messages or reading.thread.run:
            literal.draw(tag("h3.section", t("Conversation")))
        conversation.draw(reading)
        _details(shown, reading)


def _undecided(reading: Reading) -> list[Review]:
    return [review for review in reading.waiting if not session.own(Outbox).gone(review.id)]


def _then(successor: Review | None) -> None:
    place = session.own(Place)
    if successor:
        place.open(successor.id)
    else:
        place.just_decided = st.query_params.get("review")
        place.open_following()


def _byline(review: Review) -> literal.Part:
    since = t(
        "waiting since {time} ({waited})", time=clock(review.since), waited=waited(review.since)
    )
    queue = tag("span.phone", tag("a", t("Queue"), href="#queue"), " · ")
    return [since, " · ", queue, tag("a", t("Link"), href=f"?review={review.id}")]


def _details(review: Review | None, reading: Reading) -> None:
    details = st.expander(t("Details"), key="details", on_change="rerun", type="compact")
    if details.open:
        with details:
            thread = reading.thread
            ids = {t("Review"): review.id} if review else {}
            literal.draw(literal.fields(ids | {t("Thread"): thread.id, t("State"): thread.values}))
            graph.draw(thread)
