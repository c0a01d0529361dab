"""The backend for a server with Signoff: calls its API over `langgraph-sdk`'s connection."""

import asyncio
import json
import uuid
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from langgraph_sdk.client import LangGraphClient

from signoff.errors import Unreachable
from signoff.protocol import (
    API,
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
from signoff.reviews import Review, serialization
from signoff.reviews.choices import Choice
from signoff.reviews.comments import Comment
from signoff.reviews.events import Event
from signoff.reviews.grants import Grant
from signoff.reviews.ledger_notes import Notes
from signoff.rules import Policy
from signoff.runtime import runs
from signoff.runtime.connection import IDEMPOTENCY_KEY, LOOKS, is_lost
from signoff.runtime.listing import Trouble
from signoff.runtime.threads import Run, Thread
from signoff.translatable import words

T = TypeVar("T")

_PAGE = 200


@dataclass(frozen=True)
class Remote:
    client: LangGraphClient

    async def notes(self, thread_id: str, *, with_task: bool = False) -> Notes:
        return await self._get(Notes, f"/threads/{thread_id}/notes", with_task=with_task or None)

    async def listed(self, review_ids: Sequence[str]) -> list[Review]:
        return await self._get(list[Review], "/queue/reviews", id=list(review_ids))

    async def waiting(self, query: Query, limit: int | None) -> AsyncIterator[Review]:
        cursor, count = "", 0
        while cursor is not None and count != limit:
            size = min(_PAGE, limit - count) if limit else _PAGE
            page = await self._get(
                Page[Review], "/reviews", **asdict(query), limit=size, cursor=cursor, whole=True
            )
            cursor, count = page.next, count + len(page.items)  # type: ignore[assignment]
            for review in page.items:
                yield review

    async def attention(self, graph: str | None) -> AsyncIterator[Trouble]:
        """Yield the threads that need attention.

        All are read first, since each repair would shift the later pages.
        """
        pages = [Page[Trouble]((), "")]
        while (cursor := pages[-1].next) is not None:
            pages.append(
                await self._get(Page[Trouble], "/attention", graph=graph, limit=1000, cursor=cursor)
            )
        for trouble in (each for page in pages for each in page.items):
            yield trouble

    async def window(self, query: Query, span: WindowRequest) -> Window:
        return await self._get(Window, "/queue", **asdict(query), **asdict(span))

    async def changes(self) -> AsyncIterator[Change]:
        async for part in self.client.http.stream(f"{API}/changes", "GET"):
            if part.event == "change":
                yield serialization.load(Change, part.data)

    async def decide(
        self,
        name: str,
        review_id: str,
        choice: Choice,
        options: DecisionOptions,
        seen: Thread | None,
    ) -> Result:
        """Post a decision with an idempotency key, and send it again if the reply is lost."""
        body, key = choice.dump() | {"by": name}, {IDEMPOTENCY_KEY: uuid.uuid4().hex}
        body |= {"stay": options.stay, "grant": f"{options.grant:f}s" if options.grant else None}
        path = f"{API}/reviews/{review_id}/decisions"
        for pause in LOOKS:
            try:
                reply = await self.client.http.post(
                    path, json=body, headers=key, params={"whole": True}
                )
                return serialization.load(Result, reply)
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

    async def comment(self, name: str, review_id: str, text: str) -> Comment:
        body = {"text": text, "by": name}
        return serialization.load(Comment, await self._post(f"/reviews/{review_id}/comments", body))

    async def record(self, review_id: str) -> Record:
        return await self._get(Record, f"/reviews/{review_id}", whole=True)

    async def requests(self, cursor: str | None, limit: int) -> Page[Record]:
        return await self._get(Page[Record], "/requests", cursor=cursor, limit=limit, whole=True)

    async def grants(self) -> list[Grant]:
        return list((await self._get(Page[Grant], "/grants", whole=True)).items)

    async def revoke(self, name: str, grant_id: str) -> None:
        path = f"{API}/grants/{quote(grant_id, safe='') or '-'}"
        await self.client.http.delete(path, params={"by": name})

    async def forget(self, name: str, erasure: Erasure) -> Erased:
        body = json.loads(serialization.dumps(erasure)) | {"by": name}
        return serialization.load(Erased, await self._post("/erasures", body))

    async def webhooks(self) -> list[WebhookStatus]:
        return await self._get(list[WebhookStatus], "/webhooks")

    async def enforce(self, review_id: str) -> None:
        await self._post(f"/reviews/{review_id}/enforcement")

    async def repair(self, name: str, thread_id: str) -> None:
        await self._post(f"/threads/{thread_id}/repair", by=name)

    async def start_again(self, name: str, thread: Thread, request: Mapping[str, Any]) -> Run:
        """Start a run on an existing thread. The gate withdraws whatever waits."""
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
        """Keep the server awake, and return its problems. It uses its own policy, not `policy`."""
        return list(await self._post("/clock"))

    async def close(self) -> None:
        pass

    async def _get(self, kind: type[T], path: str, /, **params: Any) -> T:
        given = {key: value for key, value in params.items() if value not in (None, "")}
        return serialization.load(kind, await self.client.http.get(API + path, params=given))

    async def _post(self, path: str, body: Any = None, /, **params: Any) -> Any:
        return await self.client.http.post(API + path, json=body, params=params)
