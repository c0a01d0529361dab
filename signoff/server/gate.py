"""The gate. It sees each request to the server's API after its auth, and serves our own API."""

import contextlib
import json
import uuid
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match, Mount
from starlette.types import Message, Receive, Scope, Send
from starlette.websockets import WebSocket

from signoff.errors import Invalid, Refused, SignoffError
from signoff.guard import callers, configuration
from signoff.protocol import API
from signoff.rules.people import MIDDLEWARE
from signoff.runtime.connection import translate_errors
from signoff.server import (
    api,
    commands,
    event_streams,
    read_requests,
    resources,
    routes,
    run_routing,
    threads,
)
from signoff.server.asgi import (
    ProblemResponse,
    always_reply,
    checked_body,
    parse_json_body,
    replay_body,
)
from signoff.server.exchange import Exchange
from signoff.server.reply_filter import ReplyFilter
from signoff.server.upstream import Identity, Upstream
from signoff.service import grant_lifecycle
from signoff.service.scheduler import Scheduler
from signoff.service.session import Session
from signoff.text import one_line

_HANDLERS = {
    "runs.create": run_routing.from_http,
    "commands": commands.from_http,
    **dict.fromkeys(
        [*routes.THREAD_READS, "assistants.read", "protocols"], read_requests.handle_read
    ),
    **dict.fromkeys(threads.CHANGES, threads.handle_thread_change),
}


class Gate:
    def __init__(self, upstream: Upstream, scheduler: Scheduler) -> None:
        self._upstream, self._scheduler = upstream, scheduler
        self._api = Mount(API, api.app)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            return await self._serve_websocket(scope, receive, send)
        return await always_reply(self._serve_http, scope, receive, send)

    async def _serve_http(self, scope: Scope, receive: Receive, send: Send) -> None:
        name, parts = routes.name_of(scope)
        try:
            if {".", ".."}.intersection(scope["path"].split("/")):
                raise Invalid("The path holds . or .., which another server may read otherwise.")
            if name == routes.ASSET:
                with translate_errors(self._scheduler.address):
                    return await self._upstream.call(Identity(), scope, receive, send)
            identity, session = await self._identify(scope)
            body = await checked_body(Request(scope, receive))
            if not session.caller.policy.stands_aside:
                scope, thread_id = _normalize_thread_id(scope, parts)
        except SignoffError as error:
            return await ProblemResponse(error)(scope, receive, send)
        if session.caller.policy.stands_aside:
            return await self._upstream.call(identity, scope, replay_body(body, receive), send)
        match, child = self._api.matches(scope)
        if match == Match.FULL:
            ours = {**scope, **child, api.SESSION: session, event_streams.IDENTITY: identity}
            return await self._api.handle(ours, replay_body(body, receive), send)
        request = Request({**scope, "path_params": parts}, receive)
        exchange = Exchange(self._upstream, identity, session, request, body, name, thread_id)

        async def answer(scope: Scope, receive: Receive, send: Send) -> None:
            reply, send = await self._dispatch(exchange), ReplyFilter(exchange, send)
            await (reply(scope, receive, send) if reply else exchange.relay(send))

        # A console reads whole conversations, and often from another machine.
        compresses = exchange.from_desk and name in routes.THREAD_READS
        with contextlib.closing(exchange):
            return await (api.compressing(answer) if compresses else answer)(scope, receive, send)

    async def _dispatch(self, exchange: Exchange) -> Response | None:
        """Run the route's handler. Returns the gate's own reply, or None if it was passed on."""
        try:
            with translate_errors(self._scheduler.address):
                if exchange.name == "protocols" and not self._upstream.in_process:
                    raise Refused("A gateway passes on no MCP or A2A: it cannot see what they do.")
                return await _HANDLERS.get(exchange.name, resources.handle_resource_request)(
                    exchange
                )
        except SignoffError as error:
            return None if exchange.begun else ProblemResponse(error)
        finally:
            if exchange.name not in routes.READS:
                exchange.session.service.stirred.set()

    async def _serve_websocket(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Serve a WebSocket.

        Commands that start a run would reach the server unseen, so they are answered here.
        """
        as_http = {**scope, "type": "http", "method": "POST"}
        try:
            identity, session = await self._identify(scope)
            if not self._upstream.in_process:
                raise Refused("A gateway passes on no WebSocket.")
            if not session.caller.bypasses_rules:
                raise Refused("It needs the role debugger.")
            thread_id = _normalize_thread_id(scope, routes.name_of(as_http)[1])[1]
            await session.check_visible(thread_id)
        except SignoffError as error:
            return await WebSocket(scope, receive, send).close(1008, one_line(str(error), 40))

        async def others() -> Message:
            while True:
                message = await receive()
                try:
                    command = parse_json_body((message.get("text") or "").encode())
                except (Invalid, RecursionError):
                    return message
                now = (await self._identify(scope))[1]
                if now.caller.policy.stands_aside or not commands.starts_a_run(command):
                    return message
                asked = Exchange(
                    self._upstream, identity, now, Request(as_http), b"", "", thread_id
                )
                reply = await commands.answer(asked, command)
                await send({"type": "websocket.send", "text": json.dumps(reply)})

        return await self._upstream.call(identity, scope, others, send)

    async def _identify(self, scope: Scope) -> tuple[Identity, Session]:
        identity = await self._upstream.sign_in(scope)
        config = await configuration.for_request(scope)
        caller = callers.identify(identity.user, identity.permissions, config)
        if MIDDLEWARE in caller.policy.you.roles and not scope["path"].startswith(f"{API}/calls"):
            raise Refused(f"A token with the role {MIDDLEWARE} is only for `Signoff()` in a graph.")
        await grant_lifecycle.note_roles(self._scheduler.service, caller)
        return identity, Session(self._scheduler, caller)


def _normalize_thread_id(scope: Scope, parts: dict[str, Any]) -> tuple[Scope, str]:
    """Normalize the thread id in the path. To some servers, each spelling is another thread."""
    if "thread_id" not in parts:
        return scope, ""
    try:
        usual = str(uuid.UUID(parts["thread_id"]))
    except ValueError:
        raise Invalid("Invalid thread ID: must be a UUID") from None
    return {**scope, "path": scope["path"].replace(parts["thread_id"], usual, 1)}, usual
