"""A caller's request, passed on to the server. Its reply is held until the gate lets it go."""

import asyncio
import json
from dataclasses import dataclass, field
from typing import Any

import httpx
from langgraph_sdk.client import LangGraphClient
from starlette.requests import Request
from starlette.types import Message, Send

from signoff.errors import Invalid, SignoffError, Stale, Unreachable
from signoff.reviews.json_values import Json
from signoff.rules import Caller
from signoff.runtime.connection import FROM_DESK
from signoff.server.asgi import parse_json_body, replay_body
from signoff.server.upstream import Identity, Upstream
from signoff.service.session import Session
from signoff.text import one_line


@dataclass
class Exchange:
    upstream: Upstream
    identity: Identity
    session: Session
    request: Request
    body: bytes
    name: str
    """The name of its route, from `routes.name_of`."""
    thread_id: str
    _messages: asyncio.Queue[Message | Exception | None] = field(
        default_factory=lambda: asyncio.Queue(1)
    )
    _held: list[Message] = field(default_factory=list)
    _has_status: asyncio.Event = field(default_factory=asyncio.Event)
    _task: asyncio.Task[None] | None = None

    @property
    def caller(self) -> Caller:
        return self.session.caller

    @property
    def client(self) -> LangGraphClient:
        """A client that calls the server as the caller, and so meets the handlers of its auth."""
        return self.upstream.client(self.identity)

    @property
    def from_desk(self) -> bool:
        return FROM_DESK in self.request.headers

    @property
    def from_within(self) -> bool:
        """Whether MCP, A2A, a graph or a project's route has made it."""
        return self.upstream.in_process and "user" not in self.request.scope

    @property
    def begun(self) -> bool:
        return bool(self._held)

    @property
    def is_accepted(self) -> bool:
        """Whether the reply that is held tells of success."""
        return self.begun and self._held[0]["status"] < 400

    def given(self) -> Json:
        """Parse the request's body as a JSON object."""
        return parse_json_body(self.body)

    async def begin(self, body: Any = None, identity: Identity | None = None) -> httpx.Headers:
        """Send the request on, and return the reply's headers. Raises if the server refuses it.

        Give the `body` that the gate has read, so that the server cannot read it in another way.
        """
        sent = self.body if body is None else json.dumps(body).encode()
        self._task = asyncio.create_task(self._serve(sent, identity or self.identity))
        if not (start := await self._next()):
            raise Unreachable("The server is stopping, and gave no reply. Try again.")
        self._has_status.set()
        if (status := start["status"]) < 400:
            return httpx.Headers(start["headers"])
        while await self._next():
            pass
        said = b"".join(each.get("body", b"") for each in self._held).decode(errors="replace")
        kind = Stale if status == 409 else Invalid if status < 500 else SignoffError
        refusal = kind(f"The server refused it with status {status}: {one_line(said, 500)}")
        refusal.status = status
        raise refusal

    async def relay(self, send: Send) -> None:
        """Send the server's reply on to the caller."""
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
        receive = replay_body(body, self._receive_after_status)
        try:
            await self.upstream.call(identity, self.request.scope, receive, self._messages.put)
        except Exception as error:
            await self._messages.put(error)
        else:
            await self._messages.put(None)

    async def _receive_after_status(self) -> Message:
        """Keep it from the server that the caller has left, until it has said what it did.

        It would drop its reply, although the run may have started.
        """
        await self._has_status.wait()
        return await self.request.receive()
