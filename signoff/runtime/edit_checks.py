"""Refusing a state edit that would not fit the state, or would change more than was edited.

A value reaches the server as JSON. Whatever a key held that JSON cannot carry, such as a `Decimal`
or a pydantic object, would come back as something else, edited or not.
"""

import contextlib
from typing import Any

from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import NotFoundError

from signoff.errors import Invalid
from signoff.reviews import conversation, plan
from signoff.reviews.arguments import schema_error_message
from signoff.reviews.frames import Frame
from signoff.reviews.json_values import Json
from signoff.reviews.state_types import StateValidator, declared_objects, looks_plain, with_defs
from signoff.reviews.type_hints import looks_altered
from signoff.runtime import inspection
from signoff.runtime.connection import tolerating_500
from signoff.runtime.threads import Thread
from signoff.translatable import words


async def state_schema(client: LangGraphClient, thread: Thread, frame: Frame) -> Json:
    """Fetch the JSON Schema of the frame's state. Empty where the server has none."""
    schemas: Any = {}
    with contextlib.suppress(NotFoundError), tolerating_500():
        if frame.path:
            found = await client.assistants.get_subgraphs(thread.assistant, recurse=True)
            schemas = found.get("|".join(frame.path)) or {}
        else:
            schemas = await client.assistants.get_schemas(thread.assistant)
    return with_defs(schemas.get("state_schema") or {})


async def check(client: LangGraphClient, thread: Thread, frame: Frame, changes: Json) -> None:
    """Raise `Invalid` for changes that do not fit the state, or would alter a value's type.

    `frame` is as the server has it.
    """
    changes = dict(changes)
    if "messages" in changes and conversation.is_messages(frame.values.get("messages")):
        check_messages(frame, changes.pop("messages"))
    schema = await state_schema(client, thread, frame) if changes else {}
    known = schema.get("properties") or {}
    for key, new in changes.items():
        if known and key not in known and key not in frame.values:
            raise Invalid(
                words("the state has no key {key!r}, only {keys}", key=key, keys=", ".join(known))
            )
        declared, old = known.get(key, {}), frame.values.get(key)
        plain = await _is_plain(client, thread, frame, key, declared)
        objects = set(declared_objects(new, declared, schema))
        if plain and frame.exactness:  # as where a pydantic state makes its objects from JSON
            objects -= set(declared_objects(old, declared, schema))
        if objects or not plain or (looks_altered(old) and looks_altered(new)):
            raise _type_change_error(key, surely=plain is False)
        whole = declared | {"$defs": schema.get("$defs", {})}
        if clause := schema_error_message(
            new, whole, words("{key} does not fit", key=key), StateValidator
        ):
            raise Invalid(clause)


def check_messages(frame: Frame, messages: Any) -> None:
    """Raise `Invalid` if writing a message again could change more of it than was edited."""
    old = {message.get("id"): message for message in frame.values["messages"]}
    sent = plan.update(frame.values, {"messages": messages})["messages"]
    for message in sent if conversation.is_messages(sent) else ():
        was = old.get(message.get("id"), {})
        typed = was.get("id") in frame.exactness.typed if frame.exactness else was.get("artifact")
        keeps_artifact = message.get("artifact") or not was.get("artifact")
        if (typed and keeps_artifact) or (looks_altered(was) and looks_altered(message)):
            raise _type_change_error(words("a message that it writes"), surely=False)


async def _is_plain(
    client: LangGraphClient, thread: Thread, frame: Frame, key: str, declared: Json
) -> bool | None:
    """Whether a state key holds only plain JSON. None where that cannot be told."""
    if frame.exactness:
        return key not in frame.exactness.typed
    if not isinstance(frame.values.get(key), str | list | dict):
        return True
    told = await inspection.holds_plain_json(client, thread.id, frame, key)
    return looks_plain(frame.values[key], declared) or None if told is None else told


def _type_change_error(what: str, *, surely: bool) -> Invalid:
    holds = words("holds") if surely else words("may hold")
    return Invalid(
        words(
            "{what} {holds} a value that JSON cannot carry, such as a Decimal, a date, bytes or an "
            "object, and an edit would change its type. Reject the review, and say what to change",
            what=what,
            holds=holds,
        )
    )
