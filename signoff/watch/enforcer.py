"""Asking the guard to apply a rule that is due. It is the guard that checks, and that decides."""

import asyncio
import logging
import time
from collections.abc import Sequence

from signoff.desk import Desk
from signoff.errors import Closed, Invalid, Refused, SignedOut, SignoffError, Stale

_AT_ONCE = 3
_AGAIN_SECONDS = 5.0

log = logging.getLogger("signoff.watch")


class Enforcer:
    def __init__(self, desk: Desk) -> None:
        self.declined: set[str] = set()
        """The reviews that need a person after all, such as a fork's."""
        self._desk = desk
        self._due: list[str] = []
        self._not_before: dict[str, float] = {}
        self._workers: list[asyncio.Task[None]] = []

    def offer(self, review_ids: Sequence[str]) -> None:
        """All that are due now, oldest first. The newest go first: someone may be waiting."""
        now = time.monotonic()
        self._not_before = {key: at for key, at in self._not_before.items() if at > now}
        self._due = [each for each in review_ids if each not in self._not_before]
        self._workers = [worker for worker in self._workers if not worker.done()]
        for _ in self._due[: _AT_ONCE - len(self._workers)]:
            self._workers.append(asyncio.create_task(self._work()))

    async def stop(self) -> None:
        self._due = []
        await asyncio.gather(*self._workers)

    async def _work(self) -> None:
        while self._due:
            review_id = self._due.pop()
            self._not_before[review_id] = float("inf")
            try:
                await self._desk.enforce(review_id)
                log.info("Applied the rule to %s", review_id)
            except Stale:  # someone else was first, or the thread is busy for a moment
                pass
            except SignoffError as error:
                if isinstance(error, Refused | Invalid) and not isinstance(
                    error, SignedOut | Closed
                ):
                    self.declined.add(review_id)
                log.warning("The rule was not applied to %s: %s", review_id, error)
            finally:
                self._not_before[review_id] = time.monotonic() + _AGAIN_SECONDS
