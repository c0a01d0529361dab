"""Running the service for as long as a server or a gateway does."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.errors import Closed
from signoff.guard import configuration, installation
from signoff.ledger import telemetry
from signoff.ledger.database import Ledger
from signoff.ledger.head import HeadFile
from signoff.rules import Policy
from signoff.runtime.connection import translate_errors
from signoff.service import calls, policy_changes, restore_check, upgrade
from signoff.service.context import Service
from signoff.service.scheduler import Scheduler
from signoff.settings import ClientSettings


@dataclass(frozen=True)
class UpOptions:
    """The extra options that the service has under `signoff up`."""

    head: Path
    restored: bool
    database: Path | str | None = None
    """The state database, where crash safety is on."""
    recover: Callable[[LangGraphClient, datetime | None], Awaitable[None]] | None = None
    """Recovers the runs that were cut off. It is told when the database was last restored."""


@contextlib.asynccontextmanager
async def running_service(
    where: Path | str,
    client: LangGraphClient,
    address: str,
    up: UpOptions | None = None,
    **traits: Any,
) -> AsyncIterator[Scheduler]:
    """Open the ledger, recover, and run the scheduler.

    `where` is the ledger, and `traits` are what the `Service` may assume of the server.
    """
    telemetry.log.setLevel(logging.INFO)  # the server's own INFO would log each request
    ledger = await Ledger(where, HeadFile(up.head) if up else None).open()
    async with contextlib.AsyncExitStack() as running:
        running.push_async_callback(ledger.close)
        links = ClientSettings().console_url.rstrip("/")
        service = Service(ledger, client, True, _policy, console_url=links, **traits)
        if not configuration.settings.open:
            with contextlib.suppress(Closed):  # it refuses everyone until that is mended
                await policy_changes.refuse_lost_users(service)
        restored = await restore_check.check(service, declared=bool(up and up.restored))
        ask, end = partial(calls.ask, service, in_process=True), partial(calls.end, service)
        installation.host.set_result(installation.Host(asyncio.get_running_loop(), ask, end))
        if up and up.recover:
            await up.recover(client, restored)
        with translate_errors(address):
            await upgrade.import_once(service)
        await (scheduler := Scheduler(service, address)).finish_deliveries()
        await running.enter_async_context(scheduler.running())
        yield scheduler


async def _policy() -> Policy:
    return (await configuration.current()).policy
