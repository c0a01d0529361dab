"""Deciding a review: check the choice, ask the rules, commit, and deliver.

The functions that take a thread are called in the attempt's turn, in which it was read.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from langgraph_sdk.errors import ConflictError, NotFoundError

from signoff import rules
from signoff.errors import Invalid, SignoffError, Stale
from signoff.ledger import idempotency, reviews, threads, trail, votes
from signoff.ledger.database import Transaction
from signoff.protocol import DecisionOptions, Result
from signoff.reviews import Review, ballots, serialization
from signoff.reviews.choices import Choice
from signoff.reviews.decisions import Withdraw
from signoff.reviews.events import Event
from signoff.reviews.json_values import Json, digest
from signoff.reviews.review_ids import parse_id
from signoff.rules import Counted, Intent, Refusal, Rights, Settled, verdicts
from signoff.runtime import decision_records, delivery, recovery, runs
from signoff.runtime.delivery import FoundReview
from signoff.runtime.runs import RunRow
from signoff.runtime.threads import Run, Thread, active_run
from signoff.service import alarms, grant_lifecycle, middleware_check, results, review_labels
from signoff.service.attempts import Attempt, Busy, not_found
from signoff.service.courier import Courier, DecidedReview, DeliveryPlan, Progress, Send
from signoff.service.tasks import with_task
from signoff.text import folded
from signoff.translatable import joined


@dataclass(frozen=True)
class _IdempotencyKey:
    """An `Idempotency-Key`, and the request that it came with."""

    key: str
    request: str


async def decide_by_id(
    attempt: Attempt,
    review_id: str,
    choice: Choice,
    options: DecisionOptions,
    *,
    key: str = "",
    seen: Thread | None = None,
) -> Result:
    """Decide the review with this id. It waits for any run that is going on the thread."""
    service, refused_at = attempt.service, None
    once = _IdempotencyKey(
        digest([folded(attempt.caller.name), key]),
        digest([review_id, choice.dump(), vars(options)]),
    )

    async def work() -> Result | None:
        nonlocal refused_at
        attempt.tried = [replace(attempt.event("decision"), review_id=review_id).unread(choice)]
        if key and (earlier := await service.ledger.read(_stored_result, once)):
            return earlier
        thread, rows = await read(attempt, seen if seen and _is_keyed(seen, review_id) else None)
        try:
            found = await delivery.find(service.client, review_id, thread, rows)
        except Stale:
            attempt.tried = [await service.ledger.read(_late_entry, attempt, thread, choice)]
            raise
        intent = Intent(found.review, choice, stay=options.stay, grant=options.grant)
        try:
            return await decide(attempt, thread, rows, [intent], key=once if key else None)
        except ConflictError:
            if refused_at == len(rows):  # not because another client's run got in first
                raise
            refused_at = len(rows)
            return None

    while not (result := await attempt.once_idle(work)):
        pass
    return result


async def read(
    attempt: Attempt, seen: Thread | None = None, *, checked: bool = False
) -> tuple[Thread, list[RunRow]]:
    """Read the attempt's thread and its runs.

    `checked` says that the caller is known to be allowed on the thread.
    """
    try:
        client = attempt.service.client
        thread, rows = await delivery.read(client, attempt.thread_id, attempt.notes, seen)
    except NotFoundError:
        raise not_found(attempt.thread_id) from None
    if attempt.caller.policy.own_auth and not thread.requesters:
        thread = _with_requester(thread, rows)
    if attempt.caller.policy.reads_runs:
        thread = thread.noted(with_task(attempt.notes, rows, thread.metadata))
    if not checked:
        attempt.check_visible(thread.metadata)
    if thread.error:  # the next run would wipe out why this one failed
        await results.collect(attempt.service, [attempt.thread_id])
    return thread, rows


def _with_requester(thread: Thread, rows: Sequence[RunRow]) -> Thread:
    """Take the requester from the server's runs, for what was asked before there were rules."""
    if not (name := runs.settings_of_task(rows).get("langgraph_auth_user_id")):
        return thread
    metadata = {**thread.metadata, ballots.REQUESTERS: [folded(name)]}
    return replace(
        thread,
        metadata=metadata,
        reviews=tuple(ballots.attach_requesters(r, metadata) for r in thread.reviews),
    )


