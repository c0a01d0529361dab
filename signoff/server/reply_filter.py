"""Filters outgoing replies: notes which pauses the caller is sent, and hides others' secrets."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from starlette.datastructures import MutableHeaders
from starlette.types import Message, Send

from signoff.errors import SignoffError
from signoff.reviews import masking
from signoff.runtime.connection import translate_errors
from signoff.runtime.thread_rows import version_of
from signoff.server import routes
from signoff.server.exchange import Exchange
from signoff.service import requests, visibility

_WATCHED = {*routes.THREAD_READS, "runs.create", "threads.create", "threads.update"}
_END_OF_EVENT = re.compile(rb"\r?\n\r?\n")
_HAS_NEXT = re.compile(rb'"next":\s*\[\s*"')
_INTERRUPT_ID = re.compile(rb'"(?:interrupt_)?id":\s*"([0-9a-f]{32})"')
_MAX_IDS = 1000


class ReplyFilter:
    """A filtering wrapper of ASGI's `send`.

    A stream's events go on one by one, as each is whole.
    """

    def __init__(self, exchange: Exchange, send: Send) -> None:
        self._exchange, self._send = exchange, send
        self._watched, self._streams = exchange.name in _WATCHED, False
        self._start: Message | None = None
        self._pending = bytearray()
        self._run_id = ""
        """The id of the run that the reply follows to its end."""

    async def __call__(self, message: Message) -> None:
        if self._watched and message["type"] == "http.response.start":
            return await self._begin(message)
        if not self._watched or message["type"] != "http.response.body":
            return await self._send(message)
        more = message.get("more_body", False)
        body = await self._filter_body(self._take_sendable(message.get("body", b""), more))
        if not more and self._run_id:
            await self._note_run_unless_ended()
        if self._start and not more:
            MutableHeaders(scope=self._start)["content-length"] = str(len(body))
            await self._send(self._start)
        if body or not more:
            await self._send({**message, "body": body})
        return None

    async def _begin(self, message: Message) -> None:
        headers, request = MutableHeaders(scope=message), self._exchange.request
        self._watched = message["status"] == 200
        self._streams = "text/event-stream" in headers.get("content-type", "")
        if self._exchange.name == "runs.follow":
            self._run_id = request.path_params["run"]
        elif self._exchange.name == "runs.create" and not request.scope["path"].endswith("/runs"):
            self._run_id = headers.get("content-location", "").rpartition("/")[2]
        if self._watched and "content-length" in headers:
            self._start = message
        else:
            await self._send(message)

    def _take_sendable(self, chunk: bytes, more: bool) -> bytes:
        """Buffer a chunk, and return what can be sent now.

        Blank lines before JSON go at once, since they keep the connection alive.
        """
        searched = max(0, len(self._pending) - 3)
        self._pending += chunk
        end = len(self._pending)
        if more and self._streams and not self._start:
            end = max([0, *(m.end() for m in _END_OF_EVENT.finditer(self._pending, searched))])
        elif more and (self._start or not self._pending.isspace()):
            end = 0
        ready, self._pending[:end] = bytes(self._pending[:end]), b""
        return ready

    async def _filter_body(self, body: bytes) -> bytes:
        exchange = self._exchange
        if self._streams and (b"__interrupt__" in body or b"input.requested" in body):
            ids = (each.decode() for each in _INTERRUPT_ID.findall(body)[-_MAX_IDS:])
            await self._note([(exchange.thread_id, mark) for mark in (self._run_id, *ids) if mark])
        elif not self._streams and _may_hold_a_pause(body):
            with contextlib.suppress(ValueError):  # the server may have cut it short
                await self._note(list(_marks_in(json.loads(body), exchange.thread_id)))
        if not (exchange.caller.policy.team and masking.may_hold_secrets(body)):
            return body
        if not self._streams:
            return await self._masked_json(body)
        if await self._own_threads([exchange.thread_id]):
            return body
        return b"\n\n".join(map(_masked_event, _END_OF_EVENT.split(body)))

    async def _masked_json(self, body: bytes) -> bytes:
        try:
            value = json.loads(body)
        except ValueError:
            return b""
        rows = value if isinstance(value, list) else [value]
        ids = [self._exchange.thread_id or _get(row, "thread_id") or "" for row in rows]
        own = await self._own_threads(ids)
        shown = [
            row if at in own else masking.masked(row) for at, row in zip(ids, rows, strict=True)
        ]
        return body if shown == rows else json.dumps(shown if rows is value else shown[0]).encode()

    async def _own_threads(self, thread_ids: list[str]) -> list[str]:
        exchange = self._exchange
        return await visibility.own(exchange.session.service, exchange.caller, set(thread_ids))

    async def _note_run_unless_ended(self) -> None:
        """Note the run as shown, unless its thread is idle.

        A run that stops at a breakpoint does not say so in its reply.
        """
        exchange = self._exchange
        with contextlib.suppress(SignoffError), translate_errors(""):
            row = await requests.find_thread_row(exchange.session.attempt(exchange.thread_id))
            if row and row["status"] != "idle":
                await self._note([(exchange.thread_id, self._run_id)])

    async def _note(self, marks: list[tuple[str, str]]) -> None:
        with contextlib.suppress(SignoffError):  # the caller must then read it again
            await self._exchange.session.note_shown(marks)


def _may_hold_a_pause(body: bytes) -> bool:
    return b'"__interrupt__"' in body or b'"interrupted"' in body or bool(_HAS_NEXT.search(body))


def _marks_in(reply: Any, thread_id: str) -> Iterator[tuple[str, str]]:
    """Yield a thread id and a mark for each pause that a reply shows.

    The reply is a search's threads; or one thread, its state, its checkpoints or its values.
    """
    rows = (reply[:1] if thread_id else reply) if isinstance(reply, list) else [reply]
    for row in rows:
        if where := thread_id or _get(row, "thread_id"):
            yield from ((where, mark) for mark in _marks_of(row) if isinstance(mark, str))


def _marks_of(row: Any) -> Iterator[Any]:
    for raised in (_get(row, "__interrupt__"), _get(row, "interrupts")):
        for each in raised.values() if isinstance(raised, dict) else [raised]:
            yield from (_get(interrupt, "id") for interrupt in _list(each))
    if _get(row, "next"):
        yield _get(_get(row, "checkpoint"), "checkpoint_id")
    if _get(row, "status") == "interrupted" and row.keys() >= {"values", "updated_at"}:
        yield version_of(row)
    for task in _list(_get(row, "tasks")):
        yield from _marks_of(task)
        yield from _marks_of(_get(task, "state"))


def _masked_event(event: bytes) -> bytes:
    lines = event.splitlines()
    data = b"\n".join(line[5:] for line in lines if line.startswith(b"data:"))
    is_state = re.search(rb"^event: ?(values|updates|input)", event, re.MULTILINE)
    if is_state or not masking.may_hold_secrets(data):
        return event
    try:
        value = json.loads(data)
    except ValueError:
        return b""
    if isinstance(value, list) and len(value) == 2:  # a message, and its metadata
        value = [value[0], masking.masked(value[1], in_settings=True)]
    others = [line for line in lines if not line.startswith(b"data:")]
    return b"\n".join([*others, b"data: " + json.dumps(masking.masked(value)).encode()])


def _get(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
