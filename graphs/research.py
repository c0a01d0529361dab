"""A researcher on a hand-built graph, with a static breakpoint before or after its tools."""

from typing import Any

from langchain_core.messages import SystemMessage
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from graphs.context import NoContext
from graphs.models import ConfiguredModel
from graphs.state import Conversation
from graphs.tools.images import openai_dalle
from graphs.tools.search import google_serper
from graphs.upkeep import why_failed
from signoff.middleware.once import Once, replacing, with_results

PROMPT = SystemMessage("""You are a research assistant. Answer in the user's language.
Use google_serper for facts and openai_dalle for pictures. Answer only from the tool results.
If a tool failed or was rejected, say so, and do not make up what it might have found.""")

TOOLS = [google_serper, openai_dalle]


def build(name: str, **breakpoints: Any) -> Any:
    model = ConfiguredModel(graph=name, usual="openai").bind_tools(TOOLS)

    async def llm(state: Conversation) -> dict[str, Any]:
        messages = with_results(state["messages"])
        reply = await model.ainvoke([PROMPT, *messages])
        return {"messages": replacing(state["messages"], [*messages, reply])}

    graph = StateGraph(Conversation, context_schema=NoContext)
    graph.add_node(llm)
    once = Once().awrap_tool_call
    graph.add_node("tools", ToolNode(TOOLS, handle_tool_errors=why_failed, awrap_tool_call=once))
    graph.add_edge(START, "llm")
    graph.add_conditional_edges("llm", tools_condition)
    graph.add_edge("tools", "llm")
    return graph.compile(name=name, **breakpoints)


research_approve = build("research_approve", interrupt_before=["tools"])
research_review = build("research_review", interrupt_after=["tools"])
