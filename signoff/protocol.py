"""The types and the interface shared by a desk and the service, over HTTP or in one process."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic, Literal, Protocol, TypeVar

from signoff.reviews import Review
from signoff.reviews.choices import Choice
from signoff.reviews.comments import Comment
from signoff.reviews.events import Event
from signoff.reviews.grants import Grant
from signoff.reviews.json_values import Json
from signoff.reviews.ledger_notes import Notes
from signoff.rules import Policy
from signoff.rules.queue_entries import Entry
from signoff.runtime.listing import Trouble
from signoff.runtime.threads import Run, Thread

T = TypeVar("T")

API = "/signoff/v1"
# In the metadata of a thread or a run: for whom a service asks, and a name that nobody verifies.
FOR, BY = "signoff_for", "signoff_by"


@dataclass(frozen=True)
class Query:
    """A filter on the waiting reviews. A review must match every field that is given."""

    q: str = ""
    """Search text: parts of words, or an id."""
    graph: str = ""
    tool: str = ""
    kind: str = ""
    thread_id: str = ""
    for_me: bool = False


@dataclass(frozen=True)
class Page(Generic[T]):
    items: tuple[T, ...]
    next: str | None


@dataclass(frozen=True)
class WindowRequest:
    """Which rows of the queue to draw."""

    offset: int = 0
    limit: int = 50
    order: Literal["since", "deadline"] = "since"
    find: str = ""
    """The key of an entry whose position is wanted."""
    troubles: int = 25
    choices: bool = False
    """Whether to list the graphs and tools by which the queue can be filtered."""


@dataclass(frozen=True)
class WebhookStatus:
    number: int
    """Its place in the configuration."""
    host: str
    unsent: int
    failing_since: datetime | None
    error: str


@dataclass(frozen=True)
class Window:
    """A part of the queue in brief, with its counts."""

    entries: tuple[Entry, ...] = ()
    offset: int = 0
    count: int = 0
    """How many reviews match the query."""
    total: int = 0
    found: int | None = None
    troubles: tuple[Trouble, ...] = ()
    trouble_count: int = 0
    graphs: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    complete: bool = False
    """False while a long queue is still being read from the server."""
    failing: tuple[WebhookStatus, ...] = ()
    """The webhooks that are failing. Only an admin is given them."""


@dataclass(frozen=True)
class Change:
    """Something has changed. It says only where, so that a client reads again what it shows."""

    number: int
    threads: tuple[str, ...] | None
    """The ids of the threads that changed. None where any may have."""


@dataclass(frozen=True)
class DecisionOptions:
    """Options that are sent with a choice."""

    stay: bool = False
    """Whether to save the state edit and leave the review waiting."""
    grant: float = 0
    """The length in seconds of a grant to give with the approval. 0 for none."""


@dataclass(frozen=True)
class Result:
    """What came of a decision."""

    review: Review
    run: Run | None = None
    """The run that was started. None if the decision was only counted, or needed no run."""
    needs: str = ""
    """What is still needed, where it was only counted."""
    waits_as: str = ""
    """The review's id after a vote that was only counted. A proposed edit changes the id."""
    said: tuple[str, ...] = field(default=(), repr=False)
    """The ids of the thread's messages just before the decision."""
    grants: tuple[Grant, ...] = ()


@dataclass(frozen=True)
class Record:
    """A review, waiting or not."""

    review: Review
    outcome: str | None = None
    """How the review was settled. None while it waits."""
    decision: Event | None = None
    results: Json | None = None
    """Once its run has ended: the `tool_results`, and the agent's `answer`."""

    def shown(self, policy: Policy) -> Json:
        """Return the record as JSON, as the API and the commands give it."""
        shown = policy.shown(self.review)
        if not self.outcome:
            return shown | {"status": "waiting"}
        settled: Json = {"status": "settled", "outcome": self.outcome, "needs": []}
        settled |= {"decision": self.decision and self.decision.dump()}
        return shown | settled | (self.results or {"tool_results": None, "answer": None})


@dataclass(frozen=True)
class Erasure:
    """What to forget. Exactly one of the first three is given."""

    thread_id: str = ""
    person: str = ""
    before: datetime | None = None
    dry_run: bool = False
    """Whether only to count what would be erased."""


@dataclass(frozen=True)
class Erased:
    threads: int = 0
    events: int = 0
    records: int = 0
    """How many of the `Once` middleware's records were erased."""
    waiting: tuple[str, ...] = ()
    """The threads that were left as they are, because something waits or runs there."""


@dataclass(frozen=True)
class Verification:
    events: int
    """How many events are sound, up to any problem."""
    head: str
    """The hash of the last sound event."""
    problem: str = ""
    seq: int | None = None
    """The sequence number of the event that has the problem."""


Gate = Literal["signoff", "middleware", "condition", "breakpoint", "none", "unknown"]


@dataclass(frozen=True)
class Tools:
    """The tools of one graph that can be seen from outside it."""

    graph: str
    gates: dict[str, Gate]
    """Each tool's gate, by tool name. With "condition", the stock middleware has a `when`."""
    complete: bool
    """Whether these are all. False if a factory, a subagent or a node's code may call others."""


class Backend(Protocol):
    """The service, for one caller. `name` counts only where nobody signs in."""

    async def notes(self, thread_id: str, *, with_task: bool = False) -> Notes: ...

    async def listed(self, review_ids: Sequence[str]) -> list[Review]: ...

    def waiting(self, query: Query, limit: int | None) -> AsyncIterator[Review]: ...

    def attention(self, graph: str | None) -> AsyncIterator[Trouble]: ...

    async def window(self, query: Query, span: WindowRequest) -> Window: ...

    def changes(self) -> AsyncIterator[Change]:
        """Yield changes until the policy may have changed. The first is for any thread."""

    async def decide(
        self,
        name: str,
        review_id: str,
        choice: Choice,
        options: DecisionOptions,
        seen: Thread | None,
    ) -> Result: ...

    async def comment(self, name: str, review_id: str, text: str) -> Comment: ...

    async def record(self, review_id: str) -> Record: ...

    async def requests(self, cursor: str | None, limit: int) -> Page[Record]: ...

    async def grants(self) -> list[Grant]: ...

    async def revoke(self, name: str, grant_id: str) -> None: ...

    async def forget(self, name: str, erasure: Erasure) -> Erased: ...

    async def webhooks(self) -> list[WebhookStatus]: ...

    async def enforce(self, review_id: str) -> None: ...

    async def repair(self, name: str, thread_id: str) -> None: ...

    async def start_again(self, name: str, thread: Thread, request: Mapping[str, object]) -> Run:
        """Give a thread that has had a task its next one."""

    async def trail(
        self, wanted: Mapping[str, str], since: datetime | None, limit: int, cursor: str | None
    ) -> Page[Event]: ...

    async def verify(self, head: str) -> Verification: ...

    async def tools(self) -> list[Tools]: ...

    async def keep_time(self, policy: Policy, console_url: str) -> list[str]:
        """Carry out the timed work that is due. Returns any problems that prevent it."""

    async def close(self) -> None: ...
