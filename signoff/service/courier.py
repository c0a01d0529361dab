"""Carrying out a delivery, and closing it with what came of it."""

import asyncio
import contextlib
import uuid
import zlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import httpx
from langgraph_sdk.client import LangGraphClient

from signoff.errors import RunFailed, SignoffError, Stale, Unreachable, Unsaved
from signoff.ledger import calls, deliveries, reviews, telemetry, threads, trail
from signoff.ledger.database import Transaction
from signoff.ledger.deliveries import Delivery, Step, TakenOver
from signoff.reviews import Review, ids, serialization
from signoff.reviews.choices import StoredChoice
from signoff.reviews.decisions import Withdraw
from signoff.reviews.events import Event
from signoff.reviews.json_values import Json
from signoff.runtime import delivery, end_run, runs, thread_locks
from signoff.runtime.connection import UNCONFIRMED, translate_errors
from signoff.runtime.delivery import FoundReview
from signoff.runtime.journal import Journal, JournalEntry
from signoff.runtime.threads import Run, Thread
from signoff.service import results
from signoff.service.context import Service
from signoff.text import one_line

Send = Callable[[Json], Awaitable[Run | None]]
"""An entry point's own way to make a request, so that its caller gets the server's reply."""


@dataclass(frozen=True)
class DecidedReview:
    review: Review
    choice: StoredChoice
    only_saves: bool = False


@dataclass(frozen=True)
class DeliveryPlan:
    """What a delivery is for."""

    kind: Literal["decision", "withdrawal", "request"]
    """A request is a caller's own, which goes as it is. Nobody else can finish that."""
    answers: tuple[DecidedReview, ...]
    entries: tuple[int, ...] = ()
    """The numbers of its trail entries: one for each answer, and then any others."""
    by: tuple[str, ...] = ()
    eager: bool = False
    awaited: results.Awaited = results.NOTHING


@dataclass(frozen=True)
class Progress:
    """What a delivery saves as it goes, so that another process can finish it."""

    thread: Thread
    rows: list[runs.RunRow]
    calls: tuple[JournalEntry, ...] = ()
    request: Json | None = None


