"""The client: lists reviews and delivers decisions, on any LangGraph server."""

from signoff.desk.blocking import BlockingDesk, in_background
from signoff.desk.change_feed import ChangeFeed
from signoff.desk.client import Desk
from signoff.desk.outcomes import Agent, Outcome
from signoff.desk.snapshots import Snapshot
from signoff.protocol import Query, Record, Window, WindowRequest
from signoff.reviews.comments import Comment
from signoff.reviews.events import Event
from signoff.reviews.grants import Grant
from signoff.rules.queue_entries import Entry, key_of
from signoff.runtime.connection import studio_url
from signoff.runtime.decision_records import Decided
from signoff.runtime.listing import Trouble
from signoff.runtime.runs import Token
from signoff.runtime.threads import Run, Thread

__all__ = [
    "Agent",
    "BlockingDesk",
    "ChangeFeed",
    "Comment",
    "Decided",
    "Desk",
    "Entry",
    "Event",
    "Grant",
    "Outcome",
    "Query",
    "Record",
    "Run",
    "Snapshot",
    "Thread",
    "Token",
    "Trouble",
    "Window",
    "WindowRequest",
    "in_background",
    "key_of",
    "studio_url",
]
