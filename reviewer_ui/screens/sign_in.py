"""Signing in to a team server, with a token or through the identity provider."""

import json
import secrets
from pathlib import Path
from urllib.parse import urlencode

import streamlit as st

from reviewer_ui import browser, providers, safe_html, session, single_sign_on
from reviewer_ui.accounts import accounts
from reviewer_ui.cookies import BROWSER, TICKET, TICKET_ROUTE
from reviewer_ui.i18n import t
from reviewer_ui.safe_html import notice, tag
from reviewer_ui.session import TabSignIn
from reviewer_ui.views import problems
from signoff import BlockingDesk, SignoffError
from signoff.errors import SignedOut
from signoff.settings import ClientSettings

_NOT_PERSONAL = ("language", "chosen-language", "name", "after")
_TICKET_SCRIPT = (Path(browser.__file__).parent / "ticket.js").read_text("utf-8")


def sync_session() -> None:
    """Work out who is signed in. If that has changed, clear the last person's state in this tab."""
    seat = session.per_tab(TabSignIn)
    if seat.ticket is None:
        seat.ticket, seat.browser = _cookie(TICKET), _cookie(BROWSER) or secrets.token_urlsafe()
    if (token := seat.valid_token()) != seat.token:
        for key in [key for key in st.session_state if key not in _NOT_PERSONAL]:
            if st.session_state[key] is not seat:
                del st.session_state[key]
        seat.token = token


def _cookie(name: str) -> str:
    value = st.context.cookies.get(name)
    return value if isinstance(value, str) else ""


def needed() -> bool:
    """Whether the tab must sign in, or its sign-in has changed."""
    seat, pulse = session.per_tab(TabSignIn), session.desk().pulse()
    if isinstance(pulse.error, SignedOut) or seat.valid_token() != seat.token:
        return True
    return not seat.token and bool(pulse.policy and pulse.policy.team)


def draw_if_needed() -> bool:
    """Draw the sign-in page, or any other that must come first. Returns whether there was one."""
    own, seat = ClientSettings(), session.per_tab(TabSignIn)
    if seat.leaves_for:
        _redirect(seat.leaves_for)
        return True
    if seat.code:
        _hand_over_ticket(seat)
        return True
    try:
        # The console's own credentials must show nothing until the server is known to have no team.
        shares = not seat.token and (own.token or own.langsmith_api_key)
        policy = session.shared_desk().policy(max_age=60) if shares else None
        if not (policy and policy.team) and not needed():
            return False
    except SignedOut:
        pass
    except SignoffError as error:
        safe_html.draw(problems.problem(error))
        _poll_until_reachable()
        return True
    with st.container(horizontal=True, horizontal_alignment="center").container(width=420):
        _draw(seat)
    if seat.token:  # the server may come to accept it again
        _poll_until_reachable()
    return True


def _redirect(route: str) -> None:
    """Send this tab to a route. `st.link_button` would open another tab."""
    st.html(f"<script>location.assign({json.dumps(route)})</script>", unsafe_allow_javascript=True)


def _hand_over_ticket(seat: TabSignIn) -> None:
    def done() -> None:
        seat.code = ""

    component = st.components.v2.component("ticket", js=_TICKET_SCRIPT)
    data = json.dumps({"route": TICKET_ROUTE, "code": seat.code})
    component(data=data, key="ticket", on_done_change=done)


@st.fragment(run_every=2)
def _poll_until_reachable() -> None:
    if not session.desk().pulse().error and st.session_state.pop("waited", False):
        st.rerun()
    st.session_state["waited"] = True


def _draw(seat: TabSignIn) -> None:
    ended = notice("warning", t("Your sign-in is no longer valid.")) if seat.token else None
    why = session.desk().pulse().error if seat.token else None
    safe_html.draw(tag("h1", t("Sign in to Signoff")), ended, problems.cause(why) if why else None)
    if single_sign_on.FAILED in st.query_params:
        advice = t("Try again. If you did not cancel it yourself, the console's log says why.")
        safe_html.draw(notice("bad", t("Single sign-on did not succeed."), tag("p", advice)))
    for name in providers.names():
        label = t("Sign in with single sign-on") + (f" ({safe_html.label(name)})" if name else "")
        if st.button(label, width="stretch"):
            query = urlencode({"provider": name, "review": st.query_params.get("review", "")})
            _redirect(f"{single_sign_on.SIGN_IN}?{query}")
    with st.form("sign-in", clear_on_submit=True):
        typed = st.text_input(t("Token"), type="password", autocomplete="current-password")
        if st.form_submit_button(t("Sign in"), type="primary"):
            _sign_in(seat, typed.strip())
    safe_html.draw(tag("p.quiet", t("Whoever runs this server makes one with `signoff user add`.")))


def _sign_in(seat: TabSignIn, token: str) -> None:
    try:
        if not token:  # a desk would fall back on the console's own
            raise SignedOut
        with BlockingDesk(token=token) as desk:
            desk.policy()
    except SignedOut:
        safe_html.draw(notice("bad", t("The server does not know this token.")))
    except SignoffError as error:
        safe_html.draw(problems.problem(error))
    else:
        seat.ticket = accounts().issue(token, seat.browser)
        seat.code = accounts().code_for(seat.ticket)
        st.query_params.pop(single_sign_on.FAILED, None)
        st.rerun()


def sign_out() -> None:
    """Sign out every tab of this browser."""
    seat = session.per_tab(TabSignIn)
    if accounts().sign_out(seat.browser, seat.ticket or ""):
        seat.leaves_for = single_sign_on.SIGN_OUT
    st.query_params.clear()
