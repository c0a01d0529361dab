"""Working out what became of a review that ended without a delivery from this ledger."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from signoff.errors import Invalid
from signoff.reviews import Review, shapes
from signoff.reviews.choices import Choice
from signoff.reviews.decisions import Approve, Withdraw
from signoff.reviews.events import DELETED, Event
from signoff.runtime import decision_records, runs
from signoff.runtime.runs import RunRow
from signoff.runtime.threads import active_run
from signoff.service.context import Service


@dataclass(frozen=True)
class ClosedReview:
    review: Review
    entry: Event | None = None
    """Its trail entry, where it is known that someone decided or withdrew it."""

    @property
    def outcome(self) -> str:
        return self.entry.review_outcome if self.entry else "closed"


def deleted(review: Review) -> ClosedReview:
    return ClosedReview(review, _entry(review, Choice((Withdraw(DELETED),) * review.count)))


async def being_answered(
    service: Service, thread_id: str, waiting: Sequence[Review]
) -> list[ClosedReview]:
    """Return those of a busy thread's reviews that its run is for. The others still wait."""
    if not waiting or service.governed:
        return []
    rows = await runs.list_runs(service.client, thread_id)
    going = [row for row in rows if active_run([row])]
    found = (ClosedReview(review, _entry_from_runs(review, going)) for review in waiting)
    return [each for each in found if each.entry]


async def ended(service: Service, thread_id: str, left: Sequence[Review]) -> list[ClosedReview]:
    """Work out who closed each of the reviews that have `left`.

    Behind a gate, whatever a client did is on the trail already.
    """
    rows = await runs.list_runs(service.client, thread_id) if left and not service.governed else []
    return [ClosedReview(review, _entry_from_runs(review, rows)) for review in left]


def _entry_from_runs(review: Review, rows: Sequence[RunRow]) -> Event | None:
    for row in rows:
        if datetime.fromisoformat(row["created_at"]) < review.since or runs.is_held(row):
            continue
        record, named = row["metadata"].get(decision_records.IN_RUN), runs.answers(row)
        record = record if isinstance(record, dict) else {}
        if not runs.is_resume(row):
            return _entry(review, Choice((Withdraw(),) * review.count), row)
        answer = runs.last_answers([row])
        by = str(record.get("by", ""))
        if review.interrupt_id in (named or ()) or (answer is not None and named is None):
            with contextlib.suppress(Invalid):  # which the graph could not take either
                wire = answer[review.interrupt_id] if named else answer
                return _entry(review, shapes.check_answer(review, wire), row, by)
        elif (
            record.get("review") == review.id
            and record.get("decisions") != ["approve"] * review.count
        ):
            # Another desk wrote its decision into the state. Its own ledger has the content.
            kinds = ", ".join(map(str, record.get("decisions", ())))
            return replace(_entry(review, Choice(()), row, by), detail=f"Decided as: {kinds}.")
        elif review.kind == "breakpoint" and record.get("review", review.id) == review.id:
            return _entry(review, Choice((Approve(),) * review.count), row, by)
    return None


def _entry(review: Review, choice: Choice, run: RunRow | None = None, by: str = "") -> Event:
    withdrawn = any(isinstance(each, Withdraw) for each in choice.decisions)
    at = datetime.fromisoformat(run["created_at"]).astimezone(UTC) if run else datetime.now(UTC)
    entry = Event(
        "withdrawal" if withdrawn else "decision", "applied", by, True, review.thread_id, at
    )
    entry = replace(
        entry, review_id=review.id, since=review.since, run_id=run["run_id"] if run else ""
    )
    return entry.on(review.graph, review.requesters).unread(choice, review)
