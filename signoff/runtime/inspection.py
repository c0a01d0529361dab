"""Probing a server for the Python types that its JSON hides.

The development server keeps each thread's values as Python objects, and a search compares with
those and reads their attributes. On any other server these questions find nothing.
"""

import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.reviews import conversation
from signoff.reviews.frames import Frame
from signoff.reviews.type_hints import Path, leaves

MOST_LEAVES = 200
_BATCH_SIZE = 10
_NAME = re.compile(r"[^_.\[\]][^.\[\]]*")


async def with_altered(
    client: LangGraphClient, thread_id: str, state: Mapping[str, Any], frames: Sequence[Frame]
) -> list[Frame]:
    """Return the frames, marked where a null that awaits a decision is really infinity or NaN."""
    if frames[0].exactness:
        return list(frames)
    places: dict[str, tuple[Path, Any]] = {
        interrupt["id"]: (("interrupts", task["id"], n, "value"), interrupt.get("value"))
        for task in state["tasks"]
        for n, interrupt in enumerate(task["interrupts"])
    }
    calls, results = conversation.last_turn(frames[0].values.get("messages"))
    if calls and not places:
        turn = ("values", "messages", -len(results) - 1, "tool_calls")
        places[calls[0].id] = (turn, frames[0].values["messages"][turn[2]]["tool_calls"])
    nulls = {
        (*start, *path): key
        for key, (start, value) in places.items()
        for path, leaf in leaves(value)
        if leaf is None
    }
    found = {
        nulls[path] for path in await _paths_with_attribute(client, thread_id, list(nulls), "imag")
    }
    ids = [{each["id"] for each in frame.interrupts} for frame in frames]
    ids[0] |= {call.id for call in calls}
    return [replace(f, altered=frozenset(found & own)) for f, own in zip(frames, ids, strict=True)]


async def holds_plain_json(
    client: LangGraphClient, thread_id: str, frame: Frame, key: str
) -> bool | None:
    """Whether the key's value is just what its JSON says. None if the server cannot tell."""

    async def equals(value: Any) -> bool:
        select: Any = ["thread_id"]
        return bool(
            await client.threads.search(ids=[thread_id], values={key: value}, select=select)
        )

    # A write leaves only JSON in the thread's row, and some servers do not compare at all.
    if frame.path or frame.source != "loop" or await equals(uuid.uuid4().hex):
        return None
    texts = [
        ("values", key, *path) for path, leaf in leaves(frame.values[key]) if isinstance(leaf, str)
    ]
    # A member of an enum may equal its text.
    return await equals(frame.values[key]) and not await _paths_with_attribute(
        client, thread_id, texts, "name"
    )


async def _paths_with_attribute(
    client: LangGraphClient, thread_id: str, paths: list[Path], attribute: str
) -> list[Path]:
    """Return the paths in the thread's row at which the object has that attribute."""
    nameable = [p for p in paths if all(isinstance(s, int) or _NAME.fullmatch(s) for s in p)]
    named = [(f"at{n}", path) for n, path in enumerate(nameable[:MOST_LEAVES])]
    select: Any = ["thread_id"]
    found = []
    for start in range(0, len(named), _BATCH_SIZE):
        some = dict(named[start : start + _BATCH_SIZE])
        extract = {name: _format_path((*path, attribute)) for name, path in some.items()}
        for row in await client.threads.search(ids=[thread_id], select=select, extract=extract):
            values: Any = row.get("extracted") or {}
            found += [path for name, path in some.items() if values.get(name) is not None]
    return found


def _format_path(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:]
