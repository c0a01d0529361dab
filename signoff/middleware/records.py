"""Records each call's start and result in the store, so that it runs at most once."""

import contextlib
import json
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langgraph.config import get_config
from langgraph.store.base import BaseStore
from langgraph.types import Command
from pydantic_core import to_jsonable_python

from signoff.reviews.messages import CALLS, UNKNOWN

Result = ToolMessage | Command[Any]

FORMAT = 1


class CallRecord:
    def __init__(self, store: BaseStore, turn_id: str | None, call: ToolCall) -> None:
        self._store, self._call = store, call
        self._place = namespace(), f"{turn_id} {call['id']}"

    @classmethod
    def of(cls, request: ToolCallRequest) -> "CallRecord":
        if request.runtime.store is None:
            raise ValueError("Once needs a store. A server gives one; elsewhere, pass store=.")
        return cls(request.runtime.store, turn_of(request)[0], request.tool_call)

    def begin(self) -> Result | None:
        """Record the call as started.

        If it was started before, return the result to use instead.
        """
        item = self._store.get(*self._place)
        if item and item.value["args"] == to_json(self._call["args"]):
            return self._load_result(item.value)
        self._put(None)
        return None

    def end(self, result: Result) -> Result:
        fields = ("content", "artifact", "status", "update", "goto", "graph")
        with contextlib.suppress(Exception):  # the call has run, and the agent must hear of it
            self._put(
                to_json({key: getattr(result, key) for key in fields if hasattr(result, key)})
            )
        return result

    def forget(self) -> None:
        self._store.delete(*self._place)

    def closing(self) -> Result | None:
        """Return the result for a call that has been started, or None if it never was."""
        return self._load_result(item.value) if (item := self._store.get(*self._place)) else None

    def _put(self, result: str | None) -> None:
        record = {"format": FORMAT, "name": self._call["name"], "args": to_json(self._call["args"])}
        record |= {"finished": result is not None, "result": result}
        self._store.put(*self._place, record, index=False, ttl=None)

    def _load_result(self, record: dict[str, Any]) -> Result:
        fields = json.loads(record["result"]) if record["finished"] else error_fields(UNKNOWN)
        return Command(**fields) if "update" in fields else message_for(self._call, fields)


def namespace() -> tuple[str, ...]:
    """Return the store namespace of the current thread's records."""
    return (*CALLS, str(get_config()["configurable"].get("thread_id")).replace(".", "_"))


def turn_of(request: ToolCallRequest) -> tuple[str, list[ToolCall]]:
    """The id and the calls of the model's last message. Some models use a call's id again."""
    state = request.state
    values = {"": state} if isinstance(state, list) else state
    values = values if isinstance(values, dict) else vars(values)
    lists = (each for each in [values.get("messages"), *values.values()] if isinstance(each, list))
    for messages in lists:
        for message in (each for each in reversed(messages) if isinstance(each, AIMessage)):
            return message.id or str(len(messages)), message.tool_calls
    return "", []


def error_fields(words: str) -> dict[str, Any]:
    return {"content": words, "status": "error"}


def message_for(call: ToolCall, fields: dict[str, Any]) -> ToolMessage:
    return ToolMessage(tool_call_id=call["id"], name=call["name"], **fields)


def to_json(value: Any) -> str:
    """Serialize a value to a JSON string. A database refuses some raw JSON, such as a NUL."""

    def plain(other: Any) -> Any:
        return to_jsonable_python(other, serialize_unknown=True, bytes_mode="base64")

    return json.dumps(value, default=plain)
