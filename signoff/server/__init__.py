"""The API and the gate, which run inside the LangGraph server and so hold for every client.

In `langgraph.json`: `"http": {"app": "signoff.server:app"}`. For an app of one's own, call
`signoff.server.mount(app)`.
"""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

from starlette.applications import Starlette

from signoff.guard import installation
from signoff.settings import StateSettings


def mount(app: Starlette) -> Starlette:
    """Put the gate before the server's routes, once that has added them to the app."""
    theirs = app.router.lifespan_context

    @contextlib.asynccontextmanager
    async def lifespan(outermost: Starlette) -> AsyncIterator[Any]:
        from signoff.server.mounting import install_gate  # which needs the server that it runs in

        async with theirs(outermost) as state, install_gate(app):
            yield state

    if not StateSettings().theirs:  # `signoff up` puts it there itself, round its own parts
        app.router.lifespan_context = lifespan
    installation.is_mounted = True
    return app


app = mount(Starlette())