async def decide(
    attempt: Attempt,
    thread: Thread,
    rows: list[RunRow],
    intents: Sequence[Intent],
    *,
    send: Send | None = None,
    key: _IdempotencyKey | None = None,
) -> Result:
    """Count a person's choices, and carry out those that meet their rules.

    Several are answers to parallel interrupts, and none counts unless all may. A caller who has
    a way to `send` follows the thread by its run, and gets one wherever that would pass nothing.
    """
    judged = [_judge(attempt, FoundReview(each.review, thread, rows), each) for each in intents]
    if run := active_run(rows):
        raise Busy("The agent is at work on another review of this thread.", run)
    counted = [each for each in judged if isinstance(each, Counted)]
    for intent in (each.intent for each in counted if each.intent.choice.proposes):
        # Or its last approver would be the one to learn that it fails.
        found = FoundReview(intent.review, thread, rows)
        await delivery.rehearse(attempt.service.client, found, intent.choice)
    settled = [each for each in judged if isinstance(each, Settled)]
    return await _commit(attempt, thread, rows, counted, settled, send, key)


async def enforce(attempt: Attempt, review_id: str) -> None:
    """Deny, expire, escalate or approve a review in a rule's name, if that is due."""
    thread, rows = await read(attempt)
    found = await delivery.find(attempt.service.client, review_id, thread, rows)
    if run := active_run(rows):
        raise Busy("The agent is at work on this thread.", run)
    own_breakpoints = runs.resume_settings(rows, thread).keys() & set(runs.BREAKPOINTS)
    debugged = (
        not rows or thread.forked or bool(found.review.kind == "breakpoint" and own_breakpoints)
    )
    verdict = rules.decide_by_rule(
        found.review, thread.frames, attempt.caller, _now(), debugged=debugged
    )
    if isinstance(verdict, Counted):
        await _commit(attempt, thread, rows, [verdict], [])
    else:
        delivery.check_resolved(found, verdict.intent.choice)
        await _commit(attempt, thread, rows, [], [verdict])


async def let_through(
    attempt: Attempt,
    thread: Thread | None,
    intents: Sequence[Intent],
    entries: Sequence[Event],
    request: Json,
    send: Send,
) -> None:
    """Record and send a request that goes as it was made: any in open mode, and a debugger's.

    No vote is counted. In open mode a deadline, or a rule that fails, still refuses an approval.
    """
    for intent in () if attempt.caller.policy.team else intents:
        choice = ballots.resolve(intent.review, intent.choice, named=False)
        Rights(attempt.caller.policy, ballots.ballot_of(intent.review).original, _now()).require(
            choice
        )
    plan = DeliveryPlan("request", _answers(intents))
    if thread:
        plan = replace(plan, awaited=results.awaited(thread, [each.review for each in intents]))
    courier = await _begin_delivery(attempt, thread, plan, entries)
    await courier.forward(request, send)


async def withdraw(attempt: Attempt, thread: Thread, rows: list[RunRow]) -> None:
    """End what waits or has failed, before a new task.

    Should the task fail or be cancelled, the pause would otherwise remain, with its context.
    """
    if thread.reviews or thread.frames[0].next:
        intents, entries = withdrawals(attempt, thread, Withdraw())
        courier = await _begin_delivery(
            attempt, thread, DeliveryPlan("withdrawal", _answers(intents)), entries
        )
        await courier.deliver(Progress(thread, rows))


def withdrawals(
    attempt: Attempt, thread: Thread, why: Withdraw
) -> tuple[list[Intent], list[Event]]:
    caller, frames = attempt.caller, thread.frames
    every = [verdicts.withdrawal(each, frames, caller, _now(), why) for each in thread.reviews]
    return [each.intent for each in every], [each.event for each in every]


async def repair(attempt: Attempt) -> None:
    """Bring back the review of a thread that needs attention, unless it waits already.

    For an alarm, it only records that someone has acknowledged it.
    """
    thread, rows = await read(attempt)
    entry = attempt.event("repair").on(thread.graph, thread.requesters)
    alarmed = await attempt.service.ledger.write(alarms.acknowledge, entry, attempt.caller)
    if alarmed and not thread.error:
        return

    async def mend(_: Json) -> None:
        await recovery.mend(attempt.service.client, thread, rows)

    if recovery.needs_repair(thread, rows):
        await let_through(attempt, None, [], [entry], {}, mend)


def _judge(attempt: Attempt, found: FoundReview, intent: Intent) -> Counted | Settled:
    checked = replace(intent, choice=delivery.check(found, intent.choice, named=intent.named))
    verdict = rules.decide(checked, found.thread.frames, attempt.caller, _now())
    others = (each for each in attempt.tried if each.review_id not in ("", intent.review.id))
    attempt.tried = [*others, verdict.event]
    if isinstance(verdict, Refusal):
        raise verdict.error
    return verdict


