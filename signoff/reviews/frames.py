"""A thread's state as frames: one for its graph, and one for each subgraph that has begun."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xxhash import xxh3_128_hexdigest

from signoff.reviews.json_values import Json
from signoff.reviews.type_hints import Exactness

WHOLE = "__root__"
# The state key in which LangChain's middleware keeps the calls that were edited.
EDITED_CALLS = "hitl_edited_tool_calls"
_MOST_QUESTIONS = 100


@dataclass(frozen=True)
class Frame:
    """One graph's part of a thread's state."""

    path: tuple[str, ...]
    """The subgraph nodes that lead here. Empty for the root."""
    checkpoint: Json
    values: Json
    next: tuple[str, ...]
    held: tuple[str, ...]
    """The nodes of `next` that have not begun, which only a breakpoint explains."""
    interrupts: tuple[Json, ...]
    """The interrupts raised here, not in a subgraph, with four keys added.

    `node` is where it was raised. `own` says that the node itself raised it, not a `@task` or a
    graph that the server cannot see, and `first` that it is that node's first. `sent_as` is its
    task's place among those that came from a `Send`.
    """
    sent: bool
    """Whether a task came from a `Send`, which carries its own input."""
    half_done: bool
    """Whether a task of this step has finished. A new checkpoint would forget that."""
    finished_keys: frozenset[str]
    """The state keys that those tasks wrote."""
    created_at: str
    source: str = "loop"
    """What made its checkpoint: "loop" is a run, and "update" and "fork" are writes."""
    exactness: Exactness | None = None
    altered: frozenset[str] = frozenset()
    """The ids of the calls and interrupts that are known not to be shown as they are."""
    begun: bool = False
    """Whether the next step is known to have begun, although it looks like one that is held."""
    may_have_run: bool = False
    """Whether the ledger doubts that the step still waits, as after a restore."""
    on_server: "Frame | None" = None
    """The frame as the server has it, where this one shows a pause that Signoff keeps."""

    @property
    def namespace(self) -> str:
        return str(self.checkpoint.get("checkpoint_ns") or "")

    @property
    def checkpoint_id(self) -> str:
        return str(self.checkpoint.get("checkpoint_id") or "")

    @property
    def has_memory(self) -> bool:
        """Whether a later run finds this state again: the root, or `checkpointer=True`."""
        return ":" not in self.namespace

    def contains(self, other: "Frame") -> bool:
        return other.path[: len(self.path)] == self.path != other.path


def read_frames(state: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[Frame]:
    """Read the frames from the reply of `get_state(subgraphs=True)`. The root comes first."""
    waiting = [t for t in state["tasks"] if t["name"] in state["next"] and t.get("result") is None]
    begun = [task for task in waiting if _begun(task.get("state"))]
    inner = [frame for task in begun for frame in read_frames(task["state"], (*path, task["name"]))]
    deeper = {interrupt["id"] for frame in inner for interrupt in frame.interrupts}
    namespace = (state["checkpoint"] or {}).get("checkpoint_ns")
    sent = [t.get("id") for t in state["tasks"] if "__pregel_push" in (t.get("path") or ())[:1]]
    raised = (
        {"value": None, **interrupt, "node": "/".join((*path, task["name"]))}
        | {"own": interrupt["id"] in _interrupt_ids(namespace, task)}
        | {"first": interrupt["id"] == next(_interrupt_ids(namespace, task))}
        | {"sent_as": sent.index(task["id"]) if task.get("id") in sent else None}
        for task in waiting
        # A task goes on showing its subgraph's interrupt after that has been answered.
        if not (task in begun and task["state"]["next"])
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
        sent=any(task.get("id") in sent for task in waiting),
        half_done=len(waiting) < len(state["tasks"]),
        finished_keys=frozenset(
            key for result in results if isinstance(result, dict) for key in result
        ),
        created_at=state["created_at"] or "",
        source=str((state.get("metadata") or {}).get("source", "")),
        exactness=(exactness := Exactness.of(state.get("metadata"))),
        altered=frozenset(exactness.altered if exactness else ()),
    )
    yield from inner


def _interrupt_ids(namespace: str | None, task: Mapping[str, Any]) -> Iterator[str]:
    """The ids that LangGraph gives a task's own interrupts, first to last."""
    place = "|".join(filter(None, [namespace, f"{task['name']}:{task.get('id')}"]))
    for answered in range(_MOST_QUESTIONS):
        yield xxh3_128_hexdigest((f"{place}|{answered}" if answered else place).encode())


def stops_at_breakpoint(
    drawing: Mapping[str, Any], run: Mapping[str, Any], frame: Frame, ran: Sequence[str]
) -> bool:
    """Whether a run that gets to this frame, by the nodes that `ran`, stops at a breakpoint."""

    def marked(side: str, name: str) -> bool:
        if asked := None if frame.path else run.get(f"interrupt_{side}"):
            return bool(asked == "*" or name in asked)
        return ":".join((*frame.path, name)) in marked_nodes(drawing, side)

    sides = [("after", name) for name in ran] + [("before", name) for name in frame.next]
    return bool(frame.next) and any(marked(*each) for each in sides)


def marked_nodes(drawing: Mapping[str, Any], side: str) -> list[str]:
    """The nodes that the graph was compiled to stop "before" or "after"."""
    marks = {n["id"]: (n.get("metadata") or {}).get("__interrupt", "") for n in drawing["nodes"]}
    return [node for node, mark in marks.items() if side in mark]


def values_of(state: Mapping[str, Any]) -> Json:
    """Return a state's values. A state that is one value, such as a list, is put under `WHOLE`."""
    values = state["values"]
    return values if isinstance(values, dict) else {} if values is None else {WHOLE: values}


def _begun(state: Any) -> bool:
    return isinstance(state, dict) and bool(state.get("created_at"))
