"""The API's streams. Each ends when its caller could no longer sign in as they did."""

import time
from collections.abc import AsyncIterator

from starlette.requests import Request

from signoff.errors import SignoffError
from signoff.guard import callers, configuration
from signoff.reviews import serialization
from signoff.rules import Caller
from signoff.service.session import Session

MEDIA_TYPE = "text/event-stream"
IDENTITY, _BEGAN = "signoff_identity", "signoff_began"
_PAGE, _OWN_AUTH_SECONDS = 200, 300


async def events(
    you: Session, request: Request, after: int, thread_id: str
) -> AsyncIterator[dict[str, str]]:
    """Stream the ledger's events that come after the sequence number `after`."""
    ledger, was = you.service.ledger, you.caller.policy
    try:
        while (now := await _caller(request)) and (now.policy.you, now.policy.team) == (
            was.you,
            was.team,
        ):
            head = ledger.head
            items = await you.events(after, thread_id, _PAGE) if head.seq > after else []
            for item in items:
                yield {
                    "id": str(item["seq"]),
                    "event": item["type"],
                    "data": serialization.dumps(item),
                }
            after = max(items[-1]["seq"] if items else after, head.seq * (len(items) < _PAGE))
            if len(items) < _PAGE:
                await ledger.moved_from(head, 1)
    except SignoffError:  # its client connects again, and is then told
        return


async def changes(you: Session, request: Request) -> AsyncIterator[dict[str, str]]:
    """Stream the queue's changes.

    A change only names threads, so the caller is checked no more than once a second.
    """
    checked = time.monotonic()
    try:
        async for change in you.changes():
            if not change or time.monotonic() - checked > 1:
                if await _caller(request) != you.caller:
                    return
                checked = time.monotonic()
            if change:
                yield {"event": "change", "data": serialization.dumps(change)}
    except SignoffError:
        return


async def _caller(request: Request) -> Caller | None:
    """Identify the caller again, or return None if they must sign in anew."""
    identity, began = request.scope[IDENTITY], request.scope.setdefault(_BEGAN, time.monotonic())
    caller = callers.identify(identity.user, identity.permissions, await configuration.current())
    # A deployment's own auth is asked only when a request arrives.
    due = caller.policy.own_auth and time.monotonic() - began > _OWN_AUTH_SECONDS
    return None if due or callers.has_expired(identity.user) else caller
