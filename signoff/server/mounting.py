"""Installs the gate in the LangGraph server that runs in this process."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from starlette.applications import Starlette
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signoff.errors import Invalid
from signoff.guard import installation
from signoff.server import slack
from signoff.server.asgi import ProblemResponse, behind_auth, find_api_mount, put_behind_auth
from signoff.server.gate import Gate
from signoff.server.inprocess import InProcess
from signoff.server.lifespan import UpOptions, running_service
from signoff.server.public_routes import public_routes
from signoff.server.upstream import Identity
from signoff.settings import LEDGER_FILE, ServerSettings, private_home


@contextlib.asynccontextmanager
async def install_gate(app: Starlette, up: UpOptions | None = None) -> AsyncIterator[None]:
    installation.check_auth()
    settings = ServerSettings()
    await asyncio.to_thread(_check_deployed_rules, settings)
    upstream = InProcess(ExceptionMiddleware(behind_auth(app), app.exception_handlers))
    async with (
        running_service(
            await asyncio.to_thread(_ledger_location, settings, up),
            upstream.client(Identity()),
            "this address",
            up,
            durable=bool(up and up.database) or not settings.local,
            alone=settings.local,
            owns_threads=bool(up),
            as_requester=upstream.as_requester,
        ) as scheduler,
        slack.SlackEndpoint(scheduler).running() as endpoint,
    ):
        app.router.routes[:0] = public_routes(scheduler, endpoint)
        put_behind_auth(app, Gate(upstream, scheduler))
        api = find_api_mount(app)
        api.app = _with_typed_auth_errors(api.app)
        installation.has_gate = True
        yield


def _check_deployed_rules(settings: ServerSettings) -> None:
    if installation.has_own_auth() and not (settings.local or settings.config.exists()):
        raise Invalid(
            f"There is no {settings.config}, so Signoff's gate would let everything pass. Deploy "
            "it: a build leaves out what .gitignore or .dockerignore names."
        )


def _ledger_location(settings: ServerSettings, up: UpOptions | None) -> Path | str:
    where = settings.ledger or (up and up.database)
    if not settings.local and not isinstance(where, str):
        raise Invalid(
            "On a hosted server, Signoff's ledger must be in Postgres, which its replicas share. "
            "Set SIGNOFF_LEDGER_URL to postgresql://user:password@host/database."
        )
    return where or private_home() / LEDGER_FILE


def _with_typed_auth_errors(auth: ASGIApp) -> ASGIApp:
    """Reply to a refused sign-in with the guard's own error, which it leaves in the scope.

    The server's auth would pass on only its message.
    """

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def unless_refused(message: Message) -> None:
            if installation.REFUSAL not in scope or scope["type"] != "http":
                await send(message)

        await auth(scope, receive, unless_refused)
        if scope["type"] == "http" and (error := scope.get(installation.REFUSAL)):
            await ProblemResponse(error)(scope, receive, send)

    return serve
