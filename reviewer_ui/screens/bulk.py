"""Approving or rejecting several reviews together."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import streamlit as st

from reviewer_ui import browser, safe_html, session, thread_cache
from reviewer_ui.forms.drafts import Drafts
from reviewer_ui.forms.fields import text_box
from reviewer_ui.i18n import t, translated
from reviewer_ui.last_approval import is_last
from reviewer_ui.outbox import Outbox, SentDecision
from reviewer_ui.safe_html import notice, tag
from reviewer_ui.screens.queue_position import QueuePosition
from reviewer_ui.thread_cache import CachedThread
from reviewer_ui.views import actions, conversation, outcomes, rules
from signoff import Approve, Desk, Invalid, Reject, Review
from signoff.desk import Entry, Thread, key_of
from signoff.reviews import Decision

MOST = 100


@dataclass
class Bulk:
    """The state of a tab's bulk decision: what is ticked, being confirmed, or sent."""

    kind: Literal["approve", "reject"] | None = None
    asked: Sequence[Entry] = ()
    listed: list[tuple[Review, Thread]] | None = None
    """The reviews to confirm. Exactly these are shown, and then sent."""
    left_out: list[tuple[Entry, str]] = field(default_factory=list)
    sent: list[SentDecision] | None = None
    mark: str = ""
    """A random id for each list that is confirmed, so that a click reaches only that list."""
    used: tuple[str, ...] = ()
    """The key of the reason that was last sent."""
    _sendings: int = 0
    ticked: set[str] = field(default_factory=set)
    list_key: str = "rows"
    _known: dict[str, Entry] = field(default_factory=dict)

    def entries_of(self, ticked: set[str], place: QueuePosition) -> list[Entry]:
        """Return the ticked entries, oldest first.

        A row stays ticked on another page or behind a filter, until it is seen to have gone.
        """
        here = {entry.key: entry for entry in place.window.entries}
        whole = len(here) == place.window.total and place.window.complete
        known = here if whole else self._known | here
        self._known = {key: entry for key, entry in known.items() if key in ticked}
        return sorted(self._known.values(), key=lambda entry: entry.since)

    def begin(self, kind: Literal["approve", "reject"], entries: Sequence[Entry]) -> None:
        self.kind = kind
        self.follow_ticks(entries)

    def follow_ticks(self, entries: Sequence[Entry]) -> None:
        """Confirm these entries instead. The form stays, with any reason that is typed in it."""
        self.kind = self.kind if entries else None
        self.asked, self.listed, self.sent = entries, None, None
        self.mark, self.ticked = uuid.uuid4().hex, set(browser.selected(self.list_key))
        st.rerun()

    @property
    def form_key(self) -> str:
        """The form's key. It changes only after a send, so a typed reason stays until then."""
        return f"bulk-{self._sendings}-"

    def has_sent(self) -> None:
        self.used, self._sendings = (self.form_key,), self._sendings + 1
        self.untick()

    def end(self) -> None:
        self.kind = None

    def untick(self) -> None:
        self.list_key = f"rows-{uuid.uuid4().hex}"

    def decisions(self, review: Review, reason: str = "") -> list[Decision]:
        return [Approve() if self.kind == "approve" else Reject(reason)] * review.count


def buttons(entries: Sequence[Entry]) -> None:
    batch = session.per_tab(Bulk)
    for kind, label in (("approve", t("Approve selected")), ("reject", t("Reject selected"))):
        st.button(label, f"bulk-{kind}", size="medium", on_click=batch.begin, args=[kind, entries])
    label = t("Clear ({count})", count=len(entries))
    st.button(label, "untick", type="tertiary", size="medium", on_click=batch.untick)


def draw() -> None:
    batch = session.per_tab(Bulk)
    if batch.sent is not None:
        _outcomes(batch.sent)
        st.button(t("Back to the queue"), "back--bulk", on_click=batch.end)
        return
    if batch.listed is None:
        with st.spinner(t("Reading the reviews…")):
            _load_reviews(batch)
    assert batch.listed is not None
    with st.form(batch.form_key, border=False, enter_to_submit=False):
        _confirmation(batch, batch.listed)


