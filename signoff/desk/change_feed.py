"""Listens for changes, so that a screen reads again only when there is something new."""

import asyncio
import contextlib
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from signoff.desk.backend_choice import BackendChoice
from signoff.errors import SignoffError
from signoff.protocol import Change
from signoff.rules import Policy
from signoff.runtime.connection import translate_errors

# Listening goes on for this long after the last call of `look`.
_LINGER_SECONDS = 30
_FIRST_LOOK_SECONDS, _RETRY_SECONDS = 1.0, 1.0
_MAX_THREADS = 1000


@dataclass(frozen=True)
class ChangeFeed:
    """Counters that say when the queue, and each thread, last changed."""

    beat: int = 0
    """A counter that grows with each change. 0 until the server has answered."""
    policy: Policy | None = None
    error: SignoffError | None = None
    """Why listening has failed. The other fields are then as they were last seen."""
    any_thread: int = 0
    """The last beat at which any thread may have changed."""
    threads: Mapping[str, int] = field(default_factory=dict, repr=False)
    """The threads that have changed since `any_thread`, each with the beat of its change."""

    def of(self, thread_id: str) -> int:
        """Return the last beat at which the thread may have changed."""
        return self.threads.get(thread_id, self.any_thread)

    def after(self, change: Change) -> "ChangeFeed":
        beat = self.beat + 1
        if change.threads is None or len(self.threads) > _MAX_THREADS:
            return ChangeFeed(beat, self.policy, any_thread=beat)
        return replace(
            self, beat=beat, threads={**self.threads, **dict.fromkeys(change.threads, beat)}
        )


class Listener:
    """Keeps a `ChangeFeed` up to date in a background task."""

    def __init__(self, link: BackendChoice, url: str) -> None:
        self._link, self._url = link, url
        self._pulse, self._looked = ChangeFeed(), 0.0
        self._heard = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def look(self) -> ChangeFeed:
        """Return the latest feed, and start listening if that has stopped."""
        away, self._looked = time.monotonic() - self._looked, time.monotonic()
        if self._pulse.error and away > 2 * _RETRY_SECONDS:  # the error may be out of date
            await self.stop()
        if not self._task or self._task.done():
            self._heard.clear()
            self._task = asyncio.create_task(self._listen_until_idle())
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_FIRST_LOOK_SECONDS):
                    await self._heard.wait()
        return self._pulse if self._heard.is_set() else ChangeFeed()

    def reconnect(self) -> None:
        """Restart the stream, as for a new token. The feed stays as it is meanwhile."""
        if self._task and self._task.cancel():
            self._task = asyncio.create_task(self._listen_until_idle())

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _listen_until_idle(self) -> None:
        listening = asyncio.create_task(self._listen())
        try:
            while (
                left := self._looked + _LINGER_SECONDS - time.monotonic()
            ) > 0 and not listening.done():
                await asyncio.wait([listening], timeout=left)
        finally:
            listening.cancel()
            await asyncio.wait([listening])

    async def _listen(self) -> None:
        while True:
            began = time.monotonic()
            try:
                with translate_errors(self._url):
                    policy = await self._link.policy(0)
                    async with contextlib.aclosing(
                        (await self._link.backend()).changes()
                    ) as changes:  # type: ignore[type-var]
                        async for change in changes:
                            self._pulse = replace(self._pulse, policy=policy).after(change)
                            self._heard.set()
            except SignoffError as error:
                # A stream that has lasted may just have been cut by a proxy. The next try tells.
                if (
                    time.monotonic() - began < 2 * _RETRY_SECONDS
                    or not self._heard.is_set()
                    or self._pulse.error
                ):
                    self._pulse = replace(self._pulse, error=error)
                    self._heard.set()
            await asyncio.sleep(max(0.0, began + _RETRY_SECONDS - time.monotonic()))
