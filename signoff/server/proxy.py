"""Passing requests on to a LangGraph server in another process."""

import asyncio
import contextlib
import json
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, Self
from urllib.parse import quote

import httpx
from langgraph_sdk.client import LangGraphClient
from starlette.requests import HTTPConnection, Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from signoff.guard import callers
from signoff.runtime import aegra
from signoff.runtime.connection import (
    FROM_DESK,
    REPLY_SECONDS,
    UPSTREAM,
    client_for,
    http_options,
    too_slow,
)
from signoff.server import routes
from signoff.server.upstream import Identity

_PASSED_ON = ("accept", "content-type", "last-event-id", "prefer")
_CREDENTIALS = ("x-api-key", "x-auth-scheme")
_PASSED_BACK = ("content-type", "content-location", "location", "cache-control", "retry-after")


class Proxy:
    """The `Upstream` of a gateway. The server sees one identity: the gateway's."""

    in_process = False
    is_aegra = False

    def __init__(self, url: str, credentials: Mapping[str, str], *, local: bool, cors: Any) -> None:
        self._local, self._cors = local, cors
        self._client = client_for(url, credentials)
        self._for_desks = client_for(url, credentials).http.client
        # A stream may be silent for as long as a step takes.
        options: dict[str, Any] = http_options(url) | {
            "timeout": httpx.Timeout(REPLY_SECONDS, connect=5, read=None)
        }
        self._http = httpx.AsyncClient(headers=credentials, **options)

    async def __aenter__(self) -> Self:
        self.is_aegra = aegra.is_aegra(await self._http.get("/info", timeout=REPLY_SECONDS))
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(self._client.aclose(), self._for_desks.aclose(), self._http.aclose())

    async def sign_in(self, scope: Scope) -> Identity:
        user = await callers.authenticate(scope, local=self._local, cors=self._cors)
        headers = dict(HTTPConnection(scope).headers)
        return Identity(SimpleNamespace(**user), user.get("permissions", ()), headers)

    def client(self, identity: Identity) -> LangGraphClient:
        return self._client

    async def call(self, identity: Identity, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            async with asyncio.timeout(REPLY_SECONDS):
                reply = await self._send(identity, request, await request.body())
        except TimeoutError:
            raise too_slow(UPSTREAM) from None
        async with contextlib.aclosing(reply):
            headers = {k: v for k, v in reply.headers.items() if k in _PASSED_BACK or k[:2] == "x-"}
            response = StreamingResponse(reply.aiter_bytes(), reply.status_code, headers)
            # Only under an older ASGI version does the response notice that its client left.
            listening = {**scope, "asgi": {"spec_version": "2.3"}}
            await response(listening, receive, send)

    async def _send(self, identity: Identity, request: Request, body: bytes) -> httpx.Response:
        """Forward the request.

        A desk is shown Aegra as LangGraph's own server, and any other client as it is.
        """
        adapted = self.is_aegra and FROM_DESK in request.headers
        if self.is_aegra and not adapted and routes.name_of(request.scope)[0] == "runs.create":
            body = json.dumps(aegra.request_for_run(json.loads(body))).encode()
        headers = {k: v for k, v in request.headers.items() if k in _PASSED_ON}
        headers |= {
            key: str(value)
            for key, value in identity.headers.items()
            if key.startswith("x-") and key not in _CREDENTIALS
        }
        http = self._for_desks if adapted else self._http
        outgoing = http.build_request(
            request.method,
            quote(request.scope["path"]),
            params=tuple(request.query_params.multi_items()),
            headers=[(k.encode(), v.encode("latin-1", "replace")) for k, v in headers.items()],
            content=body,
        )
        return await http.send(outgoing, stream=True)
