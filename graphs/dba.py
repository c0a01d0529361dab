"""A database administrator's assistant: a narrower gate, with a preview of each statement."""

from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware

from graphs.context import NoContext
from graphs.models import ConfiguredModel
from graphs.state import State
from graphs.tools import database, tables
from graphs.tools.sql import backup_table, execute_sql
from graphs.tools.sql_preview import preview_sql
from graphs.upkeep import UPKEEP
from signoff.middleware import Previews, describe

PROMPT = """You look after a database. Answer in the user's language.
A DBA reviews each statement, so call execute_sql instead of asking for permission. Send one
statement at a time. If they reject it, do what their reason asks, such as a backup, before you
propose it again. Report only what the tool results say."""

gate: Any = HumanInTheLoopMiddleware(
    {
        "execute_sql": {
            "allowed_decisions": ["approve", "reject"],
            "description": describe(execute_sql, "SQL执行需要DBA审批"),
        }
    }
)

database.create_sample()
dba = create_agent(
    ConfiguredModel(graph="dba", usual="deepseek"),
    system_prompt=PROMPT,
    tools=[execute_sql, backup_table],
    middleware=[gate, Previews(execute_sql=preview_sql), tables.tell_schema, *UPKEEP],
    state_schema=State,
    context_schema=NoContext,
    name="dba",
)
