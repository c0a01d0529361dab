"""Changing a list of LangChain messages, and checking that a model will still accept it."""

from typing import Any

from signoff.errors import Invalid
from signoff.reviews import call_edits, langchain_format
from signoff.reviews.decisions import Reject, Respond, Withdraw, identical
from signoff.reviews.ids import new_id
from signoff.reviews.json_values import Json
from signoff.reviews.messages import (
    DO_NOT_REPEAT,
    SUPERSEDED,
    UNKNOWN,
    Call,
    Message,
    marks_of,
    read_messages,
)
from signoff.translatable import words

_REMOVE_ALL = "__remove_all__"
_TYPES = {"human", "user", "ai", "assistant", "tool", "system", "developer"}


def is_messages(value: Any) -> bool:
    listed = isinstance(value, list) and bool(value)
    return listed and all(isinstance(message, dict) and "content" in message for message in value)


def is_conversation(value: Any) -> bool:
    """Whether these are messages with ids, as LangGraph's `add_messages` keeps them."""
    return is_messages(value) and all(message.get("id") for message in value)


def is_dump(message: Any) -> bool:
    """Whether this is one of LangChain's message objects, as a server writes it."""
    return isinstance(message, dict) and {"type", "content", "response_metadata"} <= message.keys()


def holds_objects(value: Any) -> bool:
    return isinstance(value, list) and any(map(is_dump, value))


def last_turn(raw: Any) -> tuple[tuple[Call, ...], tuple[Message, ...]]:
    """The agent's last calls that have no result yet, and the results of the others."""
    messages = list(read_messages(raw))
    results: list[Message] = []
    while messages and messages[-1].role == "tool":
        results.insert(0, messages.pop())
    answered = {result.call.id for result in results if result.call}
    calls = messages[-1].calls if messages else ()
    return tuple(call for call in calls if call.id not in answered), tuple(results)


def result_for(call: Call, decision: Reject | Respond, *, may_have_run: bool = False) -> Json:
    """Build the tool message for a rejection or a response, as the middleware writes it."""
    result: Json = {
        "type": "tool",
        "id": new_id(),
        "tool_call_id": call.id,
        "name": call.name,
    }
    result["status"] = "success" if isinstance(decision, Respond) else "error"
    if isinstance(decision, Respond):
        content = langchain_format.response(call.name, decision)
        return with_marks(result | {"content": content}, decision="respond")
    reason = f" with reason: {decision.reason.strip()}" if decision.reason.strip() else "."
    if may_have_run:
        lead = "This step expired" if decision.cause == "expiry" else "A person stopped this step"
        return result | {"content": f"{lead}{reason}\n\n{UNKNOWN}"}
    if isinstance(decision, Withdraw):
        return result | {"content": SUPERSEDED}
    lead = {
        "rejection": f"User rejected the tool call for `{call.name}`",
        "withdrawal": f"User withdrew the tool call for `{call.name}`",
        "expiry": f"The tool call for `{call.name}` expired",
        "denial": f"The tool call for `{call.name}` was denied by a rule",
    }[decision.cause]
    result["content"] = lead + reason + DO_NOT_REPEAT
    return with_marks(result, decision="reject", cause=decision.cause)


def with_marks(result: Json, **marks: Any) -> Json:
    """Return a tool message with these marks added, for `marks_of` to read."""
    extras = (result.get("additional_kwargs") or {}) | {"lc_data": marks_of(result) | marks}
    return result | {"additional_kwargs": extras}


def with_authorship(old: list[Json], new: list[Json]) -> list[Json]:
    """Mark the results that a person wrote in `new`, so that they do not pass for the tool's."""
    earlier: dict[str, list[tuple[Json, Message]]] = {}
    for raw, message in zip(old, read_messages(old), strict=True):
        if message.call:
            earlier.setdefault(message.call.id, []).append((raw, message))

    def signed(raw: Json, message: Message) -> Json:
        # A graph may hand a plain dict to its provider, which would refuse our marks.
        if not message.call or not (raw.get("id") or is_dump(raw)):
            return raw
        if not (before := earlier.get(message.call.id)):
            return raw if marks_of(raw) else with_marks(raw, decision="respond")
        if any(identical(each["content"], raw["content"]) for each, _ in before):
            return raw
        was = before[-1][1]
        ran = {"args": was.call.args} if was.call and was.edited else {}
        return raw if was.stopped and marks_of(raw) else with_marks(raw, decision="edit", **ran)

    return list(map(signed, new, read_messages(new)))


