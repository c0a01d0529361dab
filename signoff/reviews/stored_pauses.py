"""Pauses that Signoff keeps in a thread's metadata, in place of those that the server has.

Only a run can make the server raise a pause again, and a node that no longer asks would then go
on with nobody's approval. So a saved edit, a repair and a fork start no run. They note the pause
here, and it is raised again when somebody decides it.
"""

import contextlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from signoff.reviews.decisions import differing
from signoff.reviews.frames import Frame
from signoff.reviews.json_values import Json

KEPT = "signoff_kept"


def keep(
    metadata: Mapping[str, Any], frame: Frame, interrupts: Sequence[Json], state: Json
) -> Json:
    """Return the metadata that shows these interrupts and values until the frame moves on."""
    record = {"at": _position(frame.on_server or frame), "interrupts": interrupts, "state": state}
    return {KEPT: json.dumps(_records(metadata) | {frame.namespace: record})}


def forget(metadata: Mapping[str, Any], frame: Frame) -> Json:
    """Return the metadata that drops the frame's stored pause."""
    others = {key: each for key, each in _records(metadata).items() if key != frame.namespace}
    return {KEPT: json.dumps(others) if others else None}


def apply_to_frames(frames: Iterable[Frame], metadata: Mapping[str, Any]) -> tuple[Frame, ...]:
    """Return the frames as reviewers see them, with any stored pauses applied."""
    records = _records(metadata)

    def with_record(frame: Frame) -> Frame:
        match records.get(frame.namespace):
            case {"at": at, "interrupts": list(interrupts), "state": dict(state)} if (
                at == _position(frame) and all(map(_is_interrupt, interrupts))
            ):
                values, pauses = frame.values | state, tuple(interrupts)
                return replace(frame, values=values, interrupts=pauses, held=(), on_server=frame)
        return frame

    return tuple(map(with_record, frames))


def interrupts_in(metadata: Mapping[str, Any]) -> list[Json]:
    """List the stored interrupts. Only the thread's state tells whether they still wait."""
    records = (each for each in _records(metadata).values() if isinstance(each, dict))
    lists = (each["interrupts"] for each in records if isinstance(each.get("interrupts"), list))
    return [interrupt for each in lists for interrupt in each if _is_interrupt(interrupt)]


def saved_edit(frame: Frame) -> Json:
    """The values that were saved at this pause, and go to the server with its decision."""
    if not frame.on_server:
        return {}
    return differing(frame.on_server.values, frame.values)


def _position(frame: Frame) -> list[str]:
    return [frame.checkpoint_id, *(interrupt["id"] for interrupt in frame.interrupts)]


def _records(metadata: Mapping[str, Any]) -> Json:
    """Read the stored pauses, by namespace.

    They are kept as text, since a database refuses some JSON. Without a guard, any client can write
    there.
    """
    with contextlib.suppress(KeyError, TypeError, ValueError):
        return dict(json.loads(metadata[KEPT]))
    return {}


def _is_interrupt(given: Any) -> bool:
    return isinstance(given, dict) and {"id", "value", "node"} <= given.keys()
