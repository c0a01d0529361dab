"""Controls to approve a review and also grant later calls of its tools in its thread."""

import functools
from collections.abc import Callable
from datetime import timedelta

import streamlit as st

from reviewer_ui import safe_html
from reviewer_ui.forms.drafts import Draft
from reviewer_ui.i18n import format_duration, t
from reviewer_ui.safe_html import tag
from signoff.rules import Rights, grant_rules

_USUAL_SECONDS, _MARKED = (900, 3600, 4 * 3600, 86400), 3600


def offer(draft: Draft, rights: Rights | None) -> None:
    """Draw the button that begins a grant, if a rule allows this person one."""
    if rights and grant_rules.max_grant_seconds(rights):
        begin = functools.partial(setattr, draft, "granting", True)
        draft.button(t("Approve for a while…"), "grant", begin)


def choose(draft: Draft, rights: Rights) -> Callable[[], timedelta]:
    """Draw what would be granted and a choice of durations. Returns a function that reads it."""
    longest, key = grant_rules.max_grant_seconds(rights), draft.key("lasts")
    choices = [*(each for each in _USUAL_SECONDS if each < longest), longest]
    said = t(
        "This also approves each later call of {tools} in this thread, whatever its arguments, "
        "while it falls under the same rule. You can revoke that under Grants.",
        tools=", ".join(grant_rules.grantable_tools(rights)),
    )
    safe_html.draw(tag("p", said))
    marked = sum(each <= _MARKED for each in choices[1:])
    st.radio(t("For how long"), choices, marked, format_duration, key, horizontal=True)
    return lambda: timedelta(seconds=st.session_state[key])
