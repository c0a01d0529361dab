"""A thread's conversation, read from LangChain's messages."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from signoff.text import as_text

Role = Literal["user", "agent", "tool", "system"]
Status = Literal[
    "ok", "failed", "rejected", "withdrawn", "expired", "responded", "replaced", "answer"
]

# The middleware tells the model not to retry only when a rejection has no reason.
DO_NOT_REPEAT = "\n\nThe call did not run. Do not repeat it unless the reason above asks you to."

# The `Once` middleware's: its result for a call that was cut off, and where it keeps its records.
UNKNOWN = "This call was started and never finished, so its outcome is unknown. Do not repeat it."
CALLS = ("signoff", "calls")
# In a run's metadata: it is only to take one step, up to that step's interrupts.
HELD = "signoff_held"
SUPERSEDED = "Superseded: the user sent a new message instead of deciding. This call did not run."

_STOPPED: dict[str, Status] = {
    "rejection": "rejected",
    "withdrawal": "withdrawn",
    "expiry": "expired",
}
_REJECTION = re.compile(r"(?:User rejected the|User withdrew the|The) tool call for `")
_ROLES: dict[str, Role] = {
    "human": "user",
    "user": "user",
    "ai": "agent",
    "assistant": "agent",
    "AIMessageChunk": "agent",
    "tool": "tool",
}
# Blocks that a provider needs back, and that say nothing to a person: the calls are shown apart.
_HIDDEN_BLOCK_TYPES = {
    "reasoning",
    "thinking",
    "redacted_thinking",
    "function_call",
    "tool_use",
    "tool_call",
}
# The middleware leaves the model's call as it was. Only this notice says what ran after an edit.
_EDIT_NOTICE = re.compile(
    r"Note: a human reviewer replaced this tool call[^{]*(\{.*\})\.(?:\n\nTool response:\n?)?"
)


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    args: dict[str, Any]


@dataclass(frozen=True)
class Message:
    id: str
    role: Role
    text: str
    """The message's text. For a call that was stopped, the reason."""
    calls: tuple[Call, ...] = ()
    """The calls that the agent proposes."""
    model: str = ""
    call: Call | None = None
    """The call that a tool's message answers, with the arguments that ran or were stopped."""
    edited: bool = False
    status: Status = "ok"
    """How the call ended. With "answer", `call.args` is the agent's structured answer."""
    images: tuple[str, ...] = field(default=(), repr=False)
    """The pictures that it holds, in base64."""

    @property
    def stopped(self) -> bool:
        """Whether it tells of a call that was rejected, was withdrawn or expired."""
        return self.status in _STOPPED.values()

    @property
    def unknown(self) -> bool:
        """Whether it tells of a call that was cut off, and may or may not have had its effect."""
        return self.status == "failed" and self.text.endswith(UNKNOWN)


def read_messages(raw: Any, earlier: Iterable[Message] = ()) -> tuple[Message, ...]:
    """Parse whatever a graph keeps under `messages`. `earlier` holds the calls they may answer."""
    calls = {call.id: call for message in earlier for call in message.calls}
    messages = []
    for item in raw if isinstance(raw, list) else []:
        message = _read_message(item if isinstance(item, dict) else {"content": item}, calls)
        calls.update((call.id, call) for call in message.calls)
        messages.append(message)
    return tuple(messages)


def _read_message(raw: Mapping[str, Any], calls: Mapping[str, Call]) -> Message:
    message = Message(
        id=str(raw.get("id") or ""),
        role=_ROLES.get(str(raw.get("type") or raw.get("role")), "system"),
        text=_text(raw.get("content") or ""),
        images=tuple(_images([raw.get("content"), raw.get("artifact")])),
    )
    if message.role == "tool":
        call_id = str(raw.get("tool_call_id"))
        call = calls.get(call_id, Call(call_id, str(raw.get("name") or ""), {}))
        return _read_result(message, raw, call)
    match raw:
        case {"response_metadata": {"model_name": str(model)}}:
            message = replace(message, model=model)
    match raw:
        case {"tool_calls": list(proposed)}:
            message = replace(message, calls=tuple(filter(None, map(_read_call, proposed))))
    return message


def _read_call(raw: Any) -> Call | None:
    match raw:
        case {"name": str(name), "args": dict(args)}:
            return Call(str(raw.get("id")), name, args)
    return None


def _read_result(message: Message, raw: Mapping[str, Any], call: Call) -> Message:
    message = replace(message, call=call, status="failed" if raw.get("status") == "error" else "ok")
    marks = marks_of(raw)
    if isinstance(marks.get("args"), dict):
        message = replace(message, call=replace(call, args=marks["args"]), edited=True)
    match marks.get("decision"):
        case "reject":
            status = _STOPPED.get(str(marks.get("cause")), "rejected")
            return replace(message, status=status, text=_reason(message.text))
        case "respond":
            return replace(message, status="responded")
        case "edit":
            return replace(message, status="replaced")
    if message.text == SUPERSEDED:
        return replace(message, status="withdrawn")
    if message.text.startswith("Returning structured response: "):
        return replace(message, status="answer", text="")
    if notice := _EDIT_NOTICE.match(message.text):
        with contextlib.suppress(ValueError):
            ran = replace(call, args=json.loads(notice[1]))
            return replace(message, call=ran, edited=True, text=message.text[notice.end() :])
    return message


def marks_of(raw: Mapping[str, Any]) -> dict[str, Any]:
    """The middleware's note of the `decision` behind a result. We add a `cause` and `args`."""
    match raw:
        case {"additional_kwargs": {"lc_data": dict(marks)}}:
            return marks
    return {}


def _reason(text: str) -> str:
    """Extract the reason from a rejection. In JavaScript, the middleware gives the reason alone."""
    reason = text.partition(" with reason: ")[2] if _REJECTION.match(text) else text
    return reason.removesuffix(DO_NOT_REPEAT)


def _images(content: Any) -> Iterator[str]:
    """Yield the pictures that the message itself holds. One at a URL is never fetched."""
    match content:
        case list():
            for part in content:
                yield from _images(part)
        case {"type": "image", "base64": str(data)}:
            yield data
        case {"type": "image_url", "image_url": {"url": str(url)}} if url.startswith("data:"):
            yield url.partition(",")[2]


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(map(_text, content))
    match content:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": str(kind)}:
            return "" if kind in _HIDDEN_BLOCK_TYPES else f"[{kind}]"
    return as_text(content)
