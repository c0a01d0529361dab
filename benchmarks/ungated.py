"""The app of `signoff up` with crash safety and no gate, as a baseline."""

import contextlib
from collections.abc import AsyncIterator

from langgraph_sdk import get_client
from starlette.applications import Starlette

import signoff.durable.app
from signoff.durable.wiring import app as app
from signoff.server.lifespan import UpOptions


@contextlib.asynccontextmanager
async def _no_gate(_: Starlette, up: UpOptions) -> AsyncIterator[None]:
    assert up.recover
    await up.recover(get_client(), None)
    yield


signoff.durable.app.install_gate = _no_gate
