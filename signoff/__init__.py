"""Signoff puts a person between a LangGraph agent and what it is about to do."""

import importlib
from typing import TYPE_CHECKING

from signoff.errors import Invalid, Refused, RunFailed, SignoffError, Stale, Unreachable
from signoff.reviews import Action, Approve, Edit, Reject, Respond, Review

if TYPE_CHECKING:
    from signoff.desk import BlockingDesk, Desk, Outcome
else:

    def __getattr__(name: str) -> object:
        """Import the client lazily, so that a server or a graph does not load it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module("signoff.desk"), name)


__all__ = [
    "Action",
    "Approve",
    "BlockingDesk",
    "Desk",
    "Edit",
    "Invalid",
    "Outcome",
    "Refused",
    "Reject",
    "Respond",
    "Review",
    "RunFailed",
    "SignoffError",
    "Stale",
    "Unreachable",
]
