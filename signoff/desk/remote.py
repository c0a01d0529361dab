"""The service over its API, through `langgraph-sdk`'s own connection."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, TypeVar

import httpx
from langgraph_sdk.client import LangGraphClient

from signoff.errors import Unreachable
from signoff.protocol import API, Change, Page, Query, Result, Span, Tools, Verification, Window
from signoff.reviews import Review, wire
from signoff.reviews.choices import Choice
from signoff.reviews.events import Event
from signoff.reviews.notes import Notes
from signoff.rules import Policy
from signoff.runtime import runs
from signoff.runtime.connection import IDEMPOTENCY_KEY, LOOKS, is_lost
from signoff.runtime.listing import Trouble
from signoff.runtime.threads import Run, Thread
from signoff.wording import words

T = TypeVar("T")

_PAGE = 200


@dataclass(frozen=True)
class Remote:
    client: LangGraphClient

    async def notes(self, thread_id: str) -> Notes:
        return await self._get(Notes, f"/threads/{thread_id}/notes")

    async def waiting(self, graph: str | None, limit: int | None) -> AsyncIterator[Review]:
        cursor, count = "", 0
        while cursor is not None and count != limit:
            size = min(_PAGE, limit - count) if limit else _PAGE
            page = await self._get(
                Page[Review], "/reviews", graph=graph, limit=size, cursor=cursor, whole=True
            )
            cursor, count = page.next, count + len(page.items)  # type: ignore[assignment]
            for review in page.items:
                yield review

    async def attention(self, graph: str | None) -> AsyncIterator[Trouble]:
        """All are read first, since each repair would shift the later pages."""
        pages = [Page[Trouble]((), "")]
        while (cursor := pages[-1].next) is not None:
            pages.append(
                await self._get(Page[Trouble], "/attention", graph=graph, limit=1000, cursor=cursor)
            )
        for trouble in (each for page in pages for each in page.items):
            yield trouble

    async def window(self, query: Query, span: Span) -> Window:
        return await self._get(Window, "/queue", **asdict(query), **asdict(span))

    async def changes(self) -> AsyncIterator[Change]:
        async for part in self.client.http.stream(f"{API}/changes", "GET"):
            if part.event == "change":
                yield wire.load(Change, part.data)

    async def decide(
        self, name: str, review_id: str, choice: Choice, *, stay: bool, seen: Thread | None
    ) -> Result:
        """With a key, so that it can be sent again if its reply is lost."""
        body, key = choice.dump() | {"stay": stay, "by": name}, {IDEMPOTENCY_KEY: uuid.uuid4().hex}
        path = f"{API}/reviews/{review_id}/decisions"
        for pause in LOOKS:
            try:
                reply = await self.client.http.post(
                    path, json=body, headers=key, params={"whole": True}
                )
                return wire.load(Result, reply)
            except httpx.HTTPError as error:
                restarting = isinstance(error, httpx.TransportError) and pause != LOOKS[0]
                if not (is_lost(error) or restarting):
                    raise
            await asyncio.sleep(pause)
        raise Unreachable(
            words(
                "The connection dropped before the server had answered. It is safe to decide "
                "again: if the first did arrive, you will be told so."
            )
        )

    async def enforce(self, review_id: str) -> None:
        await self._post(f"/reviews/{review_id}/enforcement")

    async def repair(self, name: str, thread_id: str) -> None:
        await self._post(f"/threads/{thread_id}/repair", by=name)

    async def start_again(self, name: str, thread: Thread, request: Mapping[str, Any]) -> Run:
        """The gate withdraws whatever waits."""
        return await runs.create(self.client, thread.id, **request)

    async def trail(
        self, wanted: Mapping[str, str], since: datetime | None, limit: int, cursor: str | None
    ) -> Page[Event]:
        at = since and since.isoformat()
        return await self._get(
            Page[Event], "/trail", **wanted, since=at, limit=limit, cursor=cursor
        )

    async def verify(self, head: str) -> Verification:
        return await self._get(Verification, "/trail/verification", head=head)

    async def tools(self) -> list[Tools]:
        return await self._get(list[Tools], "/tools")

    async def keep_time(self, policy: Policy, console_url: str) -> list[str]:
        """The server has a policy of its own, and only needs to be awake."""
        return list(await self._post("/clock"))

    async def close(self) -> None:
        pass

    async def _get(self, kind: type[T], path: str, /, **params: Any) -> T:
        given = {key: value for key, value in params.items() if value not in (None, "")}
        return wire.load(kind, await self.client.http.get(API + path, params=given))

    async def _post(self, path: str, **params: Any) -> Any:
        return await self.client.http.post(API + path, json=None, params=params)