def _load_reviews(batch: Bulk) -> None:
    found = thread_cache.read_threads(entry.thread_id for entry in batch.asked[:MOST])
    listed, batch.left_out = [], []
    for entry in batch.asked[:MOST]:
        try:
            listed.append(_check_decidable(batch, entry, found.get(entry.thread_id)))
        except Invalid as error:
            batch.left_out.append((entry, translated(str(error))))
    batch.listed = listed


def _check_decidable(
    batch: Bulk, entry: Entry, reading: CachedThread | None
) -> tuple[Review, Thread]:
    review = next(
        (r for r in (reading.undecided() if reading else ()) if key_of(r) == entry.key), None
    )
    if not reading or not review:
        raise Invalid(t("This review no longer waits."))
    if any(batch.kind not in each.allowed for each in review.actions or [review]):
        raise Invalid(t("It does not allow this decision. Open it on its own."))
    if rights := session.rights(review):
        bar = rights.approve() if batch.kind == "approve" else rights.reject()
        if why := rules.refusal_message(bar):
            raise Invalid(why)
    draft = session.per_tab(Drafts).by_id.get(review.id)
    if batch.kind == "approve" and draft and not draft.untouched:
        raise Invalid(t("You have begun another decision on it. Open it on its own."))
    Desk.check(review, reading.thread, *batch.decisions(review))
    return review, reading.thread


def _confirmation(batch: Bulk, listed: list[tuple[Review, Thread]]) -> None:
    count, approving, mark = len(listed), batch.kind == "approve", batch.mark
    label = (
        t("Approve these {count}", count=count)
        if approving
        else t("Reject these {count}", count=count)
    )
    if count == 1:
        label = t("Approve this one") if approving else t("Reject this one")
    if approving and any(is_last(session.policy(), review) for review, _ in listed):
        label = t("{approve} (last approval)", approve=label)
    beyond = t("At most {count} go together. The rest are left out.", count=MOST)
    safe_html.draw(
        tag("h2.title", t("{decide}?", decide=label)),
        notice("warning", beyond) if batch.asked[MOST:] else None,
        (
            notice("warning", t("Left out: {what}", what=actions.brief(entry)), tag("p", why))
            for entry, why in batch.left_out
        ),
    )
    for review, thread in listed:
        with st.container(border=True, gap="xsmall", key=f"listed-{review.id}"):
            safe_html.draw(
                tag(
                    "div.quiet",
                    safe_html.value(" · ".join(filter(None, [review.graph, thread.request]))),
                ),
                actions.cautions(review, thread),
                None if approving else actions.ends_run_note(review, thread),
                rules.approval_status(session.rights(review)),
                rules.proposal(review, thread),
                actions.pause(review, thread) if review.kind != "actions" else None,
                map(conversation.result, review.results),
            )
            for action in review.actions:
                actions.draw(action, thread)
    with st.container(key="bar", gap="xsmall"):
        asks = t("Reason (an agent may read it)")
        reason = None if approving else text_box(asks, "", f"why-{batch.form_key}")

        def send() -> None:
            current = batch.mark == mark and set(browser.selected(batch.list_key)) == batch.ticked
            if batch.kind and current and batch.sent is None:
                outbox, why = session.per_tab(Outbox), (reason and reason()) or ""
                batch.sent = [
                    outbox.send(r, thread, batch.decisions(r, why)) for r, thread in listed
                ]
                batch.has_sent()

        with st.container(horizontal=True, gap="xsmall"):
            st.form_submit_button(
                label, key=f"send-{mark}", type="primary", disabled=not count, on_click=send
            )
            st.form_submit_button(t("Cancel"), key=f"back--{mark}", on_click=batch.end)


@st.fragment(run_every=0.5)
def _outcomes(sent: list[SentDecision]) -> None:
    counts = {"count": sum(bool(each.ended) for each in sent), "total": len(sent)}
    failed = sum(each.failed for each in sent)
    safe_html.draw(
        tag("h2.title", t("{count} of {total} finished", **counts)),
        tag("p.summary", t("Failures among them: {count}", count=failed)) if failed else None,
        (outcomes.outcome(each, brief=True) for each in sent),
    )
