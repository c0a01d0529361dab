"""The desk for code that is not async."""

import atexit
import copy
import functools
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from signoff.desk.client import Desk

P = ParamSpec("P")
T = TypeVar("T")

_END: Any = object()
_starting = threading.Lock()
_at_exit = ExitStack()
atexit.register(_at_exit.close)  # now, so that it runs after a program's own handlers


@functools.cache
def _portal() -> BlockingPortal:
    portal = _at_exit.enter_context(start_blocking_portal(name="signoff-desk"))
    _at_exit.callback(portal.call, portal.stop, True)  # cancels what is still going
    return portal


def in_background(work: Awaitable[T]) -> Future[T]:
    """Start async work on the background thread, where a blocking desk's `desk` must be used."""
    with _starting:
        portal = _portal()
    return portal.start_task_soon(lambda: work)


def _run(work: Awaitable[T]) -> T:
    future = in_background(work)
    try:
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C; it does nothing to finished work


def _call(
    method: Callable[Concatenate[Desk, P], Awaitable[T]],
) -> Callable[Concatenate["BlockingDesk", P], T]:
    @functools.wraps(method)
    def call(self: "BlockingDesk", /, *args: P.args, **kwargs: P.kwargs) -> T:
        own: Callable[P, Awaitable[T]] = getattr(self.desk, method.__name__)  # may be overridden
        return _run(own(*args, **kwargs))

    return call


def _iterate(
    method: Callable[Concatenate[Desk, P], AsyncIterator[T]],
) -> Callable[Concatenate["BlockingDesk", P], Iterator[T]]:
    @functools.wraps(method)
    def iterate(self: "BlockingDesk", /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        items = getattr(self.desk, method.__name__)(*args, **kwargs)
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

    def named(self, name: str) -> Self:
        """This desk and its connections, with another name on its decisions."""
        other = copy.copy(self)
        other.desk = copy.copy(self.desk)
        other.desk.name = name
        return other

    close = _call(Desk.close)
    waiting = _iterate(Desk.waiting)
    requests = _iterate(Desk.requests)
    record = _call(Desk.record)
    comment = _call(Desk.comment)
    grants = _call(Desk.grants)
    revoke = _call(Desk.revoke)
    forget = _call(Desk.forget)
    webhooks = _call(Desk.webhooks)
    snapshot = _call(Desk.snapshot)
    pulse = _call(Desk.pulse)
    window = _call(Desk.window)
    check = staticmethod(Desk.check)
    review = _call(Desk.review)
    decide = _call(Desk.decide)
    attention = _iterate(Desk.attention)
    save = _call(Desk.save)
    repair = _call(Desk.repair)
    policy = _call(Desk.policy)
    standing = _call(Desk.standing)
    enforce = _call(Desk.enforce)
    trail = _iterate(Desk.trail)
    verify_trail = _call(Desk.verify_trail)
    keep_time = _call(Desk.keep_time)
    history = _call(Desk.history)
    fork = _call(Desk.fork)
    threads = _call(Desk.threads)
    decisions = _call(Desk.decisions)
    drawing = _call(Desk.drawing)
    agents = _call(Desk.agents)
    tools = _call(Desk.tools)
    context_schema = _call(Desk.context_schema)
    input_schema = _call(Desk.input_schema)
    listed = _call(Desk.listed)
    state_schema = _call(Desk.state_schema)
    start = _call(Desk.start)
    stream = _iterate(Desk.stream)
    results = _call(Desk.results)
    wait = _call(Desk.wait)
    thread = _call(Desk.thread)