def merged(old: list[Json], given: Any) -> list[Json]:
    """Apply an edit to a list of messages. It gives either the whole list or only what changes.

    It is taken as whole if it is empty, or repeats a message unchanged, as only a whole list would.
    """
    if not isinstance(given, list) or not all(isinstance(message, dict) for message in given):
        raise Invalid(
            words('messages must be a list of objects such as {{"type": "human", "content": "…"}}.')
        )
    given = [message | {"id": str(message.get("id") or new_id())} for message in given]
    by_id = {message["id"]: message for message in old}
    if len({message["id"] for message in given}) < len(given):
        raise Invalid(
            words("Two of the messages have the same id. Leave the id out of a new message.")
        )
    whole = not given or any(identical(by_id.get(message["id"]), message) for message in given)
    result = {} if whole else dict(by_id)
    for message in given:
        if message.get("type") != "remove":
            result[message["id"]] = edited_message(by_id.get(message["id"], {}), message)
        elif message["id"] in by_id:
            result.pop(message["id"], None)
        else:
            raise Invalid(
                words("There is no message with the id {id} to remove.", id=message["id"])
            )
    return list(result.values())


def edited_message(old: Json, changes: Json) -> Json:
    """Apply changes to a message. Its `tool_calls` say what runs, and their copies follow them."""
    new, calls = old | changes, changes.get("tool_calls", old.get("tool_calls"))
    if not (old.get("tool_calls") and isinstance(calls, list) and all(map(_is_call, calls))):
        return new
    agreeing = call_edits.with_calls(new | {"tool_calls": old["tool_calls"]}, calls)
    allowed = (
        call_edits.copies_of_calls(each) for each in (old, call_edits.with_calls(old, calls))
    )
    given = call_edits.copies_of_calls(new | {"tool_calls": old["tool_calls"]})
    if given and not any(identical(given, copies) for copies in allowed):
        raise Invalid(
            words("Change a call under tool_calls. Its copy in the content then follows.")
        )
    return agreeing


def _is_call(given: Any) -> bool:
    return (
        isinstance(given, dict)
        and isinstance(given.get("id"), str)
        and {"name", "args"} <= given.keys()
    )


def check(messages: list[Json], *, calls_may_wait: bool) -> None:
    """Raise `Invalid` if a model's provider would refuse these messages.

    Providers refuse a result without its call, and a call without its result.
    """
    unanswered: dict[str, str] = {}
    for number, (raw, message) in enumerate(zip(messages, read_messages(messages), strict=True), 1):
        kind, calls = raw.get("type") or raw.get("role"), raw.get("tool_calls") or []
        if str(kind) not in _TYPES or not isinstance(raw.get("content"), str | list):
            raise Invalid(
                words(
                    "Message {number} needs a type (human, ai, tool or system) and content.",
                    number=number,
                )
            )
        ids = {call.id for call in message.calls} - {"", "None"}
        if not isinstance(calls, list) or len(ids) != len(calls):
            raise Invalid(
                words(
                    "Each call in message {number} needs a name, args and an id of its own.",
                    number=number,
                )
            )
        if message.call:
            if unanswered.pop(message.call.id, None) is None:
                raise Invalid(
                    words(
                        "Message {number} is a result without its call: no call just before it has "
                        "the id {id}. Keep the call, or remove the result too.",
                        number=number,
                        id=message.call.id,
                    )
                )
        elif unanswered:
            break
        else:
            unanswered = {
                call.id: words("{tool} in message {number}", tool=call.name, number=number)
                for call in message.calls
            }
    else:
        if calls_may_wait:
            return
    if unanswered:
        raise Invalid(
            words(
                "The call to {call} would be left without its result. Keep the result, or remove "
                "the call too.",
                call=next(iter(unanswered.values())),
            )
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
