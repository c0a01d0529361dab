"""The service as one caller sees it. The API and a desk with no API both call this."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.channels import webhooks
from signoff.errors import Invalid, NotFound, Refused
from signoff.ledger import events, grants, reviews, search, threads, trail
from signoff.ledger.database import Ledger, Transaction
from signoff.ledger.search import Search
from signoff.protocol import (
    Change,
    DecisionOptions,
    Erased,
    Erasure,
    Page,
    Query,
    Record,
    Result,
    Verification,
    WebhookStatus,
    Window,
    WindowRequest,
)
from signoff.reviews import Review, serialization
from signoff.reviews.choices import Choice
from signoff.reviews.comments import Comment
from signoff.reviews.events import Event, filters
from signoff.reviews.grants import Grant
from signoff.reviews.json_values import Json
from signoff.reviews.ledger_notes import Notes
from signoff.reviews.review_ids import parse_id, parse_uuid
from signoff.rules import Caller, Policy, audience
from signoff.rules.calls import Ending, Permit, Proposed
from signoff.rules.people import ADMIN, MIDDLEWARE
from signoff.runtime.listing import Trouble
from signoff.runtime.threads import Run, Thread, active_run
from signoff.service import (
    add_comment,
    calls,
    decisions,
    erasure,
    grant_lifecycle,
    policy_changes,
    results,
    tasks,
    upgrade,
    visibility,
)
from signoff.service.attempts import Attempt, not_found
from signoff.service.context import Service
from signoff.service.scheduler import Scheduler
from signoff.text import bare, folded
from signoff.translatable import words

_MOST_WORDS = 20
_QUIET_SECONDS = 1.0


@dataclass(frozen=True)
class Session:
    scheduler: Scheduler
    caller: Caller

    @property
    def service(self) -> Service:
        return self.scheduler.service

    @property
    def _ledger(self) -> Ledger:
        return self.service.ledger

    @property
    def _viewer(self) -> threads.Viewer:
        return visibility.viewer(self.caller)

    def named(self, name: str | None) -> "Session":
        return replace(self, caller=self.caller.declared(name))

    async def catch_up(self) -> None:
        await self.scheduler.follower.unless_still()

    async def catch_up_with_names(self) -> None:
        """Catch up if the caller may depend on being named by a rule.

        With no role, one sees a thread only once the follower has read whom its rule names.
        """
        if not self.caller.reads_all and self.caller.policy.names_people:
            await self.catch_up()

    async def check_visible(self, thread_id: str) -> None:
        if not await visibility.visible(self.service, self.caller, [thread_id]):
            raise not_found(thread_id)

    async def note_shown(self, marks: Iterable[tuple[str, str]]) -> None:
        await visibility.note_shown(self.service, self.caller, marks)

    def attempt(self, thread_id: str) -> Attempt:
        return Attempt(self.service, self.caller, thread_id)

    async def decide(
        self,
        review_id: str,
        choice: Choice,
        options: DecisionOptions,
        *,
        key: str = "",
        seen: Thread | None = None,
    ) -> Result:
        review_id, thread_id = parse_id(review_id)
        await self.catch_up_with_names()
        async with (attempt := self.attempt(thread_id)).recorded():
            return await decisions.decide_by_id(
                attempt, review_id, choice, options, key=key, seen=seen
            )

    async def comment(self, review_id: str, text: str) -> Comment:
        """Comment on a review that waits or is settled."""
        review = (await self.record(review_id)).review
        comment = await self._ledger.write(add_comment.add, self.caller, review, text)
        self.service.stirred.set()
        return comment

    async def grants(self) -> list[Grant]:
        await policy_changes.load_and_record(self.service)
        return await self._ledger.read(grants.visible_to, self._viewer)

    async def revoke(self, grant_id: str) -> Grant:
        typed = folded(bare(grant_id))
        grant = await self._ledger.write(grant_lifecycle.revoke, self.caller, self._viewer, typed)
        self.service.stirred.set()
        return grant

    async def forget(self, asked: Erasure) -> Erased:
        await self.catch_up()
        await results.collect(self.service)
        return await erasure.forget(self.service, self.caller, asked)

    async def webhooks(self) -> list[WebhookStatus]:
        if not self._is_admin:
            raise Refused(
                f"Seeing the webhooks needs the role admin, and {self.caller.name} lacks it."
            )
        return await self._ledger.read(
            webhooks.statuses, await policy_changes.load_and_record(self.service) or Policy()
        )

    @property
    def _is_admin(self) -> bool:
        return not self.caller.policy.team or self.caller.policy.you.has(ADMIN)

    async def enforce(self, review_id: str) -> None:
        review_id, thread_id = parse_id(review_id)
        attempt = self.attempt(thread_id)
        await attempt.in_turn(partial(decisions.enforce, attempt, review_id))

    async def repair(self, thread_id: str) -> None:
        attempt = self.attempt(thread_id)
        await attempt.in_turn(partial(decisions.repair, attempt))

    async def instead_of_reviews(self, thread_id: str, start: Callable[[], Awaitable[Run]]) -> Run:
        """Withdraw what waits, and start a task. A gate does this for whoever sends it one."""
        attempt = self.attempt(thread_id)

        async def work() -> Run:
            thread, rows = await decisions.read(attempt)
            if not active_run(rows):
                await decisions.withdraw(attempt, thread, rows)
            return await start()

        return await attempt.in_turn(work)

    async def ask_about(self, proposed: Proposed) -> Permit:
        self._check_middleware()
        usual = replace(proposed, thread_id=parse_uuid(proposed.thread_id, "thread"))
        return await calls.ask(self.service, usual)

    async def end_call(self, thread_id: str, key: str, ending: Ending) -> None:
        self._check_middleware()
        await calls.end(self.service, thread_id, key, ending)

    def _check_middleware(self) -> None:
        if self.caller.policy.team and MIDDLEWARE not in self.caller.policy.you.roles:
            raise Refused(
                f"{self.caller.name} lacks the role {MIDDLEWARE}. Make a token for the graph with: "
                f"signoff user add agents --role {MIDDLEWARE}"
            )

    async def listed(self, review_ids: Sequence[str]) -> list[Review]:
        """Return those of the reviews that the caller may see, as the queue has them."""
        rows = await self._ledger.read(lambda tx: [reviews.get(tx, each) for each in review_ids])
        found = [serialization.loads(Review, row.review) for row in rows if row]
        seen = await visibility.visible(self.service, self.caller, [r.thread_id for r in found])
        return [review for review in found if review.thread_id in seen]

    async def notes(self, thread_id: str, *, with_task: bool = False) -> Notes:
        if not await visibility.visible(self.service, self.caller, [thread_id]):
            if not self.caller.policy.own_auth:
                raise not_found(thread_id)
            return Notes()  # its handlers may have let them read the thread
        await policy_changes.load_and_record(self.service)
        notes = await self._ledger.read(reviews.notes, thread_id)
        if not (with_task or self.caller.policy.reads_runs):
            return notes
        return await tasks.reading_task(self.service.client, thread_id, notes)

    async def reviews(self, query: Query, cursor: str | None, limit: int) -> Page[Review]:
        """Return a page of the waiting reviews that match, oldest first."""
        sought, after = self._search(query), _parse_cursor(cursor)
        await self.catch_up()
        return await self._ledger.read(search.page, sought, after, limit)

    async def record(self, review_id: str) -> Record:
        """Return a review's record, after catching up with the server."""
        review_id, thread_id = parse_id(review_id)
        await self.catch_up()
        await results.collect(self.service, [thread_id])
        return await self.recorded(review_id)

    async def recorded(self, review_id: str) -> Record:
        """Return a review's record as the ledger has it, without asking the server."""
        record = await self._ledger.read(
            lambda tx: reviews.record_of(tx, reviews.get(tx, review_id))
        )
        if record and (
            self.caller.sees(record.review.requesters, record.review.tenant)
            or await visibility.threads_naming_caller(
                self.service, self.caller, [record.review.thread_id]
            )
        ):
            return record
        raise NotFound(
            words(
                "Review {id} was not found, is not yours to see, or has been erased.", id=review_id
            )
        )

    async def requests(self, cursor: str | None, limit: int) -> Page[Record]:
        """Return the caller's own requests: waiting ones first, and each group newest first."""
        offset, name = _parse_cursor(cursor) or 0, folded(self.caller.name)
        await self.catch_up()

        def read(tx: Transaction) -> list[Record | None]:
            return [
                reviews.record_of(tx, row) for row in reviews.asked_by(tx, name, offset, limit + 1)
            ]

        found = await self._ledger.read(read)
        # A thread's id can be used again, by someone else.
        own = (r for r in found[:limit] if r and self.caller.policy.you.among(r.review.requesters))
        return Page(tuple(own), str(offset + limit) if found[limit:] else None)

    async def troubles(self, graph: str, cursor: str | None, limit: int) -> Page[Trouble]:
        offset = _parse_cursor(cursor) or 0
        await self.catch_up()
        found, total = await self._ledger.read(threads.troubles, self._viewer, graph, offset, limit)
        return Page(found, str(offset + limit) if offset + limit < total else None)

    async def window(self, query: Query, span: WindowRequest) -> Window:
        """Return a slice of the queue from the ledger as it is, without waiting for the server."""
        sought, complete = self._search(query), self.scheduler.follower.complete

        def read(tx: Transaction) -> Window:
            found, total = threads.troubles(tx, self._viewer, "", 0, span.troubles)
            window = replace(search.window(tx, sought, span), troubles=found, trouble_count=total)
            if self._is_admin:
                failing = webhooks.statuses(tx, self.caller.policy, only_failing=True)
                window = replace(window, failing=tuple(failing))
            return window

        return replace(await self._ledger.read(read), complete=complete)

    async def changes(self) -> AsyncIterator[Change | None]:
        """Yield each change that the caller may see, and None now and then while there is none."""
        number, complete = self._ledger.head.change, self.scheduler.follower.complete
        yield Change(number, None)
        while True:
            if (head := self._ledger.head).change == number:
                await self._ledger.moved_from(head, _QUIET_SECONDS)
            if self._ledger.head.change == number:
                yield None
                continue
            change = await self._ledger.read_shared(threads.changed_since, number, self._viewer)
            theirs = change.threads == () and self._viewer is not None and complete
            number, complete = change.number, self.scheduler.follower.complete
            yield None if theirs else change

    async def events(self, after: int, thread_id: str, limit: int) -> list[Json]:
        """Return the events after that number that the caller may see, oldest first."""
        return await self._ledger.read(_events, after, thread_id, self._viewer, limit)

    async def trail(
        self,
        wanted: Mapping[str, str | None],
        since: datetime | None,
        limit: int,
        cursor: str | None,
    ) -> Page[Event]:
        self._check_role()
        await self.scheduler.follower.follow_policy()
        if not (cursor or self.service.governed):  # nobody may be following the server
            await results.collect(self.service)
        checked = filters(wanted) | ({"asker": self._viewer[0]} if self._viewer else {})
        return await self._ledger.read(trail.page, checked, since, limit, _parse_cursor(cursor))

    async def verify(self, head: str) -> Verification:
        self._check_role()
        return await self._ledger.read(events.verify, head)

    def _check_role(self) -> None:
        if not self.caller.reads_all:
            name = self.caller.name
            raise Refused(words("Reading the trail needs a role, and {name} has none.", name=name))

    def _search(self, query: Query) -> Search:
        if len(query.q.split()) > _MOST_WORDS:
            raise Invalid(words("A search takes {count} words at most.", count=_MOST_WORDS))
        policy = self.caller.policy
        wanted = audience.labels_for_person(policy.you) if query.for_me and policy.team else ()
        return Search(query, self._viewer, wanted)


async def without_gate(
    where: Path | str,
    client: LangGraphClient,
    url: str,
    caller: Caller,
    policy: Callable[[], Awaitable[Policy | None]],
) -> Session:
    """Open a ledger for a server with nothing installed."""
    service = Service(await Ledger(where).open(), client, policy=policy)
    try:
        await upgrade.import_once(service)
    except BaseException:
        await service.ledger.close()
        raise
    return Session(Scheduler(service, url), caller)


def _parse_cursor(cursor: str | None) -> int | None:
    if cursor and not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 19):
        raise Invalid("The cursor must be the `next` of the page before.")
    return int(cursor) if cursor else None


def _events(
    tx: Transaction, after: int, thread_id: str, viewer: threads.Viewer, limit: int
) -> list[Json]:
    def item(row: Any) -> Json:
        data = trail.entry_at(tx, row)
        named = {key: getattr(row, key) for key in ("seq", "type", "at", "thread_id", "review_id")}
        return named | {"by": data.get("by", ""), "hash": row.hash, "data": data}

    return list(map(item, events.after(tx, after, thread_id, viewer, limit)))
