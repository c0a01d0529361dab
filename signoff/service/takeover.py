"""Taking over a delivery whose holder has stopped: it is finished, or it has not happened."""

import contextlib
import time
from dataclasses import replace

from langgraph_sdk.errors import NotFoundError

from signoff.errors import SignoffError, Stale, Unsaved
from signoff.ledger import deliveries, reviews
from signoff.ledger.database import Transaction
from signoff.ledger.deliveries import Delivery, TakenOver
from signoff.reviews import serialization
from signoff.reviews.ledger_notes import CUT_SHORT
from signoff.runtime import delivery, runs
from signoff.service.context import Service, log
from signoff.service.courier import Courier, DeliveryPlan, Progress, unpacked

_NOT_BEGUN = "Signoff stopped before it had carried this out. Nothing was changed."


def has_lapsed(service: Service, held: Delivery) -> bool:
    """Whether a delivery may be taken over. The caller must hold the thread's lock, so a delivery
    of this process has been let go.

    A request that a slow server has not answered may yet arrive, so it is given its lease.
    """
    on_its_way = service.governed and held.step == "sending" and held.id not in service.given_up
    own = held.holder == service.id and not on_its_way
    return service.alone or own or held.until < time.time()


def courier_of(service: Service, held: Delivery) -> Courier:
    return Courier(service, held, serialization.loads(DeliveryPlan, held.plan))


async def take_over(service: Service, held: Delivery) -> None:
    """Take a lapsed delivery's lease, and finish it, fail it or mark it as in doubt."""

    def take(tx: Transaction) -> None:
        if deliveries.for_threads(tx, [held.thread_id]).get(held.thread_id) != held:
            raise TakenOver
        deliveries.advance(tx, held, holder=service.id)

    try:
        await service.ledger.write(take)
        await _finish(courier_of(service, replace(held, holder=service.id)))
    except Unsaved:
        raise
    except SignoffError as error:  # which is on the trail, if it closed the delivery
        log.warning("A delivery to thread %s was not finished: %s", held.thread_id, error)


async def _finish(courier: Courier) -> None:
    service, held, plan = courier.service, courier.delivery, courier.plan
    if error := service.given_up.get(held.id):  # its sender was told so
        return await courier.fail(error)
    notes = await service.ledger.read(reviews.notes, held.thread_id)
    try:
        thread, rows = await delivery.read(service.client, held.thread_id, notes)
    except NotFoundError:
        return await courier.fail(Stale("The thread has been deleted."))
    if run := runs.find_by_mark(rows, held.id):
        return await service.ledger.write(courier.applied, run)
    unmoved = all(thread.review(answer.review.id) for answer in plan.answers)
    progress = unpacked(held.progress) if held.progress else Progress(thread, rows)
    if service.durable and plan.kind != "request" and (held.progress or unmoved):
        # A run with no answer that arrived twice would pass the next breakpoint too.
        if service.alone or not progress.request or progress.request.get("command"):
            with contextlib.suppress(NotFoundError):
                await courier.deliver(progress)
            return None
    elif unmoved and held.step == "decided" and (plan.kind != "request" or service.sees_every_run):
        return await courier.fail(SignoffError(_NOT_BEGUN))
    return await service.ledger.write(courier.in_doubt, CUT_SHORT)
