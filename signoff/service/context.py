"""What all parts of the service share: a ledger, a server, and what may be assumed of those."""

import asyncio
import contextlib
import logging
import uuid
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

from cachetools import TTLCache
from langgraph_sdk.client import LangGraphClient

from signoff.ledger.database import Ledger
from signoff.reviews.json_values import Json
from signoff.reviews.ledger_notes import Notes
from signoff.rules import Policy
from signoff.runtime.runs import RunRow
from signoff.runtime.thread_locks import claim

log = logging.getLogger("signoff.service")


async def no_policy() -> Policy | None:
    return None


@dataclass
class Service:
    ledger: Ledger
    client: LangGraphClient
    governed: bool = False
    """Whether a gate holds every client to the rules. Without one, a policy only notifies."""
    policy: Callable[[], Awaitable[Policy | None]] = no_policy
    durable: bool = False
    """Whether the server keeps each change that it has confirmed."""
    alone: bool = False
    """Whether this is the only process, so that any other holder of a lease has stopped."""
    owns_threads: bool = False
    """Whether the server is that of `signoff up`, which has no `ttl` to delete old threads."""
    as_requester: Callable[[Sequence[RunRow]], LangGraphClient] | None = None
    console_url: str = ""

    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    stirred: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when a thread may have changed, and cleared by the follower."""
    given_up: dict[str, Exception] = field(default_factory=dict)
    """The deliveries that failed while the ledger could not be told."""
    noted_shown: TTLCache[tuple[str, str, str], None] = field(
        default_factory=lambda: TTLCache(50_000, 300)
    )
    """A cache of the `sent_pauses` rows that were written. It only saves writing them again."""
    runs_asking: TTLCache[Any, tuple[Json, Notes]] = field(
        default_factory=lambda: TTLCache(1000, 60)
    )
    """For each run in which `Signoff()` has asked, who gave the task and with what."""
    roles_seen: TTLCache[str, tuple[str, ...]] = field(default_factory=lambda: TTLCache(50_000, 60))
    """Each person's roles, when their grants were last compared with them."""
    graphs_asking: set[str] = field(default_factory=set)
    """The graphs in which `Signoff()` has asked from within this process."""
    noted_policy: Policy | None = None
    noting_policy: asyncio.Lock = field(default_factory=asyncio.Lock)
    _locks: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    @property
    def sees_every_run(self) -> bool:
        """Whether a run that cannot be found was never made, and never will be."""
        return self.alone and self.durable

    def lock(self, thread_id: str) -> asyncio.Lock:
        """Return this process's lock for a thread.

        It only saves work: among processes, the ledger decides who goes first.
        """
        return self._locks.setdefault(thread_id, asyncio.Lock())

    def claim(self, thread_id: str) -> contextlib.AbstractAsyncContextManager[Any]:
        """Lock a thread on the server if that has no gate, since its desks may share no ledger."""
        return contextlib.nullcontext() if self.governed else claim(self.client, thread_id)
