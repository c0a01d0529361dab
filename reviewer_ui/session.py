"""What belongs to one browser tab."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar, cast

import streamlit as st

from reviewer_ui.accounts import accounts
from signoff import BlockingDesk, Review
from signoff.rules import Policy, Rights

T = TypeVar("T")

# Background work waits this long, so as not to compete with the page that is being drawn.
DRAWING_SECONDS = 0.15


def own(kind: Callable[[], T]) -> T:
    """This tab's one instance of a class."""
    key = f"own-{kind.__qualname__}"
    if key not in st.session_state:
        st.session_state[key] = kind()
    return cast(T, st.session_state[key])


@dataclass
class Seat:
    """Whom the tab is for, on a team server."""

    token: str | None = field(default=None, repr=False)
    ticket: str | None = field(default=None, repr=False)
    issued_here: bool = False


def policy() -> Policy | None:
    return desk().snapshot().policy


def rights(review: Review) -> Rights | None:
    return Rights(known, review) if (known := policy()) else None


def desk() -> BlockingDesk:
    if token := own(Seat).token:
        return accounts().desk(token)
    common = shared()
    return common.named(st.session_state.get("name", "").strip() or common.desk.name)


@st.cache_resource(on_release=BlockingDesk.close, show_spinner=False)
def shared() -> BlockingDesk:
    """Tabs in which nobody is signed in share one desk, and so one copy of the queue."""
    return BlockingDesk()
