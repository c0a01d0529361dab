"""Every error Signoff raises. Each message says what happened and what to do next."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

StaleCause = Literal["decided", "superseded", "changed", "saved"]
"""Why a review no longer waits.

With "saved", a decision's own state edit was saved, and changed what is asked.
"""


class SignoffError(Exception):
    """The root of the tree."""

    code = "error"
    exit_code = 1
    status = 500
    """The status of the HTTP reply that carries it."""


class Invalid(SignoffError):
    """The input cannot be used. Nothing was sent, and the review is still open."""

    code = "invalid"
    exit_code = 2
    status = 422


class NotFound(Invalid):
    """There is no such thread or review, or none that this caller may see."""

    status = 404


class TooLarge(Invalid):
    """The request is over a limit of size."""

    status = 413


class Stale(SignoffError):
    """The review no longer waits, so this decision changed nothing."""

    code = "stale"
    exit_code = 3
    status = 409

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

    @property
    def details(self) -> dict[str, object]:
        return {key: getattr(self, key) for key in ("cause", "by", "at", "waiting", "decisions")}


class Refused(SignoffError):
    """The server does not permit this caller to do that."""

    code = "refused"
    exit_code = 4
    status = 403


class SignedOut(Refused):
    """The server does not know who is calling."""

    status = 401


class Closed(Refused):
    """The guard refuses everyone, since it cannot tell who may do what."""


class Unreachable(SignoffError):
    """No LangGraph server answered."""

    code = "unreachable"
    status = 502


class Overloaded(SignoffError):
    """The server, or a proxy before it, has too many requests to take this one."""

    status = 503


class Unsaved(SignoffError):
    """A database is stopped, full or damaged, so the request was refused."""

    status = 507


class RunFailed(SignoffError):
    """The server took the task or the decision, and the agent then failed."""

    code = "run_failed"
    status = 424


def for_log(error: BaseException) -> str:
    """Give our own error's words, and only the type of any other, whose words may hold anything."""
    return str(error) if isinstance(error, SignoffError) else type(error).__name__
