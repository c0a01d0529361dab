"""The console as `signoff console` serves it: `app.py`, warmed up and behind a content policy."""

import contextlib
import importlib
import threading
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# The browser fetches nothing from elsewhere, and no other page can frame ours to steal a click.
POLICY = "default-src 'self' blob: data: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"


def _with_policy(inner: ASGIApp) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = POLICY
            await send(message)

        await inner(scope, receive, stamped)

    return serve


def _warm_up() -> None:
    """So that the first visitor waits neither for the imports nor for the queue."""
    importlib.import_module("reviewer_ui.screens.reviews")
    importlib.import_module("reviewer_ui.session").shared().snapshot()


@contextlib.asynccontextmanager
async def _lifespan(_: Any) -> AsyncIterator[None]:
    threading.Thread(target=_warm_up, daemon=True).start()
    yield


app = st.App(
    Path(__file__).with_name("app.py"), lifespan=_lifespan, middleware=[Middleware(_with_policy)]
)
