"""A record of what a delivery has asked the server, by which another process can finish it.

The record is saved before each request that changes the thread. Whoever takes over runs the same
code from the start, and is given the recorded replies until they run out. So finishing a delivery
needs no logic of its own.
"""

import re
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

import httpx
from langgraph_sdk.client import LangGraphClient

from signoff.errors import SignoffError
from signoff.runtime.connection import Unanswered

_READS = re.compile("/(search|count|history|checkpoint|copy)$")


@dataclass(frozen=True)
class JournalEntry:
    request: str
    status: int | None = None
    """None until its reply has come."""
    reply: str = ""


class Journal(httpx.AsyncBaseTransport):
    """An HTTP transport that records requests and replies, after replaying any earlier ones."""

    def __init__(
        self,
        server: LangGraphClient,
        thread_id: str,
        save: Callable[[Sequence[JournalEntry]], Awaitable[None]],
        earlier: Sequence[JournalEntry] = (),
        *,
        holder_is_gone: bool,
    ) -> None:
        """Set `holder_is_gone` when no request of the earlier holder can still arrive."""
        self._server, self._thread_id, self._save = server.http.client, thread_id, save
        self._earlier, self._holder_is_gone = deque(earlier), holder_is_gone
        self._calls: list[JournalEntry] = []

    def client(self) -> LangGraphClient:
        like = {key: getattr(self._server, key) for key in ("base_url", "headers", "timeout")}
        return LangGraphClient(httpx.AsyncClient(**like, transport=self, trust_env=False))

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        call = JournalEntry(f"{request.method} {request.url.path}")
        changes = self._changes_thread(request)
        if self._earlier and (replayed := self._replayed(call, changes=changes)):
            return replayed
        self._calls.append(call)  # now, since its caller may give up on it and go on
        if changes:
            await self._save([*self._calls])
        reply = await self._server.send(request)
        self._calls[-1] = JournalEntry(call.request, reply.status_code, reply.text)
        return _reply(self._calls[-1])

    def _replayed(self, call: JournalEntry, *, changes: bool) -> httpx.Response | None:
        """Return the next recorded reply, or None for a request that may as well be made again."""
        was = self._earlier.popleft()
        if was.request != call.request:
            raise SignoffError("The decision was begun by another release, and cannot be finished.")
        if was.status is None and (was.request.startswith("PATCH") or not changes):
            return None
        self._calls.append(was)
        if was.status is None:
            raise Unanswered(may_repeat=self._holder_is_gone or not was.request.endswith("/runs"))
        return _reply(was)

    def _changes_thread(self, request: httpx.Request) -> bool:
        path = request.url.path
        if request.method not in ("POST", "PATCH") or _READS.search(path):
            return False
        return self._thread_id in (request.content.decode() if path == "/threads" else path)


def _reply(call: JournalEntry) -> httpx.Response:
    assert call.status
    return httpx.Response(
        call.status, text=call.reply, headers={"content-type": "application/json"}
    )
