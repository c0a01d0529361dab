"""Where a thread stands: in its graph, and in each subgraph that has begun."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from signoff.reviews.review import Json

WHOLE = "__root__"
# The state key in which LangChain's middleware keeps the calls that were edited.
EDITED_CALLS = "hitl_edited_tool_calls"


@dataclass(frozen=True)
class Frame:
    """One graph's part of a thread's state."""

    path: tuple[str, ...]
    """The subgraph nodes that lead here. Empty for the root."""
    checkpoint: Json
    values: Json
    next: tuple[str, ...]
    held: tuple[str, ...]
    """Those of `next` that have not begun, which only a breakpoint explains."""
    interrupts: tuple[Json, ...]
    """Those raised here, not in a subgraph, each with its `node`."""
    sent: bool
    """Whether a task came from a `Send`, which carries its own input."""
    half_done: bool
    """Whether a task of this step has finished. A new checkpoint would forget that."""
    finished_keys: frozenset[str]
    """The state keys that those tasks wrote."""
    created_at: str

    @property
    def namespace(self) -> str:
        return str(self.checkpoint.get("checkpoint_ns") or "")


def read_frames(state: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[Frame]:
    """From `get_state(subgraphs=True)`. The root comes first."""
    waiting = [t for t in state["tasks"] if t["name"] in state["next"] and t.get("result") is None]
    begun = [task for task in waiting if _begun(task.get("state"))]
    inner = [frame for task in begun for frame in read_frames(task["state"], (*path, task["name"]))]
    deeper = {interrupt["id"] for frame in inner for interrupt in frame.interrupts}
    raised = (
        {"value": None, **interrupt, "node": "/".join((*path, task["name"]))}
        for task in waiting
        for interrupt in task["interrupts"]
    )
    results = [task.get("result") for task in state["tasks"]]
    yield Frame(
        path=path,
        checkpoint=state["checkpoint"] or {},
        values=values_of(state),
        next=tuple(task["name"] for task in waiting),
        held=tuple(
            task["name"]
            for task in waiting
            if not task["interrupts"]
            and not task.get("error")
            and not (task in begun and task["state"]["next"])
        ),
        interrupts=tuple(interrupt for interrupt in raised if interrupt["id"] not in deeper),
        sent=any("__pregel_push" in (task.get("path") or ())[:1] for task in waiting),
        half_done=len(waiting) < len(state["tasks"]),
        finished_keys=frozenset(
            key for result in results if isinstance(result, dict) for key in result
        ),
        created_at=state["created_at"] or "",
    )
    yield from inner


def stops(
    drawing: Mapping[str, Any], run: Mapping[str, Any], frame: Frame, ran: Sequence[str]
) -> bool:
    """Whether a run that gets to this frame, by the nodes that `ran`, stops at a breakpoint."""
    marks = {n["id"]: (n.get("metadata") or {}).get("__interrupt", "") for n in drawing["nodes"]}

    def marked(side: str, name: str) -> bool:
        if asked := None if frame.path else run.get(f"interrupt_{side}"):
            return bool(asked == "*" or name in asked)
        return side in marks.get(":".join((*frame.path, name)), "")

    sides = [("after", name) for name in ran] + [("before", name) for name in frame.next]
    return bool(frame.next) and any(marked(*each) for each in sides)


def values_of(state: Mapping[str, Any]) -> Json:
    """A state that is one value, such as a list, is given under `WHOLE`."""
    values = state["values"]
    return values if isinstance(values, dict) else {} if values is None else {WHOLE: values}


def _begun(state: Any) -> bool:
    return isinstance(state, dict) and bool(state.get("created_at"))
