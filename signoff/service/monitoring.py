"""The service's health, and its metrics in Prometheus's format."""

import asyncio

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from signoff.errors import SignoffError
from signoff.ledger import backlog, telemetry, threads
from signoff.ledger.database import Ledger
from signoff.service.scheduler import Scheduler

_LEDGER_SECONDS, _MOST_LAG_SECONDS = 3, 60
_GAUGES = {
    "waiting": ("reviews_waiting", "Reviews that wait for a decision."),
    "oldest_seconds": ("oldest_review_seconds", "How long the oldest of those has waited."),
    "needing_attention": ("threads_needing_attention", "Threads that are jammed or have failed."),
    "open_deliveries": ("deliveries_open", "Decisions that are on their way to a thread."),
    "failing_webhooks": ("webhooks_failing", "Webhooks whose last attempt failed."),
    "late_notifications": ("notifications_late", "Chat messages unsent after a minute."),
    "late_cards": ("cards_late", "Slack cards that have been out of date for a minute."),
}


async def failing_parts(scheduler: Scheduler) -> list[str]:
    """Name what does not work: "ledger", "follower", both or neither."""
    # The first reading of every thread takes as long as it takes.
    stalled = scheduler.follower.complete and scheduler.lag > _MOST_LAG_SECONDS
    works = {"ledger": await _works(scheduler.service.ledger)}
    works["follower"] = not (scheduler.error or stalled)
    return [part for part, ok in works.items() if not ok]


async def metrics(scheduler: Scheduler) -> bytes:
    """Write the ledger's gauges and this process's counters as Prometheus reads them."""
    registry, found = CollectorRegistry(), await scheduler.service.ledger.read(backlog.measure)
    for field, (name, about) in _GAUGES.items():
        Gauge(f"signoff_{name}", about, registry=registry).set(getattr(found, field))
    about = "Since this process last finished a pass over what has changed."
    Gauge("signoff_follower_lag_seconds", about, registry=registry).set(scheduler.lag)
    return generate_latest(registry) + generate_latest(telemetry.REGISTRY)


async def _works(ledger: Ledger) -> bool:
    """Try a read, or a write if the last one failed: a full disk can still be read."""
    try:
        async with asyncio.timeout(_LEDGER_SECONDS):
            await (ledger.write(threads.announce) if ledger.last_write_failed else ledger.look())
    except (SignoffError, TimeoutError):
        return False
    return True
