"""A grant: one person's vote given ahead, for one tool in one thread, for a while."""

from dataclasses import dataclass, field
from datetime import datetime

from signoff.reviews.profiles import Profile


@dataclass(frozen=True)
class Grant:
    id: str
    thread_id: str
    graph: str
    tool: str
    by: str
    until: datetime
    rule: str
    stage: int
    """The only stage of `rule` in which it counts. 0 for a rule that has no stages."""
    rule_mark: str = field(repr=False)
    """The rule's hash, which differs once the rule has been changed."""
    requesters: tuple[str, ...] = field(repr=False)
    """Who had asked on the thread. It covers nobody else's calls."""
    by_name: bool = field(repr=False)
    """Whether the stage named its giver, who then needs no role."""
    giver: Profile = field(repr=False)
    roles: tuple[str, ...] | None = field(repr=False)
    key: str = field(repr=False)
    """With `roles`, how the giver signed in: see `Vote`."""
