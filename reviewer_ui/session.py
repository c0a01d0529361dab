"""Per-tab state: who is signed in, their desk, and their rights."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeVar, cast

import streamlit as st

from reviewer_ui.accounts import Credential, accounts
from signoff import BlockingDesk, Review
from signoff.rules import Policy, Rights

T = TypeVar("T")

# Background work waits this long, so as not to compete with the page that is being drawn.
DRAWING_SECONDS = 0.15


def per_tab(kind: Callable[[], T]) -> T:
    """Return this tab's one instance of a class, creating it on first use."""
    key = f"own-{kind.__qualname__}"
    if key not in st.session_state:
        st.session_state[key] = kind()
    return cast(T, st.session_state[key])


@dataclass
class TabSignIn:
    """A tab's sign-in to a team server."""

    token: Credential | None = field(default=None, repr=False)
    ticket: str | None = field(default=None, repr=False)
    code: str = field(default="", repr=False)
    """The one-time code, held until the browser has traded it for the ticket's cookie."""
    browser: str = ""
    leaves_for: str = ""
    """The route to which the tab is being redirected."""

    def valid_token(self) -> Credential | None:
        """Return the ticket's current credential.

        It differs from `token` once someone has signed in or out, in this tab or another.
        """
        return accounts().token(self.ticket or "")


def policy() -> Policy | None:
    return desk().pulse().policy


def may_read_trail() -> bool:
    """Whether this person may read the trail: on a team server, that takes a role."""
    known = policy()
    return not (known and known.team) or bool(known.you.roles)


def rights(review: Review) -> Rights | None:
    return Rights(known, review, datetime.now(UTC)) if (known := policy()) else None


def desk() -> BlockingDesk:
    seat = per_tab(TabSignIn)
    if seat.token:
        if seat.ticket is not None and seat.valid_token() != seat.token:
            st.rerun()  # before a click that was already on its way can act in their name
        return accounts().desk(seat.token)
    common = shared_desk()
    return common.named(st.session_state.get("name", "").strip() or common.desk.name)


@st.cache_resource(on_release=BlockingDesk.close, show_spinner=False)
def shared_desk() -> BlockingDesk:
    """Return the one desk for all tabs in which nobody is signed in."""
    return BlockingDesk()
