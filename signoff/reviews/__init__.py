"""What a pause means and how to answer it. Pure: no I/O, no LangChain, no SDK."""

from signoff.reviews.actions import Action
from signoff.reviews.decisions import Approve, Decision, DecisionType, Edit, Reject, Respond
from signoff.reviews.messages import Call, Message
from signoff.reviews.preview import Preview
from signoff.reviews.review import Review

__all__ = [
    "Action",
    "Approve",
    "Call",
    "Decision",
    "DecisionType",
    "Edit",
    "Message",
    "Preview",
    "Reject",
    "Respond",
    "Review",
]
