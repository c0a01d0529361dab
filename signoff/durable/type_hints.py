"""Tells clients what the server's JSON loses of a state. Only the saver has the real objects."""

import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages
from langgraph.checkpoint.base import CheckpointTuple

from signoff.reviews import type_hints
from signoff.reviews.conversation import is_dump

_PLAIN = (str, int, float, bool, type(None))
# The channels under which LangGraph saves a task's interrupts, and a `@task`'s result.
_INTERRUPT, _RETURN = "__interrupt__", "__return__"


def with_type_hints(saved: CheckpointTuple) -> CheckpointTuple:
    """Return the checkpoint with an `Exactness` in its metadata."""
    values, pending = saved.checkpoint["channel_values"], saved.pending_writes or []
    written = [*values.items(), *((key, value) for _, key, value in pending)]
    state = [(key, value) for key, value in written if not key.startswith(("__", "branch:"))]
    messages = [
        m for key, value in state if key == "messages" and isinstance(value, list) for m in value
    ]
    objects = [message for message in messages if isinstance(message, BaseMessage)]
    typed = [
        key for key, value in state if not (key == "messages" and objects) and not _is_plain(value)
    ]
    typed += [str(m.id) for m in objects if not _is_plain(vars(m))]
    turns = [message for message in objects if isinstance(message, AIMessage)]
    answered = {getattr(message, "tool_call_id", None) for message in objects}
    calls = [call for turn in turns[-1:] for call in turn.tool_calls if call["id"] not in answered]
    altered = [str(call["id"]) for call in calls if _is_altered(call["args"])]
    raised = (each for _, key, value in pending if key == _INTERRUPT for each in value)
    altered += [each.id for each in raised if _is_altered(each.value)]
    worked = any(key == _RETURN for _, key, _ in pending)
    metadata: Any = {
        **saved.metadata,
        type_hints.KEY: {"typed": typed, "altered": altered, "worked": worked},
    }
    return saved._replace(metadata=metadata)


def encode_decimal(number: Decimal) -> int | float | str:
    """Encode a Decimal as a number, as the server does, but as text if that would round it."""
    if not number.is_finite() or Decimal(repr(float(number))) != number or abs(number) >= 2**63:
        return str(number)
    return float(number) if int(number.as_tuple().exponent) < 0 else int(number)


def with_message_objects(checkpoint: Any) -> Any:
    """Turn a checkpoint's JSON messages into objects.

    An edit sends them as JSON, and no reducer but `add_messages` converts them.
    """
    messages = checkpoint["channel_values"].get("messages")
    if not isinstance(messages, list) or not any(map(is_dump, messages)):
        return checkpoint
    revived = [convert_to_messages([m])[0] if is_dump(m) else m for m in messages]
    return {**checkpoint, "channel_values": {**checkpoint["channel_values"], "messages": revived}}


def _is_plain(value: Any) -> bool:
    return all(type(leaf) in _PLAIN and not _is_altered_by_json(leaf) for leaf in _leaves(value))


def _is_altered(value: Any) -> bool:
    return any(map(_is_altered_by_json, _leaves(value)))


def _is_altered_by_json(leaf: Any) -> bool:
    if isinstance(leaf, float):
        return not math.isfinite(leaf)
    return isinstance(leaf, str) and ("\0" in leaf or "\\u0000" in leaf)


def _leaves(value: Any) -> Iterator[Any]:
    """Yield every key and leaf of nested dicts and lists.

    A key that is not text is given in a tuple, since JSON would make text of it.
    """
    pending = [value]
    while pending:
        if type(item := pending.pop()) is dict:
            yield from (key if type(key) is str else (key,) for key in item)
            pending += item.values()
        elif type(item) is list:
            pending += item
        else:
            yield item
