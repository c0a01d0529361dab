"""The log lines and Prometheus metrics that are emitted once a write has been committed."""

import logging

from prometheus_client import CollectorRegistry, Counter, Histogram

_MINUTE, _HOUR, _DAY = 60, 3600, 86400

log = logging.getLogger("signoff.events")
REGISTRY = CollectorRegistry()  # a LangGraph server has the default one
_EVENTS = Counter("signoff_events", "Events written by this process.", ["type"], registry=REGISTRY)
DECISION_SECONDS = Histogram(
    "signoff_decision_seconds",
    "From a pause to the decision of a person that settled it.",
    buckets=(10, _MINUTE, 5 * _MINUTE, 15 * _MINUTE, _HOUR, 4 * _HOUR, _DAY, 3 * _DAY, 7 * _DAY),
    registry=REGISTRY,
)


def report_event(seq: int, event_type: str, thread_id: str, review_id: str) -> None:
    """Count an event, and log it with its ids and none of its content."""
    _EVENTS.labels(event_type).inc()
    about = f" review={review_id!r}" if review_id else f" thread={thread_id!r}" * bool(thread_id)
    log.info("%s seq=%d%s", event_type, seq, about)
