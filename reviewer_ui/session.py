"""What belongs to one browser tab."""

from collections.abc import Callable
from typing import TypeVar, cast

import streamlit as st

from signoff import BlockingDesk

T = TypeVar("T")

# Background work waits this long, so as not to compete with the page that is being drawn.
DRAWING_SECONDS = 0.15


def own(kind: Callable[[], T]) -> T:
    """This tab's one instance of a class."""
    key = f"own-{kind.__qualname__}"
    if key not in st.session_state:
        st.session_state[key] = kind()
    return cast(T, st.session_state[key])


def desk() -> BlockingDesk:
    common = shared()
    return common.named(st.session_state.get("name", "").strip() or common.desk.name)


@st.cache_resource(on_release=BlockingDesk.close, show_spinner=False)
def shared() -> BlockingDesk:
    """Tabs share one desk, and so one copy of the queue. It outlives a tab that is closed."""
    return BlockingDesk()
