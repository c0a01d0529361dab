"""The gate. It sees each request to the server's API after its auth, and serves our own API."""

import contextlib
import json
import uuid
from typing import Any

from langgraph_api.auth.custom import normalize_user
from langgraph_api.utils import get_auth_ctx
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import Match, Mount
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket

from signoff.errors import Invalid, SignoffError
from signoff.guard import callers
from signoff.protocol import API
from signoff.runtime.connection import explained
from signoff.server import access, admission, api, commands, inprocess, routes
from signoff.server.asgi import ProblemResponse, checked_body, parsed, replaying
from signoff.server.inprocess import Exchange, Identity
from signoff.service.clock import Clock
from signoff.service.session import Session
from signoff.text import one_line


class Gate:
    def __init__(self, server: ASGIApp, clock: Clock) -> None:
        self._server, self._clock = server, clock
        self._api = Mount(API, api.app)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            return await self._socket(scope, receive, send)
        name, parts = routes.name_of(scope)
        if name == routes.ASSET:
            return await self._server(scope, receive, send)
        try:
            identity, session = await self._identify(scope)
            request = Request(scope, receive)
            body = await checked_body(request)
        except SignoffError as error:
            return await ProblemResponse(error)(scope, receive, send)
        match, child = self._api.matches(scope)
        if match == Match.FULL:
            ours = {**scope, **child, api.SESSION: session}
            return await self._api.handle(ours, replaying(body, receive), send)
        if session.caller.reads_all and name in routes.FOR_READERS:
            return await self._server(scope, replaying(body, receive), send)
        with contextlib.closing(Exchange(self._server, scope, receive, identity)) as exchange:
            try:
                with explained("this address"):
                    reply = await self._judge(session, identity, exchange, name, parts, request)
            except SignoffError as error:
                reply = None if exchange.begun else ProblemResponse(error)
            finally:
                if name not in routes.READS:
                    session.service.stirred.set()
            return await (reply(scope, receive, send) if reply else exchange.relay(send))

    async def _judge(
        self,
        session: Session,
        identity: Identity,
        exchange: Exchange,
        name: str,
        parts: dict[str, Any],
        request: Request,
    ) -> Response | None:
        """Returns the gate's own reply, or None once the exchange has begun."""
        thread_id, body = _thread_in(parts), await request.body()
        if name == "runs.create":
            return await admission.from_http(session, thread_id, parsed(body), exchange)
        if name == "commands" and commands.starts_a_run(command := parsed(body)):
            reply = await commands.answer(session, thread_id, command, self._server, identity)
            return Response(json.dumps(reply), media_type="application/json")
        body = inprocess.encoded(command) if name == "commands" else body
        asked = access.Asked(name, thread_id, body, request.query_params)
        return await access.authorize(session, asked, exchange)

    async def _socket(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Commands that start a run would reach the server unseen, so they are answered here."""
        try:
            identity, session = await self._identify(scope)
            thread_id = _thread_in(routes.name_of({**scope, "type": "http", "method": "POST"})[1])
        except SignoffError as error:
            return await WebSocket(scope, receive, send).close(1008, one_line(str(error), 40))
        if not session.caller.free:
            return await WebSocket(scope, receive, send).close(1008, "It needs the role debugger.")

        async def others() -> Message:
            while True:
                message = await receive()
                try:
                    command = parsed((message.get("text") or "").encode())
                except (Invalid, RecursionError):
                    return message
                if not commands.starts_a_run(command):
                    return message
                now = (await self._identify(scope))[1]
                reply = await commands.answer(now, thread_id, command, self._server, identity)
                await send({"type": "websocket.send", "text": json.dumps(reply)})

        return await self._server(scope, others, send)

    async def _identify(self, scope: Scope) -> tuple[Identity, Session]:
        """MCP, A2A, graphs and a project's routes call without auth, which earns them no trust."""
        headers = HTTPConnection(scope).headers
        if "user" in scope:
            user, permissions = scope["user"], scope["auth"].scopes
        elif outer := get_auth_ctx():
            user, permissions = outer.user, outer.permissions
        else:
            given, permissions = await callers.of_inner_call(dict(scope["headers"]))
            user = normalize_user(given)
        caller = await callers.identify(user, permissions)
        identity = Identity(user, permissions, dict(headers))
        return identity, Session(self._clock, caller)


def _thread_in(parts: dict[str, Any]) -> str:
    """In one spelling, of the many that the server takes."""
    try:
        return str(uuid.UUID(parts["thread_id"])) if "thread_id" in parts else ""
    except ValueError:
        raise Invalid("Invalid thread ID: must be a UUID") from None
