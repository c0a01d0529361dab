"""A lock that lets one desk at a time act on a thread, across processes and machines.

A run cannot be tied to a breakpoint: one that arrives late passes whichever comes next. So looking
and acting must be one step. The only compare-and-set that the server offers is creating a thread
with a given id, and a claim is such a thread: empty, and deleted straight after.
"""

import asyncio
import contextlib
import random
import time
import uuid
from collections.abc import AsyncIterator

import httpx
from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import ConflictError, NotFoundError

from signoff.errors import SignoffError, Unreachable
from signoff.translatable import words

# A holder stops at HOLD_SECONDS. Others take over at LEASE_SECONDS, when its requests have landed.
HOLD_SECONDS = 20.0
LEASE_SECONDS = 30.0
CLAIM = "signoff_claim"


@contextlib.asynccontextmanager
async def claim(client: LangGraphClient, name: str) -> AsyncIterator[None]:
    """Hold the lock with this name for the block, which is cancelled after `HOLD_SECONDS`."""
    claim_id = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{CLAIM}:{name}"))
    deadline = await _take(client, claim_id) + HOLD_SECONDS
    settled = True
    try:
        async with asyncio.timeout(deadline - time.monotonic()) as hold:
            yield
    except (TimeoutError, Unreachable, httpx.TransportError, asyncio.CancelledError):
        settled = False  # a request may still be on its way, so the claim is left to lapse
        if hold.expired():
            raise SignoffError(
                words(
                    "The server did not confirm within {seconds:.0f} s. Open the review again "
                    "to see whether it still waits.",
                    seconds=HOLD_SECONDS,
                )
            ) from None
        raise
    finally:
        if settled:
            with contextlib.suppress(httpx.HTTPError):
                await client.threads.delete(claim_id)


async def _take(client: LangGraphClient, claim_id: str) -> float:
    """Wait for the claim and take it. Returns a time no later than that at which it was made."""
    us = uuid.uuid4().hex
    holder, held_since, pause = None, 0.0, 0.05
    while True:
        asked = time.monotonic()
        with contextlib.suppress(ConflictError):
            with contextlib.suppress(httpx.ReadError, httpx.RemoteProtocolError):
                await client.threads.create(
                    thread_id=claim_id, metadata={CLAIM: us}, if_exists="raise"
                )
                return asked
            if await _holder(client, claim_id) == us:  # only the reply was lost
                return asked
        # Timed on our own clock, which need not agree with the holder's or the server's.
        if (current := await _holder(client, claim_id)) != holder:
            holder, held_since = current, time.monotonic()
        elif holder and time.monotonic() - held_since > LEASE_SECONDS:
            # Clearing it is claimed too, or a second desk might clear the next holder's claim.
            async with claim(client, holder):
                if await _holder(client, claim_id) == holder:
                    await client.threads.delete(claim_id)
        await asyncio.sleep(pause * random.uniform(0.5, 1.5))
        pause = min(pause * 2, 1.0)


async def _holder(client: LangGraphClient, claim_id: str) -> str | None:
    try:
        return str(((await client.threads.get(claim_id))["metadata"] or {}).get(CLAIM))
    except NotFoundError:
        return None
