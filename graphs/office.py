"""An office assistant: all four decisions, and several calls at once."""

from typing import Any, Literal

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolException, tool

from graphs.context import NoContext
from graphs.models import ConfiguredModel
from graphs.state import State
from graphs.tools import database, tables
from graphs.tools.mail import doubts, send_email
from graphs.tools.records import delete_record, preview_deletion, query_data
from graphs.upkeep import UPKEEP
from signoff.middleware import Previews, describe

PROMPT = """You are an office assistant. Answer in the user's language.
Look up addresses and record ids with query_data; never guess them. To ask the user, call ask_user.
A person reviews each mail and deletion, so call the tool instead of asking for permission.
If they edit a call, their version is the one that was wanted. If they reject it, do not repeat it.
Report only what the tool results say."""


@tool
def ask_user(question: str) -> str:
    """Ask the user a question and wait for the answer."""
    raise ToolException("Nobody answered.")  # The person's response takes this tool's place.


ALL = ["approve", "edit", "reject", "respond"]
GATED: Any = {
    "send_email": {"allowed_decisions": ALL, "description": describe(send_email, "", doubts)},
    "delete_record": {"allowed_decisions": ALL, "description": describe(delete_record)},
    "ask_user": {"allowed_decisions": ["respond", "reject"]},
}


def build(name: str, mode: Literal["batched", "per_call"]) -> Any:
    gate: Any = HumanInTheLoopMiddleware(GATED, interrupt_mode=mode)
    return create_agent(
        ConfiguredModel(graph=name, usual="deepseek"),
        system_prompt=PROMPT,
        tools=[send_email, delete_record, query_data, ask_user],
        middleware=[gate, Previews(delete_record=preview_deletion), tables.tell_schema, *UPKEEP],
        state_schema=State,
        context_schema=NoContext,
        name=name,
    )


database.create_sample()
office = build("office", "batched")
office_per_call = build("office_per_call", "per_call")
