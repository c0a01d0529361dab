"""Where a tab is in the queue: its filters, its page and the review that is open."""

import contextlib
from collections import deque
from dataclasses import dataclass, field, replace

import streamlit as st

from reviewer_ui import session
from reviewer_ui.outbox import Outbox
from reviewer_ui.queue_pages import QueuePages
from signoff import SignoffError
from signoff.desk import Entry, Query, Window, WindowRequest
from signoff.text import bare

ROWS, TROUBLES = 25, 2
_MOST_PASSED = 10
FILTERS = ("search", "agent", "tool", "kind")


@dataclass
class QueuePosition:
    window: Window = field(default_factory=Window)
    """The rows that were read: the page, with a row before it and a page after."""
    entries: list[Entry] = field(default_factory=list)
    """The window's entries that this tab has not decided."""
    count: int = 0
    """How many reviews pass the filters."""
    total: int = 0
    page: int = 0
    page_turns: int = 0
    """How often the page has turned other than by a click on its number."""
    key: str | None = None
    """The open review's key."""
    position: int = 0
    """The open review's last known position, to find the next once it has gone."""
    just_decided: str | None = None
    """The id of the review that stayed on screen when it was decided."""
    came_from: str | None = None
    """The id of the previous review, if its agent went on from that to the open one."""
    offers_next: bool | None = None
    """Whether the open review, which no longer waits, was drawn with a way to the next."""
    drawings: int = 0
    team: bool = False
    _sent: str | None = None
    """The key that was put in the URL, until the browser is known to have it.

    A refresh that left the browser earlier still brings the old URL, and must not undo a click.
    """
    _refreshed: int = 0
    _unasked: Entry | None = None
    _passes: int = 0
    _passed: deque[Entry] = field(default_factory=lambda: deque(maxlen=ROWS))

    @property
    def first(self) -> bool:
        """Whether this is the tab's first drawing, which shows little but the rows.

        A browser would hold back the rows while it fetched the code for the rest.
        """
        return self.drawings < 2

    @property
    def moves_on(self) -> bool:
        """Whether a decision opens the next review, instead of staying with its agent."""
        return st.session_state.get("after") == "next"

    @property
    def only_mine(self) -> bool:
        return self.team and st.session_state.get("view") != "all"

    def refresh(self, *, hurried: bool = False) -> None:
        policy = session.policy()
        self.team = bool(policy and policy.team)
        self._read(hurried=hurried)
        if self.page >= self.pages and self.window.complete:
            self._turn_to(self.pages - 1)
            self._read()
        self.position = self._find(self.key, self.position)

    def _read(self, *, hurried: bool = False) -> None:
        self.window = session.per_tab(QueuePages).show(self._query, self._span, hurried=hurried)
        self.entries = session.per_tab(Outbox).without_decided(self.window.entries)
        decided = len(self.window.entries) - len(self.entries)
        self.count, self.total = self.window.count - decided, self.window.total - decided

    @property
    def _query(self) -> Query:
        search, agent, tool, kind = (st.session_state.get(name) or "" for name in FILTERS)
        return Query(search[:1000], agent, tool, kind, for_me=self.only_mine)

    @property
    def _span(self) -> WindowRequest:
        state = st.session_state
        return WindowRequest(
            max(0, self.page * ROWS - 1),
            2 * ROWS + 1,
            "deadline" if state.get("urgent") else "since",
            troubles=state.get("troubles", TROUBLES),
            choices=bool(state.get("filter")),
        )

    @property
    def pages(self) -> int:
        return max(1, -(-self.count // ROWS))

    @property
    def shown(self) -> list[Entry]:
        return self.at(self.page * ROWS, ROWS)

    def at(self, position: int, count: int = 1) -> list[Entry]:
        """Return the loaded entries at these positions in the whole list."""
        start = position - self.window.offset
        return self.entries[max(0, start) : max(0, start + count)]

    def _find(self, key: str | None, otherwise: int) -> int:
        numbered = enumerate(self.entries, self.window.offset)
        return next((n for n, entry in numbered if entry.key == key), otherwise)

    def _locate(self, key: str) -> int | None:
        """Find a review's position, asking the server if it may be on another page."""
        if (near := self._find(key, -1)) >= 0:
            return near
        if self.count > len(self.entries):
            with contextlib.suppress(SignoffError):
                return (
                    session.desk().window(self._query, replace(self._span, limit=1, find=key)).found
                )
        return None

    @property
    def asked(self) -> str:
        """The key of the review that the URL names, or is about to."""
        return _review_in_url() if self._sent is None else self._sent

    def point_to(self, key: str) -> None:
        """Put a review's key in the URL, or remove it if the key is empty."""
        self._sent, self._refreshed = key, -1
        if key:
            st.query_params["review"] = key
        else:
            st.query_params.pop("review", None)

    def listen(self) -> None:
        """Trust the URL again once the browser has sent back the key that was put there.

        Call it at each drawing and each refresh. Only a refresh surely comes from the browser.
        """
        if self._refreshed == self.drawings and self._sent == _review_in_url():
            self._sent = None
        self._refreshed = self.drawings

    def arrive(self) -> str:
        """Begin a drawing, and return the key of the review to show.

        That is the one in the URL, or else the one that was open on this page, or the oldest.
        """
        self.drawings += 1
        if self.asked != _review_in_url():
            self.point_to(self.asked)
        if asked := self.asked:
            self.key = self.key or asked
        elif self.key:
            self.open(self.key)
        else:
            self.open_following()
        return self.asked

    def open(self, key: str) -> None:
        self.just_decided = self.came_from = self._unasked = None
        self.point_to(key)
        self.mark(key)

    def mark(self, key: str) -> None:
        """Make a review the current row. The page turns to it once, and can be turned away."""
        if key != self.key:
            self.key = key
            if (found := self._locate(key)) is not None:
                self.position = found
                self._turn_to(found // ROWS)

    def _turn_to(self, page: int) -> None:
        self.page_turns += page != self.page
        self.page = page

    def following(self) -> Entry | None:
        """Return the entry to open next, if there is one."""
        near = [*self.at(self.position, ROWS), *self.entries]
        return next((e for e in near if e.key != self.key and e not in self._passed), None)

    def open_following(self) -> None:
        self.refresh(hurried=bool(self.following()))
        if entry := self.following():
            self.open(entry.key)
            self._unasked = entry

    def settle(self) -> None:
        """Note that the review is on screen, so that it stays there whatever becomes of it."""
        self._unasked, self._passes = None, 0

    def pass_over(self) -> None:
        """Skip to the next review, if this one opened automatically and turns out to have gone."""
        if self._unasked and self._passes < _MOST_PASSED:
            self._passes += 1
            self._passed.append(self._unasked)
            self.key = self._unasked = None
            self.point_to("")
            st.rerun()

    def refilter(self) -> None:
        """Go to the first page of hits. An open review that is not there gives way to the first."""
        self.position = 0
        self._turn_to(0)
        self.refresh()
        if self.key and self.key not in (entry.key for entry in self.shown):
            self.key, self.position = None, 0
            self.open_following()
            self.point_to(self.key or "")
            st.rerun()


def _review_in_url() -> str:
    return bare(st.query_params.get("review", "")).lower()
