"""The page on which the trail is read, exported and verified."""

import functools
import io
from collections.abc import Iterator
from concurrent import futures
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

import streamlit as st

from reviewer_ui import browser, live, safe_html, session
from reviewer_ui.i18n import format_clock_time, t
from reviewer_ui.safe_html import notice, tag
from reviewer_ui.screens import layout
from reviewer_ui.views import events, problems
from signoff import BlockingDesk
from signoff.desk import Event, in_background
from signoff.protocol import Verification
from signoff.reviews import export

PAGE = 25
MOST_EXPORTED = 100_000
# Each filter's name in the address, and to the desk.
_FILTERS = {name: name for name in ("q", "by", "graph", "tool", "kind", "decision", "outcome")}
_FILTERS |= {"thread": "thread_id", "days": "days"}


@dataclass
class _TrailState:
    """The state of a tab's trail page: the filters, the events read and the verification."""

    asked: dict[str, str] = field(default_factory=dict)
    read: list[Event] = field(default_factory=list)
    rest: Iterator[Event] = field(default_factory=lambda: iter(()))
    start: int = 0
    opened: Event | None = None
    verifying: futures.Future[Verification] | None = None
    verified_at: datetime | None = None

    def page(self, asked: dict[str, str]) -> list[Event]:
        """Return the page's events, plus one if there is a next. The first page is always fresh."""
        if asked != self.asked:
            self.asked, self.start, self.opened = asked, 0, None
        if not self.start:
            self.read, self.rest = [], _matching(session.desk(), asked)
        self.read += islice(self.rest, max(0, self.start + PAGE + 1 - len(self.read)))
        return self.read[self.start : self.start + PAGE + 1]

    def open(self, key: str) -> None:
        self.opened = next((event for event in self.read if event.id == key), None)

    def turn(self, start: int) -> None:
        self.start = start

    def verify(self) -> None:
        self.verifying = in_background(session.desk().desk.verify_trail())
        self.verified_at = datetime.now(UTC)
        futures.wait([self.verifying], 0.3)


def draw() -> None:
    reading = session.per_tab(_TrailState)
    left, right = layout.panes()
    with left, problems.catch_and_show():
        safe_html.draw(tag("h1", t("Trail")))
        asked = _filters()
        live.follow(5 if "q" in asked else 1)
        _list(reading, reading.page(asked))
    with right:
        if session.may_read_trail():
            _export_and_verify(reading)
        if reading.opened:
            events.draw(reading.opened)


def _matching(desk: BlockingDesk, asked: dict[str, str]) -> Iterator[Event]:
    wanted: Any = {_FILTERS[name]: value for name, value in asked.items()}
    days = wanted.pop("days", None)
    since = datetime.now(UTC) - timedelta(days=int(days)) if days else None
    return desk.trail(since=since, **wanted)


def _filters() -> dict[str, str]:
    """Draw the filters and return those that are set. They start from the URL, and update it."""
    asked: dict[str, str | None] = {}

    def options(label: str, name: str) -> Any:
        return {"key": f"trail-{name}", "placeholder": label, "label_visibility": "collapsed"}

    def text(label: str, name: str) -> None:
        st.session_state.setdefault(f"trail-{name}", st.query_params.get(name, ""))
        asked[name] = st.text_input(label, type="search", **options(label, name))

    def choice(label: str, name: str, words: dict[str, str]) -> None:
        given = st.query_params.get(name)
        st.session_state.setdefault(f"trail-{name}", given if given in words else None)
        asked[name] = st.selectbox(label, words, None, words.__getitem__, **options(label, name))

    def row() -> Any:
        return st.container(horizontal=True, gap="xsmall", wrap=False)

    text(t("Search people, arguments and reasons"), "q")
    with row():
        choice(t("Decision"), "decision", events.decisions())
        choice(t("Period"), "days", {str(days): name for days, name in events.periods().items()})
    exact = any(name in st.query_params for name in _FILTERS.keys() - {"q", "decision", "days"})
    with st.expander(t("More filters"), exact, key="trail-more", type="compact"):
        with row():
            choice(t("Kind"), "kind", events.kinds())
            choice(t("Outcome"), "outcome", events.outcomes())
        with row():
            text(t("Person"), "by")
            text(t("Agent"), "graph")
            text(t("Tool"), "tool")
        text(t("Thread"), "thread")
    given = {name: value for name, value in asked.items() if value}
    if given != st.query_params.to_dict():
        st.query_params.from_dict(given)
    return given


def _list(reading: _TrailState, page: list[Event]) -> None:
    if page and not reading.opened:
        reading.opened = page[0]
    current = reading.opened.id if reading.opened else None
    reading.opened = next((event for event in page if event.id == current), reading.opened)
    browser.rows("trail", [events.row(event) for event in page[:PAGE]], current, reading.open)
    if not page:
        safe_html.draw(tag("p.quiet", t("No entry matches. Only Search takes part of a name.")))
    with st.container(horizontal=True):
        if reading.start:
            st.button(t("Newer"), on_click=reading.turn, args=[reading.start - PAGE])
        if page[PAGE:]:
            st.button(t("Older"), on_click=reading.turn, args=[reading.start + PAGE])


def _export_and_verify(reading: _TrailState) -> None:
    if not reading.verifying:
        reading.verify()
    with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
        for form, label in (("csv", t("Export as CSV")), ("jsonl", t("Export as JSON lines"))):
            data = functools.partial(_exported, session.desk(), reading.asked, form)
            st.download_button(label, data, f"trail.{form}", on_click="ignore", size="medium")
        st.button(t("Verify again"), on_click=reading.verify, size="medium")
    assert reading.verifying
    assert reading.verified_at
    if not reading.verifying.done():
        return _until_verified(reading.verifying)
    with problems.catch_and_show():
        found, when = reading.verifying.result(), format_clock_time(reading.verified_at)
        sound = t(
            "The trail is whole, as checked at {time}. Events: {count:,}",
            time=when,
            count=found.events,
        )
        if found.problem:
            safe_html.draw(
                notice("bad", t("The trail is not whole."), safe_html.value(found.problem))
            )
        else:
            safe_html.draw(tag("p.quiet", sound, role="status"))
    return None


@st.fragment(run_every=1)
def _until_verified(verifying: futures.Future[Verification]) -> None:
    if verifying.done():
        st.rerun()
    safe_html.draw(tag("p.working", t("Checking that the trail is whole…"), role="status"))


def _exported(desk: BlockingDesk, asked: dict[str, str], form: str) -> bytes:
    """Export all that the filters match.

    Over the limit it fails rather than give a part. `signoff trail` has no limit.
    """
    found = list(islice(_matching(desk, asked), MOST_EXPORTED + 1))
    if found[MOST_EXPORTED:]:
        raise ValueError(
            f"Over {MOST_EXPORTED:,} entries match. Use: signoff trail --format {form}"
        )
    stream = io.StringIO(newline="")
    (export.as_csv if form == "csv" else export.as_jsonl)(found, stream)
    return stream.getvalue().encode(errors="backslashreplace")
