"""Changing a list of LangChain messages, and checking that a model will still accept it."""

import uuid
from typing import Any

from signoff.errors import Invalid
from signoff.reviews import langchain_format
from signoff.reviews.decisions import Reject, Respond, identical
from signoff.reviews.messages import DO_NOT_REPEAT, Call, Message, read_messages
from signoff.reviews.review import Json

_REMOVE_ALL = "__remove_all__"
_TYPES = {"human", "user", "ai", "assistant", "tool", "system", "developer"}


def is_conversation(value: Any) -> bool:
    """Whether these are messages with ids, as LangGraph's `add_messages` keeps them."""
    listed = isinstance(value, list) and bool(value)
    return listed and all(isinstance(m, dict) and m.get("id") and "content" in m for m in value)


def last_turn(raw: Any) -> tuple[tuple[Call, ...], tuple[Message, ...]]:
    """The agent's last calls that have no result yet, and the results of the others."""
    messages = list(read_messages(raw))
    results: list[Message] = []
    while messages and messages[-1].role == "tool":
        results.insert(0, messages.pop())
    answered = {result.call.id for result in results if result.call}
    calls = messages[-1].calls if messages else ()
    return tuple(call for call in calls if call.id not in answered), tuple(results)


def result_for(call: Call, decision: Reject | Respond) -> Json:
    """A person's decision in a tool's place, written as the middleware writes it."""
    if isinstance(decision, Respond):
        content = langchain_format.response(call.name, decision)
    else:
        reason = f" with reason: {decision.reason.strip()}" if decision.reason.strip() else "."
        content = f"User rejected the tool call for `{call.name}`{reason}"
        content += DO_NOT_REPEAT
    return {
        "type": "tool",
        "id": str(uuid.uuid4()),
        "tool_call_id": call.id,
        "name": call.name,
        "content": content,
        "status": "success" if isinstance(decision, Respond) else "error",
        "additional_kwargs": {"lc_data": {"decision": decision.type}},
    }


def merged(old: list[Json], given: Any) -> list[Json]:
    """The list after an edit, which gives either all of it or only what changes.

    Only a whole list has a reason to repeat a message as it is.
    """
    if not isinstance(given, list) or not all(isinstance(message, dict) for message in given):
        raise Invalid(
            'messages must be a list of objects such as {"type": "human", "content": "…"}.'
        )
    given = [message | {"id": str(message.get("id") or uuid.uuid4())} for message in given]
    by_id = {message["id"]: message for message in old}
    if len({message["id"] for message in given}) < len(given):
        raise Invalid("Two of the messages have the same id. Leave the id out of a new message.")
    whole = not given or any(identical(by_id.get(message["id"]), message) for message in given)
    result = {} if whole else dict(by_id)
    for message in given:
        if message.get("type") != "remove":
            result[message["id"]] = by_id.get(message["id"], {}) | message
        elif message["id"] in by_id:
            result.pop(message["id"], None)
        else:
            raise Invalid(f"There is no message with the id {message['id']} to remove.")
    return list(result.values())


def check(messages: list[Json], *, calls_may_wait: bool) -> None:
    """Providers refuse a result without its call, and a call without its result."""
    unanswered: dict[str, str] = {}
    for number, (raw, message) in enumerate(zip(messages, read_messages(messages), strict=True), 1):
        kind, calls = raw.get("type") or raw.get("role"), raw.get("tool_calls") or []
        if str(kind) not in _TYPES or not isinstance(raw.get("content"), str | list):
            raise Invalid(f"Message {number} needs a type (human, ai, tool or system) and content.")
        ids = {call.id for call in message.calls} - {"", "None"}
        if not isinstance(calls, list) or len(ids) != len(calls):
            raise Invalid(f"Each call in message {number} needs a name, args and an id of its own.")
        if message.call:
            if unanswered.pop(message.call.id, None) is None:
                raise Invalid(
                    f"Message {number} is a result without its call: no call just before it has "
                    f"the id {message.call.id}. Keep the call, or remove the result too."
                )
        elif unanswered:
            break
        else:
            unanswered = {call.id: f"{call.name} in message {number}" for call in message.calls}
    else:
        if calls_may_wait:
            return
    if unanswered:
        raise Invalid(
            f"The call to {next(iter(unanswered.values()))} would be left without its result. "
            "Keep the result, or remove the call too."
        )


def delta(old: list[Json], new: list[Json]) -> list[Json]:
    """The update that makes `add_messages` turn one list into the other."""
    was = {message["id"]: message for message in old}
    ids = {message["id"]: None for message in new}
    kept = [key for key in was if key in ids]
    if list(ids)[: len(kept)] != kept:  # it can only append
        return [{"type": "remove", "id": _REMOVE_ALL, "content": ""}, *new]
    removed = [{"type": "remove", "id": key, "content": ""} for key in was if key not in ids]
    return removed + [message for message in new if not identical(was.get(message["id"]), message)]