@dataclass
class Courier:
    """Carries out one delivery, whose lease this process holds."""

    service: Service
    delivery: Delivery
    plan: DeliveryPlan
    _has_written: bool = False

    @classmethod
    def begin(
        cls,
        tx: Transaction,
        service: Service,
        thread_id: str,
        plan: DeliveryPlan,
        entries: Sequence[Event],
    ) -> "Courier":
        """Open a delivery, and add its entries to the trail."""
        plan = replace(plan, entries=tuple(trail.add(tx, entry) for entry in entries))
        for answer, entry in zip(plan.answers, plan.entries, strict=False):
            if answer.review.call_key and not answer.only_saves:
                calls.put(tx, thread_id, answer.review.call_key, calls.StoredCall("decided", entry))
        opened = Delivery(thread_id, uuid.uuid4().hex, service.id, plan=serialization.dumps(plan))
        deliveries.begin(tx, opened)
        return cls(service, opened, plan)

    async def deliver(self, progress: Progress, send: Send | None = None) -> Run | None:
        return await self._run_and_close(self._deliver(progress, send))

    async def forward(self, request: Json, send: Send) -> Run | None:
        """Send a caller's own request, marked with the delivery's id, and close the delivery."""
        return await self._run_and_close(send(self._with_delivery_id(request)))

    async def _deliver(self, progress: Progress, send: Send | None) -> Run | None:
        service, thread, rows = self.service, progress.thread, progress.rows
        client = service.as_requester(rows) if service.as_requester else service.client
        with ids.derived_from(self.delivery.id):
            request = progress.request or await self._prepare(client, progress)
        if not request:
            return None
        if self._has_written or not service.sees_every_run:
            await self._save("sending", replace(progress, calls=(), request=request))
        if send:
            return await send(request)
        found = FoundReview(self.plan.answers[0].review, thread, rows)
        return await delivery.send(client, found, request, contested=not service.governed)

    async def _prepare(self, client: LangGraphClient, progress: Progress) -> Json | None:
        plan, thread, rows = self.plan, progress.thread, progress.rows

        async def save(made: Sequence[JournalEntry]) -> None:
            await self._save("writing", replace(progress, calls=tuple(made)))

        if self.service.durable:
            gone = self.service.alone
            client = Journal(client, thread.id, save, progress.calls, holder_is_gone=gone).client()
        if plan.kind == "withdrawal":
            await end_run.end_run(client, thread, runs.resume_settings(rows, thread), [Withdraw()])
            return None
        first, *others = plan.answers
        request = await delivery.prepare(
            client,
            FoundReview(first.review, thread, rows),
            first.choice,
            plan.by,
            stay=first.only_saves,
            also=[(each.review, each.choice) for each in others],
            eager=plan.eager,
        )
        return request and self._with_delivery_id(request)

    def _with_delivery_id(self, request: Json) -> Json:
        return request | {
            "metadata": (request.get("metadata") or {}) | {runs.MARK: self.delivery.id}
        }

    async def _save(self, step: Step, progress: Progress) -> None:
        kept, self._has_written = self.service.durable, True
        stored = await asyncio.to_thread(_packed, progress) if kept else b""
        await self.service.ledger.write(
            deliveries.advance, self.delivery, step=step, progress=stored
        )

    async def _run_and_close(self, work: Awaitable[Run | None]) -> Run | None:
        """Await the work, and close the delivery as applied or failed.

        Where a request may still be on its way, the delivery is left for whoever takes over.
        """
        service = self.service
        try:
            async with asyncio.timeout(None if service.alone else thread_locks.HOLD_SECONDS):
                run = await work
        except TimeoutError:
            raise SignoffError(UNCONFIRMED) from None
        except Exception as error:
            # A breakpoint's run would not be sent again, and this one has surely not arrived.
            passes = all(
                not a.review.interrupt_id and not a.choice.proposes for a in self.plan.answers
            )
            unsent = isinstance(error, httpx.ConnectError) and passes
            if isinstance(error, Unreachable | httpx.TransportError | TakenOver) and not unsent:
                raise
            service.given_up[self.delivery.id] = error
            with contextlib.suppress(Unsaved):
                await self.fail(error)
            raise
        finally:
            service.stirred.set()
        # It has happened. Should this write fail, the next turn finds the run.
        if run and service.alone:
            service.ledger.write_behind(lambda tx: self.applied(tx, run))
        else:
            with contextlib.suppress(Unsaved):
                await service.ledger.write(self.applied, run)
        service.stirred.set()
        return run

    def applied(self, tx: Transaction, run: Run | None) -> None:
        """Close the delivery as carried out, with its reviews, and await its run's result."""
        deliveries.end(tx, self.delivery)
        answers, known = self.plan.answers, {"outcome": "applied", "run_id": run.id if run else ""}
        for answer, number in zip(answers, self.plan.entries, strict=False):
            entry = trail.get(tx, number)
            outcome = "changed" if answer.only_saves else entry.review_outcome
            trail.amend(tx, number, f"review.{outcome}", **known)
            if entry.kind == "decision":
                waited = max(0.0, (entry.at - answer.review.since).total_seconds())
                tx.on_commit.append(partial(telemetry.DECISION_SECONDS.observe, waited))
            reviews.close(
                tx, answer.review, outcome, number, () if answer.only_saves else entry.actions
            )
        for number in self.plan.entries[len(answers) :]:
            trail.amend(tx, number, "delivery.made", **known)
        if not all(answer.only_saves for answer in answers):
            threads.touch(tx, self.delivery.thread_id, doubt="")
        if run:
            awaited = replace(self.plan.awaited, entries=self.plan.entries)
            deliveries.await_run(tx, run.id, run.thread_id, serialization.dumps(awaited))

    async def fail(self, error: Exception) -> None:
        await self.service.ledger.write(self._record_failure, error)
        self.service.given_up.pop(self.delivery.id, None)

    def _record_failure(self, tx: Transaction, error: Exception) -> None:
        said = one_line(_error_message(error), 1000)
        known: Any = {"outcome": "lost" if type(error) is Stale else "failed", "detail": said}
        if isinstance(error, Stale | RunFailed) and any(a.choice.state for a in self.plan.answers):
            # Both then say that only its state edit was carried out.
            known |= {"kind": "state edit", "outcome": "applied", "actions": ()}
        deliveries.end(tx, self.delivery)
        for number in self.plan.entries:
            trail.amend(tx, number, "delivery.failed", **known)

    def in_doubt(self, tx: Transaction, why: str) -> None:
        """Close a delivery of which nobody can tell how far it got. Its thread's reviews say so."""
        deliveries.end(tx, self.delivery)
        threads.touch(tx, self.delivery.thread_id, doubt=why)
        for number in self.plan.entries:
            trail.amend(tx, number, "delivery.failed", detail=why, unknown=True)


def unpacked(stored: bytes) -> Progress:
    return serialization.loads(Progress, zlib.decompress(stored).decode())


def _packed(progress: Progress) -> bytes:
    return zlib.compress(serialization.dumps(progress).encode(), 1)


def _error_message(error: Exception) -> str:
    try:
        with translate_errors("this address"):
            raise error
    except SignoffError as ours:
        return str(ours)
    except Exception:  # its message could contain anything
        return type(error).__name__
