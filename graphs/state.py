"""The agents' state. A checkpoint stores what a step added, and not the whole conversation."""

from collections.abc import Sequence
from typing import Annotated, Any, Required
from uuid import NAMESPACE_OID, uuid5

from langchain.agents import AgentState
from langchain_core.messages import AnyMessage, convert_to_messages
from langgraph.channels.delta import DeltaChannel
from langgraph.graph import MessagesState, add_messages


def add_all(messages: Any, writes: Sequence[Any]) -> Any:
    for write in writes:
        added: Any = convert_to_messages(write if isinstance(write, list) else [write])
        last = messages[-1].id if messages else ""
        for place, message in enumerate(added):
            # Plain text is stored with no id, and must get the same one at each read.
            message.id = message.id or str(uuid5(NAMESPACE_OID, f"{last} {place}"))
        messages = add_messages(messages, added)
    return messages


# A read replays the writes since the last whole copy. Once threads have been stored this way, a
# plain `add_messages` would read them as empty.
Messages = Annotated[list[AnyMessage], DeltaChannel(add_all, snapshot_frequency=50)]


class State(AgentState[Any]):
    messages: Required[Messages]


class Conversation(MessagesState):
    messages: Messages
