"""The client: lists reviews and delivers decisions, on any LangGraph server."""

from signoff.desk.blocking import BlockingDesk
from signoff.desk.client import Agent, Desk, Outcome
from signoff.desk.listing import Trouble
from signoff.desk.runs import Token
from signoff.desk.threads import Run, Thread

__all__ = ["Agent", "BlockingDesk", "Desk", "Outcome", "Run", "Thread", "Token", "Trouble"]
