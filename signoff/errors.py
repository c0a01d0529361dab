"""Every error Signoff raises. Each message says what happened and what to do next."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

StaleCause = Literal["decided", "superseded", "changed"]


class SignoffError(Exception):
    """The root of the tree."""

    code = "error"
    exit_code = 1


class Invalid(SignoffError):
    """The input cannot be used. Nothing was sent, and the review is still open."""

    code = "invalid"
    exit_code = 2


class Stale(SignoffError):
    """The review no longer waits, so this decision changed nothing."""

    code = "stale"
    exit_code = 3

    def __init__(
        self,
        message: str,
        *,
        cause: StaleCause = "changed",
        by: str | None = None,
        at: datetime | None = None,
        waiting: Sequence[str] = (),
        decisions: Sequence[str] = (),
    ) -> None:
        super().__init__(message)
        self.cause = cause
        self.by = by
        self.at = at
        self.waiting = tuple(waiting)
        """The ids of the reviews that wait on the same thread now."""
        self.decisions = tuple(decisions)
        """The types of the decisions that came first, where they are on record."""


class Refused(SignoffError):
    """The server does not permit this caller to do that."""

    code = "refused"
    exit_code = 4


class SignedOut(Refused):
    """The guard does not know who is calling."""

    LEAD = "Sign-in needed: "


class Closed(Refused):
    """The guard refuses everyone, since it cannot tell who may do what."""

    LEAD = "The guard is closed: "


class Unreachable(SignoffError):
    """No LangGraph server answered."""

    code = "unreachable"


class Overloaded(SignoffError):
    """The server, or a proxy before it, has too many requests to take this one."""


class Unsaved(SignoffError):
    """The server's database is stopped, full or damaged, so it refused the request."""

    LEAD = "The state database cannot be used: "


class RunFailed(SignoffError):
    """The server took the task or the decision, and the agent then failed."""

    code = "run_failed"
