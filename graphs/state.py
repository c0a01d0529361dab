"""The agents' state. A checkpoint stores what a step added, and not the whole conversation."""

from collections.abc import Sequence
from functools import reduce
from typing import Annotated, Any, Required, TypedDict

from langchain.agents import AgentState
from langchain_core.messages import AnyMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.graph import add_messages


def add_all(messages: Any, writes: Sequence[Any]) -> Any:
    return reduce(add_messages, writes, messages)


# A read replays the writes since the last whole copy. Once threads have been stored this way, a
# plain `add_messages` would read them as empty.
Messages = Annotated[list[AnyMessage], DeltaChannel(add_all, snapshot_frequency=50)]


class State(AgentState[Any]):
    messages: Required[Messages]


class Conversation(TypedDict):
    messages: Messages
