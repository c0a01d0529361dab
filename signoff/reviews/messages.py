"""A thread's conversation, read from LangChain's messages."""

import contextlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from signoff.reviews.langchain_format import DO_NOT_REPEAT
from signoff.reviews.review import Json
from signoff.text import as_text

Role = Literal["user", "agent", "tool", "system"]
Status = Literal["ok", "failed", "rejected", "responded"]

_ROLES: dict[str, Role] = {
    "human": "user",
    "user": "user",
    "ai": "agent",
    "assistant": "agent",
    "AIMessageChunk": "agent",
    "tool": "tool",
}
# The middleware leaves the model's call as it was. Only this notice says what ran after an edit.
_EDIT_NOTICE = re.compile(
    r"Note: a human reviewer replaced this tool call[^{]*(\{.*\})\.(?:\n\nTool response:\n?)?"
)


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    args: Json


@dataclass(frozen=True)
class Message:
    id: str
    role: Role
    text: str
    """For a rejected call, the reviewer's reason."""
    calls: tuple[Call, ...] = ()
    """The calls that the agent proposes."""
    model: str = ""
    call: Call | None = None
    """The call that a tool's message answers, with the arguments that really ran."""
    edited: bool = False
    status: Status = "ok"


def read_messages(raw: Any, earlier: Iterable[Message] = ()) -> tuple[Message, ...]:
    """Whatever a graph keeps under `messages`. `earlier` holds the calls they may answer."""
    calls = {call.id: call for message in earlier for call in message.calls}
    messages = []
    for item in raw if isinstance(raw, list) else []:
        message = _read(item if isinstance(item, dict) else {"content": item}, calls)
        calls.update((call.id, call) for call in message.calls)
        messages.append(message)
    return tuple(messages)


def _read(raw: Mapping[str, Any], calls: Mapping[str, Call]) -> Message:
    message = Message(
        id=str(raw.get("id") or ""),
        role=_ROLES.get(str(raw.get("type") or raw.get("role")), "system"),
        text=_text(raw.get("content") or ""),
    )
    if message.role == "tool":
        call_id = str(raw.get("tool_call_id"))
        call = calls.get(call_id, Call(call_id, str(raw.get("name") or ""), {}))
        return _result(message, raw, call)
    match raw:
        case {"response_metadata": {"model_name": str(model)}}:
            message = replace(message, model=model)
    match raw:
        case {"tool_calls": list(proposed)}:
            message = replace(message, calls=tuple(filter(None, map(_call, proposed))))
    return message


def _call(raw: Any) -> Call | None:
    match raw:
        case {"name": str(name), "args": dict(args)}:
            return Call(str(raw.get("id")), name, args)
    return None


def _result(message: Message, raw: Mapping[str, Any], call: Call) -> Message:
    message = replace(message, call=call, status="failed" if raw.get("status") == "error" else "ok")
    match raw:
        case {"additional_kwargs": {"lc_data": {"decision": "reject"}}}:
            reason = message.text.partition(" with reason: ")[2].removesuffix(DO_NOT_REPEAT)
            return replace(message, status="rejected", text=reason)
        case {"additional_kwargs": {"lc_data": {"decision": "respond"}}}:
            return replace(message, status="responded")
    if notice := _EDIT_NOTICE.match(message.text):
        with contextlib.suppress(ValueError):
            ran = replace(call, args=json.loads(notice[1]))
            return replace(message, call=ran, edited=True, text=message.text[notice.end() :])
    return message


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(map(_text, content))
    match content:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": str(kind)}:
            return f"[{kind}]"
    return as_text(content)
