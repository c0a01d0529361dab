"""The backend for a server without Signoff: runs the service in the client, and counts no votes."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langgraph_sdk.client import LangGraphClient
from platformdirs import user_data_path

from signoff.errors import Invalid
from signoff.protocol import (
    Change,
    DecisionOptions,
    Erased,
    Erasure,
    Page,
    Query,
    Record,
    Result,
    Tools,
    Verification,
    WebhookStatus,
    Window,
    WindowRequest,
)
from signoff.reviews import Review
from signoff.reviews.choices import Choice
from signoff.reviews.comments import Comment
from signoff.reviews.events import Event
from signoff.reviews.grants import Grant
from signoff.reviews.json_values import digest
from signoff.reviews.ledger_notes import Notes
from signoff.rules import Caller, Policy
from signoff.runtime import runs
from signoff.runtime.listing import Queue, Trouble
from signoff.runtime.threads import Run, Thread
from signoff.service.tasks import reading_task
from signoff.settings import Settings

if TYPE_CHECKING:
    from signoff.service.session import Session


class Local:
    def __init__(self, client: LangGraphClient, url: str) -> None:
        self._client, self._url, self._queue = client, url, Queue(client)
        self._where = Settings().ledger or _ledger_path(url, client)
        self._opened: Session | None = None
        self._opening = asyncio.Lock()
        self._following, self._followers = contextlib.AsyncExitStack(), 0
        self._policy: Policy | None = None

    async def notes(self, thread_id: str, *, with_task: bool = False) -> Notes:
        if isinstance(self._where, Path) and not self._where.exists():
            return await reading_task(self._client, thread_id, Notes()) if with_task else Notes()
        return await (await self._session()).notes(thread_id, with_task=with_task)

    async def listed(self, review_ids: Sequence[str]) -> list[Review]:
        return await (await self._session()).listed(review_ids)

    def waiting(self, query: Query, limit: int | None) -> AsyncIterator[Review]:
        """List straight from the server: one listing is cheaper than updating a ledger."""
        return self._queue.waiting(query.graph or None, limit)

    def attention(self, graph: str | None) -> AsyncIterator[Trouble]:
        return self._queue.attention(graph)

    async def window(self, query: Query, span: WindowRequest) -> Window:
        return await (await self._session()).window(query, span)

    async def changes(self) -> AsyncIterator[Change]:
        session = await self._follow()
        try:
            async for change in session.changes():
                if session.scheduler.error:
                    raise session.scheduler.error
                if change:
                    yield change
        finally:
            self._followers -= 1
            if not self._followers:
                await self._following.aclose()

    async def decide(
        self,
        name: str,
        review_id: str,
        choice: Choice,
        options: DecisionOptions,
        seen: Thread | None,
    ) -> Result:
        return (
            await (await self._session()).named(name).decide(review_id, choice, options, seen=seen)
        )

    async def comment(self, name: str, review_id: str, text: str) -> Comment:
        return await (await self._session()).named(name).comment(review_id, text)

    async def record(self, review_id: str) -> Record:
        return await (await self._session()).record(review_id)

    async def requests(self, cursor: str | None, limit: int) -> Page[Record]:
        raise Invalid("This server has no guard, so it is not known who asked. Use: signoff list")

    async def grants(self) -> list[Grant]:
        return []

    async def revoke(self, name: str, grant_id: str) -> None:
        raise Invalid("This server has no guard, so there are no grants.")

    async def forget(self, name: str, erasure: Erasure) -> Erased:
        return await (await self._session()).named(name).forget(erasure)

    async def webhooks(self) -> list[WebhookStatus]:
        raise Invalid("This server has no guard. `signoff watch` says when a webhook fails.")

    async def enforce(self, review_id: str) -> None:
        raise Invalid("This server has no guard, so no rule can be applied.")

    async def repair(self, name: str, thread_id: str) -> None:
        await (await self._session()).named(name).repair(thread_id)

    async def start_again(self, name: str, thread: Thread, request: Mapping[str, Any]) -> Run:
        async def start() -> Run:
            return await runs.create(self._client, thread.id, **request)

        if not thread.frames[0].next:
            return await start()
        return await (await self._session()).named(name).instead_of_reviews(thread.id, start)

    async def trail(
        self, wanted: Mapping[str, str], since: datetime | None, limit: int, cursor: str | None
    ) -> Page[Event]:
        return await (await self._session()).trail(wanted, since, limit, cursor)

    async def verify(self, head: str) -> Verification:
        return await (await self._session()).verify(head)

    async def tools(self) -> list[Tools]:
        raise Invalid("This server has no guard, so its tools cannot be seen. Run `signoff up`.")

    async def keep_time(self, policy: Policy, console_url: str) -> list[str]:
        following, self._policy = self._policy is not None, policy
        (await self._session()).service.console_url = console_url
        if not following:
            await self._follow()
        timed = any(rule.expires or rule.deny or not rule.approvals for rule in policy.rules)
        if timed or policy.refuses_messages:
            return ["This server has no guard, so nothing expires or is decided by a rule."]
        return []

    async def close(self) -> None:
        await self._following.aclose()
        if self._opened:
            await self._opened.service.ledger.close()

    async def _follow(self) -> "Session":
        session = await self._session()
        self._followers += 1
        if self._followers == 1:
            await self._following.enter_async_context(session.scheduler.running())
        return session

    async def _session(self) -> "Session":
        # Not at the top: a command that only lists would wait for SQLAlchemy.
        from signoff.service import session

        async def policy() -> Policy | None:
            return self._policy and replace(self._policy, people=())

        async with self._opening:
            if not self._opened:
                caller = Caller(Policy(), verified=False, governed=False)
                self._opened = await session.without_gate(
                    self._where, self._client, self._url, caller, policy
                )
        return self._opened


def _ledger_path(url: str, client: LangGraphClient) -> Path:
    """Return the local ledger's path.

    There is one for each server and credential, since each may be shown other threads.
    """
    credentials = [client.http.client.headers.get(name) for name in ("authorization", "x-api-key")]
    return user_data_path("signoff", False) / f"{digest([url, credentials])[:24]}.db"
