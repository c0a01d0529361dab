"""How often a tab refreshes. The console is one process, so its tabs share a budget."""

import math
import threading
import time
from collections.abc import Callable

import streamlit as st
from cachetools import TTLCache

REFRESHES_A_SECOND = 10
_SILENT_SECONDS = 30
_FEW_TABS, _QUICK_SECONDS = 4, 0.4


class Tabs:
    """Counts the open tabs. A closed one sends no notice, so it is dropped after a silence."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._heard = TTLCache[object, None](math.inf, _SILENT_SECONDS, clock)
        self._lock = threading.Lock()

    def seconds(self, tab: object) -> float:
        """Note that the tab is open, and return the seconds between its refreshes."""
        with self._lock:
            self._heard[tab] = None
            count = len(self._heard)
        return _QUICK_SECONDS if count <= _FEW_TABS else math.ceil(count / REFRESHES_A_SECOND)


@st.cache_resource(show_spinner=False)
def tabs() -> Tabs:
    return Tabs()


def interval() -> float:
    return tabs().seconds(st.session_state.setdefault("tab", object()))


def refreshing(draw: Callable[[], None], key: str) -> None:
    """Run `draw` in a fragment that refreshes on a timer.

    Use one per page: a small refresh is nearly as much work for a browser as a large one.
    """
    seconds = interval()

    @st.fragment(run_every=seconds, key=key)
    def refresh() -> None:
        draw()
        if interval() != seconds:
            st.rerun()  # only a whole drawing can set the browser's timer

    refresh()
