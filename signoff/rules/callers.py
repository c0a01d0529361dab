"""Who is calling, and under which policy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from signoff.reviews.events import Event, EventKind, EventOutcome
from signoff.rules.people import WATCHER, Person
from signoff.rules.policy import Policy
from signoff.text import one_line


@dataclass(frozen=True)
class Caller:
    policy: Policy
    """The policy, with this caller as its `you`."""
    verified: bool
    governed: bool = True
    """Whether rules apply. False on a server with no gate, where no vote is counted either."""
    every_tenant: bool = False

    @classmethod
    def rule(cls, policy: Policy) -> "Caller":
        """Return the caller that applies a rule when it is due. It sees every thread."""
        return cls(replace(policy, you=Person("", (WATCHER,))), verified=True, every_tenant=True)

    @property
    def name(self) -> str:
        return self.policy.you.name

    @property
    def bypasses_rules(self) -> bool:
        return self.policy.bypasses_rules

    @property
    def reads_all(self) -> bool:
        return not self.policy.team or bool(self.policy.you.roles)

    def sees(self, requesters: Sequence[str], tenant: str) -> bool:
        """Whether they may read a thread. Their own from before there were tenants counts."""
        own = self.policy.you.among(requesters)
        if self.every_tenant or self.policy.within(tenant):
            return own or self.reads_all
        return own and not tenant

    def declared(self, name: Any) -> "Caller":
        """Return the caller under the name that it gives, unless it has signed in."""
        if self.verified or not isinstance(name, str):
            return self
        return replace(self, policy=replace(self.policy, you=Person(one_line(name, 200))))

    def event(
        self, kind: EventKind, outcome: EventOutcome, thread_id: Any, detail: str = ""
    ) -> Event:
        where = str(thread_id or "")
        event = Event(kind, outcome, self.name, not self.verified, where, detail=detail)
        return event.labelled([self.policy.you])
