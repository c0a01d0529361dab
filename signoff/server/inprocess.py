"""Calling the server that the gate runs in, from behind the gate."""

import asyncio
import contextvars
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import httpx
from langgraph_api.auth.custom import normalize_user
from langgraph_api.utils import get_auth_ctx, set_auth_ctx
from langgraph_sdk.client import LangGraphClient
from starlette.authentication import AuthCredentials
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from signoff.guard import callers
from signoff.runtime.runs import RunRow
from signoff.server import routes
from signoff.server.upstream import Identity

log = logging.getLogger("signoff.server")


@dataclass
class InProcess:
    app: ASGIApp
    in_process: bool = True
    is_aegra: bool = False

    async def sign_in(self, scope: Scope) -> Identity:
        """Identify the caller.

        MCP, A2A, graphs and a project's routes call without auth, which earns them no trust.
        """
        headers = dict(HTTPConnection(scope).headers)
        if "user" in scope:
            return Identity(scope["user"], scope["auth"].scopes, headers)
        if outer := get_auth_ctx():
            return Identity(outer.user, outer.permissions, headers)
        if user := await callers.authenticate_inner_call(scope):
            return Identity(normalize_user(user), user.get("permissions", ()), headers)
        return Identity(headers=headers)

    async def call(self, identity: Identity, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request on as `identity`, which the server keeps in a context variable."""
        user = identity.user
        user = normalize_user(user) if isinstance(user, dict | str) else user
        auth = None if user is None else AuthCredentials(list(identity.permissions))
        set_auth_ctx(user, auth)
        theirs = [
            (k.encode(), str(v).encode("latin-1", "replace")) for k, v in identity.headers.items()
        ]
        headers = [(k, v) for k, v in scope["headers"] if k in (b"content-type", b"accept")]
        inner = {key: value for key, value in scope.items() if key not in ("user", "auth")}
        inner |= {"user": user, "auth": auth} if auth else {}
        await self.app(inner | {"headers": headers + theirs}, receive, send)

    def client(self, identity: Identity) -> LangGraphClient:
        return self._client(lambda _: identity)

    def as_requester(self, rows: Sequence[RunRow]) -> LangGraphClient:
        """Return a client that starts runs as the requester, and does all else as the server.

        The requester's auth need not let them write the state that a run begins from.
        """
        requester = Identity.of_requester(rows)
        return self._client(
            lambda scope: requester if routes.name_of(scope)[0] == "runs.create" else Identity()
        )

    def _client(self, identity_for: Callable[[Scope], Identity]) -> LangGraphClient:
        async def serve(scope: Scope, receive: Receive, send: Send) -> None:
            calling = self.call(identity_for(scope), scope, receive, send)
            try:
                await asyncio.create_task(calling, context=contextvars.Context())
            except Exception:
                log.info("%s %s failed", scope["method"], scope["path"], exc_info=True)
                raise

        # What a route raises is a reply with status 500, as for any client.
        transport = httpx.ASGITransport(serve, raise_app_exceptions=False)
        http = httpx.AsyncClient(
            base_url="http://api", transport=transport, timeout=None, trust_env=False
        )
        return LangGraphClient(http)
