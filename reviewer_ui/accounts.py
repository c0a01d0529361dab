"""Who is signed in. Each token or single sign-on has a desk of its own.

A browser keeps only a ticket. The token stays in this process, and is forgotten with it.
"""

import secrets
import threading
import time
from dataclasses import dataclass, field

import streamlit as st
from cachetools import TTLCache

from reviewer_ui.token_renewal import RenewingDesk, Tokens
from signoff import BlockingDesk
from signoff.desk import in_background

TICKET_SECONDS = 12 * 3600
_CODE_SECONDS = 120
_IDLE_SECONDS = 900

Credential = str | Tokens


@dataclass
class _SignIn:
    token: Credential = field(repr=False)
    browser: str
    until: float


@dataclass
class Accounts:
    """The process's sign-ins: tickets, the one-time codes for them, and a desk per credential."""

    ticket_seconds: float = TICKET_SECONDS
    _tickets: dict[str, _SignIn] = field(default_factory=dict)
    _ended: TTLCache[str, Tokens] = field(default_factory=lambda: TTLCache(10_000, 600))
    """Ended single sign-ons by browser, kept until it has signed out at the provider."""
    _codes: dict[str, tuple[str, float]] = field(default_factory=dict)
    _desks: dict[Credential, tuple[BlockingDesk, float]] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def issue(self, token: Credential, browser: str = "") -> str:
        """Create a ticket for the token."""
        ticket, until = secrets.token_urlsafe(32), time.monotonic() + self.ticket_seconds
        with self._lock:
            self._tickets = _unexpired(self._tickets) | {ticket: _SignIn(token, browser, until)}
        return ticket

    def code_for(self, ticket: str) -> str:
        """Create a short-lived, one-time code, which a page is given in the ticket's place."""
        code, now = secrets.token_urlsafe(32), time.monotonic()
        with self._lock:
            self._codes = {key: held for key, held in self._codes.items() if held[1] > now}
            self._codes[code] = (ticket, now + _CODE_SECONDS)
        return code

    def redeem(self, code: str) -> str | None:
        """Use up a code and return its ticket, or None if it is unknown or has expired."""
        with self._lock:
            ticket, until = self._codes.pop(code, (None, 0.0))
        return ticket if until > time.monotonic() else None

    def token(self, ticket: str) -> Credential | None:
        """Return the ticket's credential, or None once its sign-in has ended."""
        held = self._tickets.get(ticket)
        return held.token if held and held.until > time.monotonic() else None

    def sign_out(self, browser: str, ticket: str) -> bool:
        """End every sign-in of this browser, and of the browser to which the ticket was given.

        Returns whether one was through a provider. `take_ended` then returns its tokens.
        """
        with self._lock:
            own = self._tickets.get(ticket)
            browsers = {browser, own.browser if own else ""} - {""}
            for key, held in list(self._tickets.items()):
                if key == ticket or held.browser in browsers:
                    del self._tickets[key]
                    if isinstance(held.token, Tokens):
                        self._ended[browser] = held.token
            return browser in self._ended

    def take_ended(self, browser: str) -> Tokens | None:
        return self._ended.pop(browser, None)

    def desk(self, token: Credential) -> BlockingDesk:
        """Return the credential's desk, creating it if need be. Also closes idle desks."""
        with self._lock:
            now = time.monotonic()
            desk = self._desks[token][0] if token in self._desks else _new_desk(token)
            self._desks[token] = (desk, now)
            for idle in [
                key for key, (_, used) in self._desks.items() if now - used > _IDLE_SECONDS
            ]:
                in_background(self._desks.pop(idle)[0].desk.close())
        return desk


def _new_desk(token: Credential) -> BlockingDesk:
    if isinstance(token, str):
        return BlockingDesk(token=token)
    blocking = BlockingDesk(token=token.token)
    blocking.desk = RenewingDesk(token)
    return blocking


def _unexpired(sign_ins: dict[str, _SignIn]) -> dict[str, _SignIn]:
    return {key: held for key, held in sign_ins.items() if held.until > time.monotonic()}


@st.cache_resource(show_spinner=False)
def accounts() -> Accounts:
    return Accounts()
