"""The gate and the API as a process of their own, before any LangGraph server."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

import httpx
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse
from starlette.routing import Match, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from signoff.errors import SignoffError, Unreachable
from signoff.guard.callers import STUDIO
from signoff.runtime.connection import FROM_DESK, UPSTREAM, credentials, translate_errors
from signoff.server import slack
from signoff.server.asgi import ProblemResponse
from signoff.server.gate import Gate
from signoff.server.lifespan import running_service
from signoff.server.proxy import Proxy
from signoff.server.public_routes import public_routes
from signoff.server.upstream import Identity
from signoff.settings import GATEWAY_FILE, ServerSettings, private_home

_STUDIO_ONLY = {
    "allow_origin_regex": STUDIO.pattern,
    "allow_methods": ["*"],
    "allow_headers": ["*"],
    "allow_credentials": True,
    "expose_headers": ["x-pagination-total", "x-pagination-next", "content-location"],
}


@contextlib.asynccontextmanager
async def gateway(url: str, *, local: bool, cors: Any) -> AsyncIterator[ASGIApp]:
    """Run the service, and yield the gateway's ASGI app.

    `local` says that only this machine can reach it, and `cors` is as in `langgraph.json`.
    """
    settings = ServerSettings()
    token = settings.upstream_token and settings.upstream_token.get_secret_value()
    async with contextlib.AsyncExitStack() as running:
        proxy = Proxy(url, credentials(token or None), local=local, cors=cors)
        try:
            await running.enter_async_context(proxy)
        except httpx.TransportError:
            raise Unreachable(
                f"No server answers at {url}. Start it first, or check --upstream."
            ) from None
        where = settings.ledger or private_home() / GATEWAY_FILE
        service = running_service(where, proxy.client(Identity()), UPSTREAM, durable=True)
        scheduler = await running.enter_async_context(service)
        endpoint = await running.enter_async_context(slack.SlackEndpoint(scheduler).running())
        served = _with_public_routes(
            Gate(proxy, scheduler), proxy, public_routes(scheduler, endpoint)
        )
        yield CORSMiddleware(served, **cors or _STUDIO_ONLY)


def _with_public_routes(gate: Gate, proxy: Proxy, routes: list[Route]) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        for route in routes:
            if route.matches(scope)[0] == Match.FULL:
                return await route.handle(scope, receive, send)
        if (scope.get("method"), scope["path"]) not in (("GET", "/ok"), ("GET", "/info")):
            return await gate(scope, receive, send)
        try:
            with translate_errors(UPSTREAM):
                info = await proxy.client(Identity()).http.get("/info")
        except SignoffError as error:
            return await ProblemResponse(error)(scope, receive, send)
        if FROM_DESK.encode() in dict(scope["headers"]):  # a desk sees any server as LangGraph's
            info = {}
        reply = JSONResponse({"ok": True} if scope["path"] == "/ok" else info)
        return await reply(scope, receive, send)

    return serve
