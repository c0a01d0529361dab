"""What a pause means and how to answer it. Pure: no I/O, no LangChain, no SDK."""

from signoff.reviews.decisions import Approve, Decision, Edit, Reject, Respond
from signoff.reviews.messages import Call, Message
from signoff.reviews.preview import Preview
from signoff.reviews.review import Action, DecisionType, Review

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
