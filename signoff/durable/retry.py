"""Retries during a database outage: a run waits for it to end, and a request fails at once."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

from signoff.durable.databases import Database, Outage
from signoff.durable.registry import Registry

T = TypeVar("T")

SECONDS = 600


@dataclass(frozen=True)
class Retry:
    database: Database
    registry: Registry
    seconds: float = SECONDS

    async def __call__(self, config: Any, work: Callable[[], Awaitable[T]]) -> T:
        deadline = time.monotonic() + self.seconds * ("run_id" in config.get("configurable", ()))
        while True:
            if self.registry.failing and time.monotonic() < deadline:
                await asyncio.sleep(0.1)
                continue
            try:
                return await work()
            except Outage:
                self.registry.failing = True
                if time.monotonic() >= deadline:
                    raise

    async def run(self, config: Any, work: Callable[[Database], T]) -> T:
        """Call the database's saver or store, with the same retries."""
        return await self(config, lambda: self.database.run(lambda _: work(self.database)))


def blocking(loop: asyncio.AbstractEventLoop, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Run async work on `loop` from sync code, and wait for its result."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run_coroutine_threadsafe(work(), loop).result()
    raise RuntimeError("Inside an async function, use the async methods, such as `await ainvoke`.")
