"""The background loop: following the server, applying rules that are due, and notifying."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from functools import partial

from signoff.channels.dispatch import Dispatcher
from signoff.channels.webhooks import Sender
from signoff.errors import Invalid, Overloaded, Refused, SignoffError, Stale, for_log
from signoff.ledger import clicks, deliveries, grants, idempotency, reviews, sent_pauses, threads
from signoff.ledger.database import Transaction
from signoff.reviews.review_ids import parse_id
from signoff.rules import Caller, Policy
from signoff.runtime.connection import translate_errors
from signoff.service import decisions, grant_lifecycle, retention, review_labels
from signoff.service.attempts import Attempt
from signoff.service.context import Service, log
from signoff.service.follower import Follower
from signoff.service.leader_election import Lease

# Between two passes: while a change is expected, and otherwise. A remote server is asked less.
_PACE = {True: (0.1, 1.0), False: (0.3, 1.0)}
_LONGEST_REST_SECONDS = 2.5
_LEASE_SECONDS, _TIDY_SECONDS, _RETRY_SECONDS = 6.0, 600.0, 5.0
_START_SECONDS = 10.0
_RULES_AT_ONCE = 3
_LONGEST_BETWEEN_ERASURES = 86400


class Scheduler:
    def __init__(self, service: Service, address: str) -> None:
        """`address` is the server's, for error messages."""
        self.follower = Follower(service)
        self.error: SignoffError | None = None
        """Why the last tick failed."""
        self.dispatcher = Dispatcher(service.ledger, service.id, lambda: service.console_url)
        self.webhooks = Sender(service.ledger, service.id)
        self.service, self.address = service, address
        self._jobs: dict[str, asyncio.Task[None]] = {}
        self._not_before: dict[str, float] = {}
        self._lease = Lease(service, "follower", _LEASE_SECONDS)
        self._tidied = self._erased = 0.0
        self._last_pass = time.monotonic()

    @property
    def lag(self) -> float:
        """The seconds since a tick last got through."""
        return time.monotonic() - self._last_pass

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Run the loop during the block.

        What is being sent at the end is still sent, and recorded.
        """
        self.error = None
        task = asyncio.create_task(self._run())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def _run(self) -> None:
        took, task = 0.0, asyncio.current_task()
        try:
            while task and not task.cancelling():  # a library may swallow the cancellation
                began, before = time.monotonic(), took
                await self.tick()
                took = time.monotonic() - began
                await self._sleep_between_ticks(
                    min(took, before)
                )  # one slow pass is no slow server
        finally:
            await asyncio.gather(*self._jobs.values(), self.dispatcher.stop(), self.webhooks.stop())
            with contextlib.suppress(SignoffError):
                await self._lease.release()

    async def tick(self) -> None:
        error = None
        try:
            with translate_errors(self.address):
                await self._tick()
            self._last_pass = time.monotonic()
        except SignoffError as failure:
            error = failure
            if not isinstance(failure, Overloaded):
                self.follower.start_afresh()
        except Exception as failure:  # the next tick may get further
            error = SignoffError(f"Following the server failed with {type(failure).__name__}.")
            if str(error) != str(self.error):
                log.exception("%s", error)
        if error and str(error) != str(self.error):
            log.warning("%s", error)
        self.error = error

    async def _sleep_between_ticks(self, took: float) -> None:
        """Sleep between ticks, and longer for a slow server, which needs time for the decisions."""
        brief, long = _PACE[self.service.governed]
        await asyncio.sleep(max(brief, min(took * 4, _LONGEST_REST_SECONDS)))
        if self.error:
            await asyncio.sleep(long)
        elif not self.follower.restless:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(long - brief):
                    await self.service.stirred.wait()

    async def _tick(self) -> None:
        service, now = self.service, time.time()
        policy = await service.policy()
        if policy:  # which needs no server
            self.webhooks.dispatch(policy)
        if (leads := await self._lease.is_held()) or not self.follower.complete:
            await self.follower.catch_up()
        else:
            self.service.stirred.clear()
            await self.follower.follow_policy()
        self._not_before = {key: at for key, at in self._not_before.items() if at > now}
        room = _RULES_AT_ONCE + len(self._jobs) + len(self._not_before)
        held, due, lapsed = await service.ledger.read(
            lambda tx: (deliveries.for_threads(tx), reviews.due(tx, now, room), grants.lapsed(tx))
        )
        if lapsed:
            await service.ledger.write(grant_lifecycle.end_lapsed)
        self._take_over_lapsed(held)
        if policy and service.governed:
            for review_id in due:
                self._start_job(review_id, partial(self._enforce, review_id, policy))
        if policy:
            await self.dispatcher.dispatch(policy)
            self.webhooks.dispatch(policy)
            kept = policy.retention
            if leads and kept and now - self._erased > min(kept / 10, _LONGEST_BETWEEN_ERASURES):
                self._start_job("Erasing", partial(self._erase_old, policy, kept))
        if now - self._tidied > _TIDY_SECONDS:
            await service.ledger.write(_delete_old_rows)
            self._tidied = now

    async def finish_deliveries(self) -> None:
        """Finish lapsed deliveries at the start.

        Otherwise a review would be listed whose decision a crash has only delayed.
        """
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_START_SECONDS):
                while True:
                    self._take_over_lapsed(await self.service.ledger.read(deliveries.for_threads))
                    if not self._jobs:
                        return
                    await asyncio.wait(self._jobs.values())

    def _take_over_lapsed(self, held: Mapping[str, deliveries.Delivery]) -> None:
        service = self.service
        for thread_id, each in held.items():
            if not service.lock(thread_id).locked() and (service.alone or each.until < time.time()):
                self._start_job(thread_id, partial(self._take_over, thread_id))

    def _start_job(self, name: str, job: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            try:
                with translate_errors(self.address):
                    await job()
            except Exception as error:
                self._not_before[name] = time.time() + _RETRY_SECONDS
                if not isinstance(error, Stale):  # someone else was first, or the thread is busy
                    log.warning("%s is tried again: %s", name, for_log(error))
            finally:
                del self._jobs[name]
                self.service.stirred.set()

        if len(self._jobs) < _RULES_AT_ONCE and name not in {*self._jobs, *self._not_before}:
            self._jobs[name] = asyncio.create_task(run())

    async def _take_over(self, thread_id: str) -> None:
        """Take an empty turn, since every turn begins by taking over a lapsed delivery."""
        await Attempt(self.service, Caller(Policy(), False), thread_id).in_turn(_nothing)

    async def _erase_old(self, policy: Policy, seconds: float) -> None:
        if await retention.apply(self.service, policy, seconds):
            self._erased = time.time()

    async def _enforce(self, review_id: str, policy: Policy) -> None:
        attempt = Attempt(self.service, Caller.rule(policy), parse_id(review_id)[1])
        try:
            await attempt.in_turn(partial(decisions.enforce, attempt, review_id))
            log.info("Applied the rule to %s", review_id)
        except (Refused, Invalid):  # whose message may quote the call
            log.warning("The rule was not applied to %s, which waits for a person.", review_id)
            await self.service.ledger.write(_leave_to_people, review_id, policy)
            self._not_before[review_id] = time.time() + _RETRY_SECONDS


async def _nothing() -> None:
    pass


def _leave_to_people(tx: Transaction, review_id: str, policy: Policy) -> None:
    for review in reviews.waiting_on(tx, [parse_id(review_id)[1]]):
        if review.id == review_id:
            queued = review_labels.build_queued_review(
                review, policy, governed=True, forked=reviews.is_forked(tx, review_id), by_hand=True
            )
            reviews.put(tx, queued)


def _delete_old_rows(tx: Transaction) -> None:
    idempotency.forget(tx)
    clicks.forget(tx)
    threads.delete_old_idle(tx)
    sent_pauses.forget_with_their_threads(tx)
