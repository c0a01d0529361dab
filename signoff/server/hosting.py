"""Running the service, the API and the gate for as long as the server does."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from langgraph_sdk.client import LangGraphClient
from starlette.applications import Starlette
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signoff.errors import Invalid
from signoff.guard import configuration, installation
from signoff.ledger.database import Ledger
from signoff.ledger.head import HeadFile
from signoff.rules import Policy
from signoff.server import inprocess
from signoff.server.asgi import ProblemResponse, servers_api, wrap_api
from signoff.server.gate import Gate
from signoff.server.inprocess import Identity
from signoff.service import restoring, upgrade
from signoff.service.clock import Clock
from signoff.service.context import Service
from signoff.settings import LEDGER_FILE, ClientSettings, ServerSettings, private_home


@dataclass(frozen=True)
class Up:
    """What `signoff up` adds."""

    head: Path
    restored: bool
    database: Path | str | None = None
    """The state database, where crash safety is on."""
    recover: Callable[[LangGraphClient, datetime | None], Awaitable[None]] | None = None
    """Sees to the runs that were cut off. It is told when the database was last restored."""


@contextlib.asynccontextmanager
async def gated(app: Starlette, up: Up | None = None) -> AsyncIterator[None]:
    installation.check_auth()
    settings = ServerSettings()
    where = await asyncio.to_thread(_ledger_of, settings, up)
    ledger = await Ledger(where, HeadFile(up.head) if up else None).open()
    clock: Clock | None = None

    def put_gate(inner: ASGIApp) -> ASGIApp:
        nonlocal clock
        behind = ExceptionMiddleware(inner, app.exception_handlers)
        service = Service(
            ledger,
            inprocess.client(behind, Identity()),
            governed=True,
            policy=_policy,
            durable=bool(up and up.database) or not settings.local,
            alone=settings.local,
            as_requester=lambda rows: inprocess.client(behind, Identity.of_requester(rows)),
            console_url=ClientSettings().console_url.rstrip("/"),
        )
        clock = Clock(service, "this address")
        return Gate(behind, clock)

    async with contextlib.AsyncExitStack() as running:
        running.push_async_callback(ledger.close)
        wrap_api(app, put_gate)
        assert clock
        api = servers_api(app)
        api.app = _typing_refusals(api.app)
        restored = await restoring.check(clock.service, declared=bool(up and up.restored))
        if up and up.recover:
            await up.recover(clock.service.client, restored)
        await upgrade.import_once(clock.service)
        await clock.finish_deliveries()
        await running.enter_async_context(clock.running())
        installation.has_gate = True
        yield


def _ledger_of(settings: ServerSettings, up: Up | None) -> Path | str:
    where = settings.ledger or (up and up.database)
    if not settings.local and not isinstance(where, str):
        raise Invalid(
            "On a hosted server, Signoff's ledger must be in Postgres, which its replicas share. "
            "Set SIGNOFF_LEDGER_URL to postgresql://user:password@host/database."
        )
    return where or private_home() / LEDGER_FILE


async def _policy() -> Policy:
    return (await configuration.current()).policy


def _typing_refusals(auth: ASGIApp) -> ASGIApp:
    """The server's auth passes on only the words of a refusal. The guard leaves it in the scope."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def unless_refused(message: Message) -> None:
            if installation.REFUSAL not in scope or scope["type"] != "http":
                await send(message)

        await auth(scope, receive, unless_refused)
        if scope["type"] == "http" and (error := scope.get(installation.REFUSAL)):
            await ProblemResponse(error)(scope, receive, send)

    return serve
