"""Calling the server that the gate runs in, from behind the gate."""

import asyncio
import contextvars
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import httpx
from langgraph_api.auth.custom import normalize_user
from langgraph_api.utils import set_auth_ctx
from langgraph_sdk.client import LangGraphClient
from starlette.authentication import AuthCredentials
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signoff.errors import Invalid, SignoffError, Stale
from signoff.runtime import runs
from signoff.server.asgi import replaying
from signoff.text import one_line

log = logging.getLogger("signoff.server")


@dataclass(frozen=True)
class Identity:
    """As whom a request is made. A run's graph sees the user, and the `x-` headers."""

    user: Any = None
    permissions: Sequence[str] = ()
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of_requester(cls, rows: Sequence[runs.RunRow]) -> "Identity":
        task = runs.task_of(rows)
        given = task["kwargs"]["config"].get("configurable", {}) if task else {}
        context = (task["kwargs"].get("context") or {}) if task else {}
        user = given.get("langgraph_auth_user")
        headers = {k: v for k, v in given.items() if k.startswith("x-") and k not in context}
        return cls(
            user and normalize_user(user), given.get("langgraph_auth_permissions") or (), headers
        )

    async def calls(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        """Only in a task of its own: the server keeps its caller in a context variable."""
        auth = None if self.user is None else AuthCredentials(list(self.permissions))
        set_auth_ctx(self.user, auth)
        theirs = [
            (k.encode(), str(v).encode("latin-1", "replace")) for k, v in self.headers.items()
        ]
        headers = [(k, v) for k, v in scope["headers"] if k in (b"content-type", b"accept")]
        inner = {key: value for key, value in scope.items() if key not in ("user", "auth")}
        inner |= {"user": self.user, "auth": auth} if auth else {}
        await app(inner | {"headers": headers + theirs}, receive, send)


def client(app: ASGIApp, identity: Identity) -> LangGraphClient:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        calling = identity.calls(app, scope, receive, send)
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


class Exchange:
    """A caller's request, passed on to the server. Its reply is held until the gate lets it go."""

    def __init__(self, app: ASGIApp, scope: Scope, receive: Receive, caller: Identity) -> None:
        self._app, self._scope, self._receive, self._caller = app, scope, receive, caller
        self._messages = asyncio.Queue[Message | Exception | None](1)
        self._held: list[Message] = []
        self._task: asyncio.Task[None] | None = None

    async def begin(self, body: bytes, identity: Identity | None = None) -> httpx.Headers:
        """Returns once the server has taken the request, and raises if it has not."""
        self._task = asyncio.create_task(self._serve(body, identity or self._caller))
        start = await self._next()
        assert start
        if (status := start["status"]) < 400:
            return httpx.Headers(start["headers"])
        while await self._next():
            pass
        said = one_line(b"".join(each.get("body", b"") for each in self._held).decode(), 500)
        kind = Stale if status == 409 else Invalid if status < 500 else SignoffError
        raise kind(f"The server refused it with status {status}: {said}")

    @property
    def begun(self) -> bool:
        return bool(self._held)

    async def relay(self, send: Send) -> None:
        assert self._task
        while self._held or (
            not (self._task.done() and self._messages.empty()) and await self._next()
        ):
            await send(self._held.pop(0))

    def close(self) -> None:
        if self._task:
            self._task.cancel()

    async def _next(self) -> Message | None:
        if isinstance(message := await self._messages.get(), Exception):
            raise message
        self._held += [message] if message else []
        return message

    async def _serve(self, body: bytes, identity: Identity) -> None:
        try:
            await identity.calls(
                self._app, self._scope, replaying(body, self._receive), self._messages.put
            )
        except Exception as error:
            await self._messages.put(error)
        else:
            await self._messages.put(None)


def encoded(body: Any) -> bytes:
    """What the gate has read, so that the server cannot read the bytes in another way."""
    return json.dumps(body).encode()
