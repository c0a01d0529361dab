"""Signoff puts a person between a LangGraph agent and what it is about to do."""

from signoff.desk import BlockingDesk, Desk, Outcome
from signoff.errors import Invalid, Refused, RunFailed, SignoffError, Stale, Unreachable
from signoff.reviews import Action, Approve, Edit, Reject, Respond, Review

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
