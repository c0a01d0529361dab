"""Other people's graphs. They import nothing of Signoff's, and log each effect to a file."""

import json
import operator
import uuid
from pathlib import Path
from typing import Annotated, Any, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.channels import EphemeralValue
from langgraph.config import get_config
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel, PastDate


def effect(what, value=None):
    thread = get_config()["configurable"]["thread_id"]
    with Path("effects.jsonl").open("a") as log:
        log.write(json.dumps([thread, what, value]) + "\n")


def fail_once(name):
    marker = Path(f"failed-{get_config()['configurable']['thread_id']}-{name}")
    if not marker.exists():
        marker.touch()
        raise ValueError(f"{name} broke")


# Agents. The user's message is the script: a JSON list of turns, each a list of [tool, args].


class Scripted(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, *_, **__):
        return self

    def _generate(self, messages, *_, **__):
        start = max(i for i, message in enumerate(messages) if message.type == "human")
        done = len({m.id for m in messages[start:] if m.type == "ai" and m.content})
        turn = [*json.loads(messages[start].content), []][done:][:1] or [[]]
        calls = [{"name": name, "args": args, "id": uuid.uuid4().hex} for name, args in turn[0]]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("ok", tool_calls=calls))])


@tool
def act(n: Any, runtime: ToolRuntime, more: Any = None):
    """A gated tool."""
    if n == "flaky":
        fail_once("act")
    if n == "who":
        given = runtime.config["configurable"]
        effect("who", [runtime.server_info.user.identity, given["user_id"], given.get("x-shop")])
    if n == "user":
        effect("user", dict(runtime.server_info.user))
    tenant = (runtime.context or {}).get("tenant")
    effect(
        "act", {"n": n} | ({"more": more} if more else {}) | ({"tenant": tenant} if tenant else {})
    )
    return "acted"


@tool
def free():
    """An ungated tool."""
    effect("free")
    return "freed"


def agent(mode):
    gate = HumanInTheLoopMiddleware({"act": True}, interrupt_mode=mode)
    return create_agent(Scripted(), [act, free], middleware=[gate])


batched, per_call = agent("batched"), agent("per_call")
static = create_agent(Scripted(), [act, free], interrupt_before=["tools"])
static_twice = create_agent(
    Scripted(), [act], interrupt_before=["tools"], interrupt_after=["tools"]
)
gate_then_stop = create_agent(
    Scripted(),
    [act],
    middleware=[HumanInTheLoopMiddleware({"act": True})],
    interrupt_before=["tools"],
)


def hidden_from_the_server():
    return {"agent": batched}["agent"]


@tool
def delegate(script: str):
    """Hands the work to a subagent."""
    return hidden_from_the_server().invoke({"messages": [script]})["messages"][-1].content


boss = create_agent(Scripted(), [delegate])


@tool("act")
def act_through_inbox(n: int):
    """Asks in Agent Inbox's format."""
    config = {f"allow_{kind}": True for kind in ("accept", "edit", "respond", "ignore")}
    (reply,) = interrupt(
        [{"action_request": {"action": "act", "args": {"n": n}}, "config": config}]
    )
    if reply["type"] not in ("accept", "edit"):
        return reply["args"] or "ignored"
    effect("act", reply["args"]["args"])
    return "acted"


inbox_agent = create_agent(Scripted(), [act_through_inbox])


# Hand-built graphs.


class State(TypedDict, total=False):
    ask: Any
    note: str
    route: str
    log: Annotated[list, operator.add]
    total: Annotated[int, operator.add]


def step(name):
    def run(state: State):
        effect(name, state.get("note"))
        return {"log": [name]}

    return run


def asks(name):
    def run(state: State):
        effect(name, interrupt(state.get("ask", name)))
        return {"log": [name]}

    return run


def line(*nodes, **breakpoints):
    """The nodes in a row. Each is a name, or a name and what it runs."""
    graph = StateGraph(State)
    graph.add_sequence([(node, step(node)) if isinstance(node, str) else node for node in nodes])
    first = nodes[0] if isinstance(nodes[0], str) else nodes[0][0]
    return graph.add_edge(START, first).compile(**breakpoints)


def side_by_side(**branches):
    graph = StateGraph(State)
    for name, branch in branches.items():
        graph.add_node(name, branch).add_edge(START, name)
    return graph.add_node("join", step("join")).add_edge(list(branches), "join").compile()


def only_log(inner):
    return lambda state: {"log": inner.invoke({"note": state.get("note")})["log"]}


class Order(BaseModel):
    size: int
    rush: bool = False


