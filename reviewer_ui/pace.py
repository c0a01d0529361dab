"""How often a tab refreshes. The console is one process, so its tabs share a budget."""

import threading
import time
from collections.abc import Callable

import streamlit as st

REFRESHES_A_SECOND = 10
_SILENT_SECONDS = 30


class Tabs:
    """Those that are open. One that has been closed says nothing; it only falls silent."""

    def __init__(self) -> None:
        self._heard: dict[object, float] = {}
        self._lock = threading.Lock()

    def seconds(self, tab: object, now: float) -> int:
        """Between two refreshes of this one."""
        with self._lock:
            self._heard = {t: at for t, at in self._heard.items() if now - at < _SILENT_SECONDS}
            self._heard[tab] = now
            return -(-len(self._heard) // REFRESHES_A_SECOND)


@st.cache_resource(show_spinner=False)
def tabs() -> Tabs:
    return Tabs()


def interval() -> int:
    return tabs().seconds(st.session_state.setdefault("tab", object()), time.monotonic())


def refreshing(draw: Callable[[], None], key: str) -> None:
    """One to a page: a small refresh is nearly as much work for a browser as a large one."""
    seconds = interval()

    @st.fragment(run_every=seconds, key=key)
    def refresh() -> None:
        draw()
        if interval() != seconds:
            st.rerun()  # only a whole drawing can set the browser's timer

    refresh()
