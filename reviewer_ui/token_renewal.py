"""Renew the short-lived tokens of a sign-in through an identity provider."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from typing import Any

import jwt

from reviewer_ui.providers import Provider
from signoff import Desk, SignoffError
from signoff.desk import ChangeFeed
from signoff.errors import Invalid, SignedOut

log = logging.getLogger("signoff.console")

_RETRY_SECONDS = 5
_TEMPORARY_ERRORS = ("temporarily_unavailable", "server_error", "too_many_requests", "slow_down")


class Tokens:
    """One sign-in's tokens. They leave this process only for the server and the provider.

    Times count from a token's arrival, so the provider's clock does not matter.
    """

    def __init__(
        self, provider: Provider, reply: Mapping[str, Any], clock: Callable[[], float] = time.time
    ) -> None:
        self.provider, self._clock = provider, clock
        self.first_id_token: str = reply["id_token"]
        """The ID token that tells the provider whom to sign out, even once it has expired."""
        self._refresh_token: str | None = None
        self._refused = False
        self._renewing: asyncio.Task[None] | None = None
        self._store_reply(reply)

    async def current(self) -> str:
        """Return a valid token.

        Halfway through its life the next is fetched. Only an expired one makes callers wait.
        """
        if self._refresh_token and not self._renewing and self._clock() >= self._renew_at:
            self._renewing = asyncio.create_task(self._renew())
        if self._renewing and self._clock() >= self._expires_at:
            # Most providers take a refresh token once, so its reply must outlive this caller.
            await asyncio.shield(self._renewing)
        if self._refused:
            raise SignedOut("Sign-in needed: the identity provider has ended this sign-in.")
        if self._clock() < self._expires_at:
            return self.token
        if self._refresh_token:
            raise SignoffError("The identity provider does not answer. This page keeps trying.")
        raise SignedOut(
            "Sign-in needed: the token has expired, and the identity provider gave no refresh "
            "token. Whoever runs this console can ask it for offline access."
        )

    async def _renew(self) -> None:
        try:
            grant = {"grant_type": "refresh_token", "refresh_token": self._refresh_token}
            self._store_reply(await self.provider.client.fetch_access_token(**grant))
        except Exception as error:  # Authlib passes on errors of whichever HTTP client it found
            code = getattr(error, "error", None)
            log.warning("A sign-in was not renewed: %r", code or type(error).__name__)
            if isinstance(error, Invalid) or (code and code not in _TEMPORARY_ERRORS):
                self._refused, self._refresh_token = True, None
            self._renew_at = self._clock() + _RETRY_SECONDS
        finally:
            self._renewing = None

    def _store_reply(self, reply: Mapping[str, Any]) -> None:
        token: str = reply.get(self.provider.sends, "")
        try:  # the server checks it
            claims = jwt.decode(token, options={"verify_signature": False})
            seconds = claims["exp"] - claims.get("iat", self._clock())
        except (jwt.PyJWTError, KeyError):
            raise Invalid(
                f"The provider's {self.provider.sends} is no JWT, so the server cannot check it. "
                "Change expose_tokens in .streamlit/secrets.toml, or ask for an audience."
            ) from None
        seconds = min(seconds, float(reply.get("expires_in", seconds)))  # Entra backdates iat
        self.token, now = token, self._clock()
        self._renew_at, self._expires_at = now + seconds / 2, now + seconds
        self._refresh_token = reply.get("refresh_token") or self._refresh_token


class RenewingDesk(Desk):
    """A desk that sends the sign-in's current token with each request."""

    def __init__(self, tokens: Tokens) -> None:
        async def authorize(request: Any) -> None:
            request.headers["Authorization"] = f"Bearer {await tokens.current()}"

        super().__init__(token=tokens.token)
        self._client.http.client.event_hooks["request"].append(authorize)
        self._tokens, self._listens_with = tokens, tokens.token
        self._checking: asyncio.Task[None] | None = None

    async def pulse(self) -> ChangeFeed:
        """Return the change feed, and renew the token if that is due.

        Listening makes no requests, so this is where a token is renewed in a quiet tab.
        """
        if not self._checking or self._checking.done():
            self._checking = asyncio.create_task(self._listen_with_current_token())
        return await super().pulse()

    async def _listen_with_current_token(self) -> None:
        try:
            token = await self._tokens.current()
        except SignoffError:  # reconnecting will hit the same error, and report it
            token = ""
        if token != self._listens_with:
            self._listens_with = token
            self._listener.reconnect()
