"""Agents under `Signoff()`. As in `theirs`, the user's message is the script."""

import json
from typing import Literal
from uuid import uuid4

from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain.tools import tool
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt
from theirs import Scripted, act, effect, fail_once, free

from signoff.middleware import Signoff, once


@tool
def confirm(n: int):
    """Asks a question of its own."""
    effect("confirm", [n, interrupt("Sure?")])
    return "confirmed"


TOOLS = [act, free, confirm]


def model(state):
    return {"messages": [Scripted().invoke(state["messages"])]}


def looping(tools):
    graph = StateGraph(MessagesState).add_node(model).add_node("tools", tools)
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition)
    return graph.add_edge("tools", "model")


def gated_tools():
    signoff = Signoff()
    hooks = {"wrap_tool_call": signoff.wrap_tool_call, "awrap_tool_call": signoff.awrap_tool_call}
    return ToolNode(TOOLS, **hooks)


def by_hand():
    return looping(gated_tools())


def own_message(state):
    """It gets another id at each entry, and its call the same id in each turn."""
    calls = [call | {"id": "1"} for call in state["messages"][-1].tool_calls]
    said = gated_tools().invoke({"messages": [AIMessage("", tool_calls=calls, id=str(uuid4()))]})
    return {
        "messages": [
            ToolMessage(
                said["messages"][0].text, tool_call_id=state["messages"][-1].tool_calls[0]["id"]
            )
        ]
    }


@wrap_model_call
async def same_id(request, handler):
    response = await handler(request)
    for call in response.result[0].tool_calls:
        call["id"] = "call_0"
    return response


def with_subagents(**more):
    signoff = Signoff()
    ungated = {"name": "ungated", "description": "-", "runnable": create_agent(Scripted(), TOOLS)}
    subagents = signoff.subagents({"name": "helper", "description": "-"}, ungated)
    return create_deep_agent(Scripted(), TOOLS, middleware=[signoff], subagents=subagents, **more)


@tool
@once
def book(room: Literal["north", "south"]) -> dict:
    """Book a room."""
    effect("book", room)
    return {"room": room}


def asks_about_each(state):
    """As an e-mail assistant may: one node reviews each call, and runs it."""
    results = []
    for call in state["messages"][-1].tool_calls:
        if interrupt(call["args"]) == "break":
            fail_once("asking")
        results.append(ToolMessage(json.dumps(book.invoke(call["args"])), tool_call_id=call["id"]))
    return {"messages": results}


gated = create_agent(Scripted(), TOOLS, middleware=[Signoff()])
gated_by_hand = by_hand().compile()
with_own_message = looping(own_message).compile()
with_one_id = create_agent(Scripted(), TOOLS, middleware=[same_id, Signoff()])
deep = with_subagents()
booking = looping(asks_about_each).compile()
