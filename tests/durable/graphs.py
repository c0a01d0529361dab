"""Agents whose tool takes a moment, with and without the `Once` middleware."""

import threading
import time
from pathlib import Path
from typing import Annotated, Any, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import tool
from langgraph.channels import UntrackedValue
from langgraph.graph import START, StateGraph
from theirs import Scripted, effect

from signoff.middleware import Once


@tool
def act(n: int):
    """A gated tool. While a file named `hold` exists, it does not return."""
    time.sleep(0.05)
    effect("act", {"n": n})
    time.sleep(0.05)
    while Path("hold").exists():
        time.sleep(0.05)
    return f"acted {n}"


def agent(mode, *more):
    if mode == "static":
        return create_agent(Scripted(), [act], middleware=more, interrupt_before=["tools"])
    gate = HumanInTheLoopMiddleware({"act": True}, interrupt_mode=mode)
    return create_agent(Scripted(), [act], middleware=[gate, *more])


class Odd(TypedDict):
    lock: Annotated[Any, UntrackedValue]


odd = (
    StateGraph(Odd)
    .add_node("a", lambda _: {"lock": threading.Lock()})
    .add_edge(START, "a")
    .compile()
)
some = agent("batched", Once("other"))

for _mode in ("batched", "per_call", "static"):
    globals().update({f"bare_{_mode}": agent(_mode), f"once_{_mode}": agent(_mode, Once())})
