"""What belongs to one browser tab: its desk, and the decisions it is working on."""

from dataclasses import dataclass, field

import streamlit as st

from signoff import BlockingDesk, Outcome, SignoffError
from signoff.reviews import DecisionType


@dataclass
class Draft:
    """A review as this tab is deciding it."""

    chosen: dict[int, DecisionType] = field(default_factory=dict)
    """By the action's position."""
    opened: bool = False
    error: SignoffError | None = None
    outcome: Outcome | None = None


@st.cache_resource(scope="session", on_release=BlockingDesk.close, show_spinner=False)
def desk() -> BlockingDesk:
    return BlockingDesk()


def draft(review_id: str) -> Draft:
    drafts: dict[str, Draft] = st.session_state.setdefault("drafts", {})
    return drafts.setdefault(review_id, Draft())


def drafts_on(thread_id: str) -> list[Draft]:
    drafts: dict[str, Draft] = st.session_state.get("drafts", {})
    return [draft for key, draft in drafts.items() if key.startswith(thread_id)]
