"""The page on which the trail is read."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

import streamlit as st

from reviewer_ui import browser, literal, session
from reviewer_ui.literal import tag
from reviewer_ui.screens import layout
from reviewer_ui.strings import t
from reviewer_ui.views import events, problems
from signoff.desk import Event

PAGE = 25


@dataclass
class _Reading:
    asked: dict[str, Any] = field(default_factory=dict)
    read: list[Event] = field(default_factory=list)
    rest: Iterator[Event] = field(default_factory=lambda: iter(()))
    start: int = 0
    opened: Event | None = None

    def page(self, asked: dict[str, Any]) -> list[Event]:
        """With one more if there is a next. The first is always fresh."""
        if asked != self.asked:
            self.asked, self.start, self.opened = asked, 0, None
        if not self.start:
            days, wanted = asked["days"], {k: v for k, v in asked.items() if k != "days"}
            since = days and datetime.now(UTC) - timedelta(days=days)
            self.read, self.rest = [], session.desk().trail(since=since, **wanted)
        self.read += islice(self.rest, max(0, self.start + PAGE + 1 - len(self.read)))
        return self.read[self.start : self.start + PAGE + 1]

    def open(self, key: str) -> None:
        self.opened = next((event for event in self.read if event.id == key), None)

    def turn(self, by: int) -> None:
        self.start = max(0, self.start + by)


def draw() -> None:
    reading = session.own(_Reading)
    left, right = layout.panes()
    with left, problems.shown():
        literal.draw(tag("h2", t("Trail")))
        _list(reading, reading.page(_filters()))
    with right:
        if reading.opened:
            events.draw(reading.opened)


def _filters() -> dict[str, Any]:
    def text(label: str, key: str, value: str = "") -> str:
        options: Any = {"placeholder": label, "label_visibility": "collapsed"}
        return str(st.text_input(label, value, key=f"trail-{key}", type="search", **options))

    def choice(label: str, key: str, words: dict[Any, str]) -> Any:
        options: Any = {"placeholder": label, "label_visibility": "collapsed"}
        return st.selectbox(label, words, None, words.__getitem__, f"trail-{key}", **options)

    def row() -> Any:
        return st.container(horizontal=True, gap="xsmall", wrap=False)

    asked: dict[str, Any] = {}
    with row():
        asked |= {"by": text(t("Person"), "by"), "graph": text(t("Agent"), "graph")}
        asked["tool"] = text(t("Tool"), "tool")
    with row():
        asked["kind"] = choice(t("Kind"), "kind", events.kinds())
        asked["outcome"] = choice(t("Outcome"), "outcome", events.outcomes())
    with row():
        asked["thread_id"] = text(t("Thread"), "thread", st.query_params.get("thread", ""))
        asked["days"] = choice(t("Period"), "days", events.periods())
    return asked


def _list(reading: _Reading, page: list[Event]) -> None:
    if page and not reading.opened:
        reading.opened = page[0]
    current = reading.opened.id if reading.opened else None
    reading.opened = next((event for event in page if event.id == current), reading.opened)
    browser.rows("trail", [events.row(event) for event in page[:PAGE]], current, reading.open)
    if not page:
        st.caption(t("No entry matches. A filter takes a whole name or id."))
    with st.container(horizontal=True):
        if reading.start:
            st.button(t("Newer"), on_click=reading.turn, args=[-PAGE])
        if page[PAGE:]:
            st.button(t("Older"), on_click=reading.turn, args=[PAGE])