def typed(state: State):
    effect("typed", interrupt("What shall I order?", response_schema=Order).model_dump())


class Visit(BaseModel):
    day: PastDate  # of which its schema says only that it is a date


def dated(state: State):
    effect("dated", str(interrupt("When?", response_schema=Visit).day))


def twice(state: State):
    effect("twice", [interrupt("first"), interrupt("second")])


def flaky(state: State):
    fail_once("flaky")
    effect("flaky")


def settings(state: State):
    config = get_config()
    colour, limit = config["configurable"].get("colour"), config["recursion_limit"]
    effect("settings", [colour, limit, (get_runtime().context or {}).get("tenant")])


def jumps(state: State):
    return Command(goto="b", update={"log": ["a"]})


def jumping(target, **breakpoints):
    graph = StateGraph(State).add_node("a", jumps).add_node("b", target).add_node("c", step("c"))
    return graph.add_edge(START, "a").add_edge("b", "c").compile(**breakpoints)


def forked():
    graph = StateGraph(State)
    for name in ("a", "left", "right"):
        graph.add_node(name, step(name))
    graph.add_edge(START, "a").add_conditional_edges("a", lambda s: s["route"], ["left", "right"])
    return graph.add_edge("left", END).add_edge("right", END).compile(interrupt_after=["a"])


def hostile(state: State):
    deep: Any = "core"
    for _ in range(200):
        deep = [deep]
    values = {
        "huge": "x" * 5_000_000,
        "deep": deep,
        "nan": float("nan"),
        "surrogate": "a\ud800b",
        "escapes": "\x1b]0;owned\x07\x1b[2J",
    }
    request = {"name": "act", "args": {"n": values[state["note"]], "more": 1}}
    config = {"action_name": "act", "allowed_decisions": ["approve", "edit", "reject"]}
    answer = interrupt({"action_requests": [request], "review_configs": [config]})
    effect("hostile", answer["decisions"][0]["type"])


class Strict(BaseModel):
    amount: int = 1
    tags: Annotated[set[str], operator.or_] = set()


class Fleeting(TypedDict, total=False):
    amount: int
    dry: Annotated[bool, EphemeralValue]
    items: list


def paying(schema, prepare=None, route=None):
    def pay(state):
        effect("pay", state.amount if isinstance(state, Strict) else state)

    graph = StateGraph(schema).add_node("prepare", lambda _: prepare).add_node(pay)
    graph.add_edge(START, "prepare").add_conditional_edges(
        "prepare", route or (lambda _: "pay"), ["pay"]
    )
    return graph.compile(interrupt_before=["pay"])


strict = paying(Strict, {"tags": {"a"}})
fleeting = paying(Fleeting, {"dry": True})
fan_out = paying(Fleeting, route=lambda state: [Send("pay", item) for item in state["items"]])
just_a_list = paying(Annotated[list, operator.add], ["p"])
joined = side_by_side(a=step("a"), b=step("b")).builder.compile(interrupt_before=["join"])
question = line(("ask", asks("ask")), "after")
question_then_stop = line(("ask", asks("ask")), "gated", interrupt_before=["gated"])
order = line(("typed", typed))
visit = line(("dated", dated))
in_a_row = line(("twice", twice))
parallel = side_by_side(a=asks("a"), b=asks("b"), c=asks("c"))
rivals = side_by_side(a=asks("a"), writer=lambda _: {"note": interrupt("writer")})
stops = line("a", "b", "c", interrupt_before=["b", "c"])
stops_first = line("a", "b", interrupt_before=["a"])
jump = jumping(step("b"), interrupt_before=["b", "c"])
jump_to_question = jumping(asks("b"))
branch = forked()
nested_question = line("a", ("outer", line(("inner", line("early", ("ask", asks("ask")))))), "z")
nested_stop = line("a", ("sub", line("early", "gated", "late", interrupt_before=["gated"])), "z")
mixed = side_by_side(ask=asks("ask"), sub=only_log(line("gated", interrupt_before=["gated"])))
fails_later = line(("ask", asks("ask")), ("flaky", flaky), "z")
configured = line(("ask", asks("ask")), ("settings", settings), "b", "c")
nasty = line(("hostile", hostile))


def wrapped():
    graph = StateGraph(batched.builder.state_schema).add_node("agent", batched)
    return graph.add_edge(START, "agent").compile()


nested_agent = wrapped()

GRAPHS = [
    name
    for name, value in dict(globals()).items()
    if hasattr(value, "astream_events") and hasattr(value, "builder")
]
