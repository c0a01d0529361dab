"""The desk for code that is not async."""

import asyncio
import functools
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from signoff.desk.client import Desk

P = ParamSpec("P")
T = TypeVar("T")

_END: Any = object()
_starting = threading.Lock()


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="signoff-desk", daemon=True).start()
    return loop


def _run(work: Awaitable[T]) -> T:
    async def awaited() -> T:
        return await work

    with _starting:
        loop = _loop()
    future = asyncio.run_coroutine_threadsafe(awaited(), loop)
    try:
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C; it does nothing to finished work


def _call(
    method: Callable[Concatenate[Desk, P], Awaitable[T]],
) -> Callable[Concatenate["BlockingDesk", P], T]:
    @functools.wraps(method)
    def call(self: "BlockingDesk", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return _run(method(self.desk, *args, **kwargs))

    return call


def _iterate(
    method: Callable[Concatenate[Desk, P], AsyncIterator[T]],
) -> Callable[Concatenate["BlockingDesk", P], Iterator[T]]:
    @functools.wraps(method)
    def iterate(self: "BlockingDesk", /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        items = method(self.desk, *args, **kwargs)
        while (item := _run(anext(items, _END))) is not _END:
            yield item

    return iterate


class BlockingDesk:
    """`Desk` without `await`: the same methods, run on one background thread."""

    def __init__(
        self, url: str | None = None, *, token: str | None = None, name: str | None = None
    ) -> None:
        self.desk = Desk(url, token=token, name=name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    close = _call(Desk.close)
    waiting = _iterate(Desk.waiting)
    review = _call(Desk.review)
    decide = _call(Desk.decide)
    attention = _iterate(Desk.attention)
    save = _call(Desk.save)
    repair = _call(Desk.repair)
    history = _call(Desk.history)
    fork = _call(Desk.fork)
    agents = _call(Desk.agents)
    context_schema = _call(Desk.context_schema)
    start = _call(Desk.start)
    stream = _iterate(Desk.stream)
    wait = _call(Desk.wait)
    thread = _call(Desk.thread)
