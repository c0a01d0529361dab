"""Send decisions in the background, so that the next review opens at once, and track them."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal

from reviewer_ui import last_approval, session
from signoff import Desk, Respond, Review, SignoffError, Stale
from signoff.desk import Entry, Thread, in_background
from signoff.reviews import Decision, Message
from signoff.rules import Policy
from signoff.translatable import words

_MAX_REMEMBERED = 300
_QUEUE_LAG_SECONDS = 3
# Decisions in flight per tab. The rest wait here, where no claim on a thread runs out meanwhile.
_MAX_IN_FLIGHT = 4


@dataclass
class SentDecision:
    """A decision that this tab has sent, and what has come of it so far."""

    review: Review
    decisions: Sequence[Decision]
    grant: timedelta | None = None
    stage: Literal["sending", "refused", "taken", "done"] = "sending"
    """How far it has got. Only "taken" and "done" mean that the server has confirmed it."""
    error: SignoffError | None = None
    results: tuple[Message, ...] = ()
    ended: float | None = None
    dismissed: bool = False
    counted: Review | None = None
    """The review as it waits now, where the decision was one of several that it needs."""

    @property
    def only_saved(self) -> bool:
        """Whether only its state edit was saved: that changed the review, which waits anew."""
        return isinstance(self.error, Stale) and self.error.cause == "saved"

    @property
    def failed(self) -> bool:
        return (bool(self.error) and not self.only_saved) or any(
            result.status == "failed" for result in self.results
        )

    @property
    def still_waits(self) -> bool:
        if self.counted:
            return self.counted.id == self.review.id or not self.recent
        return self.stage == "refused" and not isinstance(self.error, Stale)

    @property
    def recent(self) -> bool:
        """Whether the queue may not have heard of it yet."""
        return not self.ended or time.monotonic() - self.ended < _QUEUE_LAG_SECONDS


@dataclass
class Outbox:
    sent: dict[str, SentDecision] = field(default_factory=dict)
    """This tab's decisions by review id, in the order of sending."""
    _turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_MAX_IN_FLIGHT))

    def send(
        self,
        review: Review,
        thread: Thread,
        decisions: Sequence[Decision],
        state: Mapping[str, Any] | None = None,
        grant: timedelta | None = None,
    ) -> SentDecision:
        if earlier := self.gone(review.id):
            return earlier
        self.sent.pop(review.id, None)
        sent = self.sent[review.id] = SentDecision(review, decisions, grant)
        in_background(
            _deliver(session.desk().desk, session.policy(), sent, thread, state, self._turns)
        )
        for old in list(self.sent.values())[:-_MAX_REMEMBERED]:
            if old.ended and (old.dismissed or not old.failed):
                del self.sent[old.review.id]
        return sent

    def gone(self, review_id: str) -> SentDecision | None:
        """This tab's decision on the review, unless the server refused it or only counted it."""
        sent = self.sent.get(review_id)
        return sent if sent and sent.stage != "refused" and not sent.still_waits else None

    def failed_answers(self, review: Review) -> list[Any]:
        """List this tab's answers to the same question on which the run failed, newest first."""
        asked = review.thread_id, review.asks
        failed = (s for s in self.sent.values() if s.error and s.stage == "done")
        own = (s.decisions[0] for s in failed if (s.review.thread_id, s.review.asks) == asked)
        return [each.value for each in own if isinstance(each, Respond)][::-1]

    def without_decided(self, entries: Sequence[Entry]) -> list[Entry]:
        """Drop the entries that this tab has decided. The queue hears of that a moment later."""
        gone = [
            s.review for s in self.sent.values() if not s.still_waits or (s.counted and s.recent)
        ]
        ids = {review.id for review in gone}
        # A breakpoint's key is its thread's id, which the next breakpoint there has too.
        passed = {review.thread_id: review.since for review in gone if review.kind == "breakpoint"}
        return [
            entry
            for entry in entries
            if entry.key not in ids
            and not (entry.key in passed and entry.since <= passed[entry.key])
        ]


async def _deliver(
    desk: Desk,
    policy: Policy | None,
    sent: SentDecision,
    thread: Thread,
    state: Mapping[str, Any] | None,
    turns: asyncio.Semaphore,
) -> None:
    await asyncio.sleep(session.DRAWING_SECONDS)
    try:
        async with turns:
            if not state:  # an edit starts the count again
                await last_approval.check_count(desk, policy, sent.review, sent.decisions)
            outcome = await desk.decide(
                sent.review, *sent.decisions, state=state, grant=sent.grant, wait=False, seen=thread
            )
        if outcome.status == "counted":
            sent.counted = _successor(sent.review, await desk.thread(thread.id))
        sent.stage = "taken"
        if outcome.run:
            sent.results = await desk.results(outcome.run, thread)
    except SignoffError as error:
        sent.error = error
    except Exception as error:  # nobody awaits this task, so it would look as if it never ended
        logging.getLogger(__name__).exception("A decision failed")
        sent.error = SignoffError(
            words("{error}. The console's log has the details.", error=type(error).__name__)
        )
    sent.stage = "done" if sent.stage == "taken" else "refused"
    sent.ended = time.monotonic()


def _successor(review: Review, thread: Thread) -> Review:
    """Find the review as it waits now, since a proposed edit gives it a new id."""
    same = (each for each in thread.reviews if each.interrupt_id == review.interrupt_id)
    return next(same, review)