async def _commit(
    attempt: Attempt,
    thread: Thread,
    rows: list[RunRow],
    counted: Sequence[Counted],
    settled: Sequence[Settled],
    send: Send | None = None,
    key: _IdempotencyKey | None = None,
) -> Result:
    """Store the votes, events, notifications and any delivery in one transaction, then deliver."""
    settled = [
        await middleware_check.ensure_enforceable(attempt.service, thread, each) for each in settled
    ]
    service, intents = attempt.service, [each.intent for each in settled]
    voted = [ballots.review_as_shown(each.ballot, thread.frames) for each in counted]
    every: list[Counted | Settled] = [*settled, *counted]
    review = every[0].intent.review
    result = Result(review, said=tuple(message.id for message in thread.said))
    given = [(grant, each.event) for each in every for grant in each.grants]
    result = replace(result, grants=tuple(grant for grant, _ in given))
    if not settled:
        result = replace(result, needs=joined(each.needs for each in counted), waits_as=voted[0].id)
    waiting, listed = decision_records.undecided(thread, rows), _listing(attempt, thread)
    plan = DeliveryPlan("decision", _answers(intents), eager=bool(send))
    for event in (each.event for each in settled[:1]):
        names = tuple(map(event.shown, dict.fromkeys([event.by, *event.approvers])))
        plan = replace(plan, by=names, awaited=results.awaited(thread, [i.review for i in intents]))

    def commit(tx: Transaction) -> Courier | None:
        reviews.ensure(tx, waiting, listed)
        entry, courier = 0, None
        for each, changed in zip(counted, voted, strict=True):
            votes.put(tx, thread.id, each.ballot.original.id, each.ballot.dump())
            entry = trail.add(tx, each.event)
            reviews.put(tx, listed(changed))
            threads.touch(tx, thread.id, "decided")
        if settled:
            courier = Courier.begin(tx, service, thread.id, plan, [each.event for each in settled])
            entry = courier.plan.entries[0]
        for grant, approval in given:
            grant_lifecycle.give(tx, grant, approval)
        if key:
            idempotency.put(tx, key.key, key.request, entry, serialization.dumps(result))
        return courier

    if courier := await attempt.commit(commit):
        return replace(result, run=await courier.deliver(Progress(thread, rows), send))
    return result


async def _begin_delivery(
    attempt: Attempt, thread: Thread | None, plan: DeliveryPlan, entries: Sequence[Event]
) -> Courier:
    def commit(tx: Transaction) -> Courier:
        if thread:
            reviews.ensure(tx, [each.review for each in plan.answers], _listing(attempt, thread))
        return Courier.begin(tx, attempt.service, attempt.thread_id, plan, entries)

    return await attempt.commit(commit)


def _listing(attempt: Attempt, thread: Thread) -> Callable[[Review], reviews.QueuedReview]:
    governed = attempt.caller.governed
    policy = attempt.caller.policy if governed else None
    return partial(
        review_labels.build_queued_review, policy=policy, governed=governed, forked=thread.forked
    )


def _answers(intents: Sequence[Intent]) -> tuple[DecidedReview, ...]:
    return tuple(DecidedReview(each.review, each.choice, each.only_saves) for each in intents)


def _is_keyed(seen: Thread, review_id: str) -> bool:
    """Whether the review's answer names an interrupt, so that an earlier reading will do.

    Nothing ties a run to a breakpoint, so that is read afresh.
    """
    return bool((shown := seen.review(review_id)) and shown.interrupt_id)


def _stored_result(tx: Transaction, once: _IdempotencyKey) -> Result | None:
    """Return the stored result for an idempotency key.

    None where that request came to nothing, and may be made again.
    """
    if not (row := idempotency.get(tx, once.key)):
        return None
    if row.request != once.request:
        raise Invalid("This Idempotency-Key came with another decision before. Use a new one.")
    entry, result = trail.get(tx, row.entry), serialization.load(Result, json.loads(row.result))
    if entry.outcome == "applied" and not entry.actions:  # only its state edit was
        raise Stale(entry.detail)
    if entry.unknown and entry.outcome == "admitted":
        raise SignoffError(entry.detail)
    run = Run(parse_id(result.review.id)[1], entry.run_id) if entry.run_id else None
    return replace(result, run=run) if entry.outcome in ("applied", "counted") else None


def _late_entry(tx: Transaction, attempt: Attempt, thread: Thread, choice: Choice) -> Event:
    """Build the entry for a choice on a review that is gone, with what its sender was shown."""
    entry = attempt.tried[0].on(thread.graph, thread.requesters)
    if not (row := reviews.get(tx, entry.review_id)):
        return entry
    shown, caller = serialization.loads(Review, row.review), attempt.caller
    named = caller.policy.standing(shown).rules if caller.governed else ()
    return replace(entry.unread(choice, shown), rules=named)


def _now() -> datetime:
    return datetime.now(UTC)
