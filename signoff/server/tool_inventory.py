"""Lists the tools of this server's graphs, and what gates each."""

from collections.abc import Iterator
from typing import Any

from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph_api.graph import GRAPHS

from signoff.protocol import Gate, Tools
from signoff.reviews.gates import OWN_NODE


def tools() -> list[Tools]:
    return [_tools_of_graph(name, graph) for name, graph in GRAPHS.items()]


def _tools_of_graph(name: str, graph: Any) -> Tools:
    if not isinstance(graph, CompiledStateGraph):
        return Tools(name, {}, complete=False)
    graphs = [graph, *(inner for _, inner in graph.get_subgraphs(recurse=True))]
    found = [
        pair
        for each in graphs
        if isinstance(each, CompiledStateGraph)
        for pair in _tool_gates(each)
    ]
    # Of two tools with one name, the one without a gate matters.
    gates = dict(found) | {tool: gate for tool, gate in found if gate in ("none", "unknown")}
    return Tools(name, gates, complete=_is_agent(graph) and "task" not in gates)


def _is_agent(graph: Any) -> bool:
    return bool((graph.config or {}).get("metadata", {}).get("ls_integration"))


def _tool_gates(graph: CompiledStateGraph[Any, Any, Any, Any]) -> Iterator[tuple[str, Gate]]:
    nodes: dict[str, Any] = {name: node.runnable for name, node in graph.builder.nodes.items()}
    asks: dict[str, Any] = {}
    for node in nodes.values():
        middleware = getattr(getattr(node, "func", None), "__self__", None)
        asks |= getattr(middleware, "interrupt_on", {})
    stops = graph.interrupt_before_nodes
    for name, node in nodes.items():
        for tool in node.tools_by_name if isinstance(node, ToolNode) else ():
            if OWN_NODE in nodes:
                yield tool, "signoff"
            elif stops == "*" or name in stops:
                yield tool, "breakpoint"
            elif tool in asks:
                yield tool, "condition" if asks[tool].get("when") else "middleware"
            else:  # a hand-built node's wrapper cannot be seen
                yield tool, "none" if _is_agent(graph) else "unknown"
