"""The console as `signoff console` serves it: `app.py`, warmed up and behind its protection."""

import contextlib
import importlib
import threading
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.middleware import Middleware
from starlette.routing import Route

from reviewer_ui import cookies, single_sign_on
from reviewer_ui.security import Protection, public_origin

_BASE = "/{base:path}"  # whatever the console is served under


def _warm_up() -> None:
    """Import the pages and start reading the queue, so that the first visitor waits for neither."""
    importlib.import_module("reviewer_ui.screens.reviews")
    from reviewer_ui import session

    session.shared_desk().pulse()


@contextlib.asynccontextmanager
async def _lifespan(_: Any) -> AsyncIterator[None]:
    threading.Thread(target=_warm_up, daemon=True).start()
    yield


app = st.App(
    Path(__file__).with_name("app.py"),
    lifespan=_lifespan,
    routes=[
        Route(_BASE + cookies.TICKET_ROUTE, cookies.keep_ticket, methods=["POST"]),
        Route(_BASE + single_sign_on.SIGN_IN, single_sign_on.sign_in),
        Route(_BASE + single_sign_on.CALLBACK, single_sign_on.callback),
        Route(_BASE + single_sign_on.SIGN_OUT, single_sign_on.sign_out),
    ],
    middleware=[Middleware(Protection, public=public_origin())],
)
