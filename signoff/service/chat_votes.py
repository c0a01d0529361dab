"""Turning a click on a chat's card into a vote by the person whose account made it."""

import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from signoff.channels.cards import Card, Click, card_of
from signoff.errors import NotFound, Refused, Stale
from signoff.ledger import cards, clicks, reviews
from signoff.ledger.database import Transaction
from signoff.ledger.idempotency import KEPT_SECONDS
from signoff.protocol import DecisionOptions, Record
from signoff.reviews import Approve, Decision, Reject, serialization
from signoff.reviews.choices import Choice
from signoff.reviews.review_ids import parse_id
from signoff.rules import Caller, Person, Policy
from signoff.rules.people import MIDDLEWARE
from signoff.service.context import Service
from signoff.service.scheduler import Scheduler
from signoff.service.session import Session

_LONGEST_BACK_OFF_SECONDS = 60
_MOST_OPEN = 1000


async def keep(service: Service, click: Click) -> None:
    """Store a click, to be processed later."""
    await service.ledger.write(clicks.add, click.id, serialization.dumps(click))


async def due(service: Service, limit: int) -> list[tuple[Click, float, bool]]:
    """Return each thread's oldest click, if due, as (click, age in seconds, tried before)."""
    now, firsts = time.time(), dict[str, Any]()
    for row in await service.ledger.read(clicks.list_unprocessed, _MOST_OPEN):
        click = serialization.loads(Click, row.content)
        firsts.setdefault(click.review_id.partition(".")[0], (click, row))
    found = [(c, now - row.at, row.due > row.at) for c, row in firsts.values() if row.due <= now]
    return found[:limit]


async def schedule_retry(service: Service, click: Click, age: float) -> bool:
    """Schedule a click's retry. False once it is so old that its first reply is no longer kept."""
    await service.ledger.write(
        clicks.put_off, click.id, min(1 + age / 2, _LONGEST_BACK_OFF_SECONDS)
    )
    return age < KEPT_SECONDS


async def close(service: Service, click: Click) -> None:
    await service.ledger.write(clicks.close, click.id)


def person_of(click: Click, policy: Policy, workspace: str) -> Person:
    """Find the user who clicked. Raises `Refused`, with a message meant for them."""
    if set(click.workspaces) != {workspace}:
        raise Refused("Only members of this app's own workspace can decide here.")
    person = next((each for each in policy.people if each.slack == click.account), None)
    if not person or MIDDLEWARE in person.roles:
        raise Refused(
            "Signoff does not know your Slack account. Ask its admin to add "
            f'slack = "{click.account}" to your user in signoff.toml.'
        )
    if person.expires and person.expires <= datetime.now(UTC):
        raise Refused("Your access to Signoff has expired. Ask its admin to renew it.")
    return person


async def decide(
    scheduler: Scheduler,
    click: Click,
    policy: Policy,
    workspace: str,
    fitted: Callable[[Card], Card],
) -> str:
    """Cast a click's vote, and return what to tell the person, if anything.

    It is safe to call again for the same click.
    """
    review_id, thread_id = parse_id(click.review_id)
    stranger = Caller(replace(policy, you=Person(f"slack:{click.account}")), verified=True)
    attempt = Session(scheduler, stranger).attempt(thread_id)
    attempt.tried = [replace(attempt.event("decision"), review_id=review_id)]
    async with attempt.recorded():
        you = person_of(click, policy, workspace)
        attempt.tried = [replace(each, by=you.name) for each in attempt.tried]
        record = await scheduler.service.ledger.read(_record_for_card, review_id, click.channel)
        card = fitted(card_of(record, policy, ""))
        # One that no longer waits is refused below, with who was first.
        if card.waits and click.approves and not card.can_approve:
            raise Refused("This cannot be shown whole here, so it must be approved in the console.")
    session = Session(scheduler, Caller(replace(policy, you=you), verified=True))
    decision: Decision = Approve() if click.approves else Reject(click.reason)
    choice = Choice((decision,) * record.review.count)
    try:
        result = await session.decide(review_id, choice, DecisionOptions(), key=click.id)
    except NotFound:  # they have its card before them, so there is nothing to hide
        raise Refused(" ".join(["You may not decide this.", *card.status])) from None
    needs = result.needs.removesuffix(f"The review is {result.waits_as}").strip()
    return f"Your approval is counted, once. Nothing has run yet: {needs}" if needs else ""


def _record_for_card(tx: Transaction, review_id: str, channel: str) -> Record:
    row = reviews.get(tx, review_id)
    if not (row and cards.get(tx, row.origin, channel) and (record := reviews.record_of(tx, row))):
        raise Stale("This card is out of date, so nothing was decided. Look in the console.")
    return record
