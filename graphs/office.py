"""An office assistant: all four decisions, and several calls at once."""

import asyncio
from typing import Any, Literal

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelRequest, dynamic_prompt
from langchain.tools import ToolException, tool

from graphs import upkeep
from graphs.models import ConfiguredModel
from graphs.tools import database, tables
from graphs.tools.mail import send_email
from graphs.tools.records import delete_record, query_data

PROMPT = """You are an office assistant. Answer in the user's language.
Look up addresses and record ids with query_data; never guess them. To ask the user, call ask_user.
A person reviews each mail and deletion, so call the tool instead of asking for permission.
If they edit a call, their version is the one that was wanted. If they reject it, do not repeat it.
Report only what the tool results say."""

ALL: list[Any] = ["approve", "edit", "reject", "respond"]


@dynamic_prompt
async def prompt(_: ModelRequest[Any]) -> str:
    return f"{PROMPT}\n\n{await asyncio.to_thread(tables.describe)}"


@tool
def ask_user(question: str) -> str:
    """Ask the user a question and wait for the answer."""
    raise ToolException("Nobody answered.")  # The person's response takes this tool's place.


def build(name: str, mode: Literal["batched", "per_call"]) -> Any:
    gate: HumanInTheLoopMiddleware[Any, Any, Any] = HumanInTheLoopMiddleware(
        {
            "send_email": {"allowed_decisions": ALL, "description": upkeep.describe(send_email)},
            "delete_record": {
                "allowed_decisions": ALL,
                "description": upkeep.describe(delete_record),
            },
            "ask_user": {"allowed_decisions": ["respond", "reject"]},
        },
        interrupt_mode=mode,
    )
    return create_agent(
        ConfiguredModel(graph=name, usual="deepseek:deepseek-v4-flash"),
        tools=[send_email, delete_record, query_data, ask_user],
        middleware=[
            prompt,
            gate,
            upkeep.close_superseded,
            upkeep.record_calls,
            upkeep.report_failures,
            upkeep.refuse_added_arguments,
        ],
        name=name,
    )


database.create_sample()
office = build("office", "batched")
office_per_call = build("office_per_call", "per_call")
