"""Writing decisions on a gate's calls into the state. `reviews.gates` says why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from langgraph_sdk.client import LangGraphClient

from signoff.errors import RunFailed
from signoff.reviews import (
    Decision,
    Reject,
    Review,
    attribution,
    gates,
    plan,
    shapes,
    stored_pauses,
)
from signoff.reviews.conversation import last_turn
from signoff.reviews.frames import Frame
from signoff.reviews.json_values import Json
from signoff.runtime import edit_checks, end_run
from signoff.runtime.state_editing import Editor
from signoff.runtime.state_writes import END, Write
from signoff.runtime.threads import Thread, read_thread
from signoff.translatable import joined, words


@dataclass(frozen=True)
class Written:
    frame: Frame
    asks_again: list[Json]
    """What a per-call gate will ask of the calls that are left, once they are sent to the tools."""
    at_breakpoint: bool = False


async def write(
    client: LangGraphClient,
    thread: Thread,
    origin: Mapping[str, Any],
    frame: Frame,
    chosen: Sequence[tuple[Review, Sequence[Decision]]],
) -> Written:
    """Write the decisions on a gate's calls into the state.

    If the graph does not keep them, end the run and raise `RunFailed`.
    """
    decided = [
        pair
        for review, decisions in chosen
        for pair in zip(
            gates.calls_of(shapes.interrupt_of(review, [frame]), frame), decisions, strict=True
        )
    ]
    editor = Editor(client, thread, frame.on_server or frame)
    changes = stored_pauses.saved_edit(frame) | gates.state_with_decisions(frame, decided)
    waiting = last_turn(frame.values["messages"])[0]
    changes["messages"] = attribution.as_reviewed(changes["messages"], thread.reviews, waiting)
    edit_checks.check_messages(editor.frame, changes["messages"])
    left = {call.id: call for call in last_turn(changes["messages"])[0]}
    asks_again = gates.is_per_call(frame.interrupts[0]) and bool(left)
    # The edges of the node before the tools send them each call that has no result.
    nodes = await editor.last_to_run() if asks_again else frame.next
    if not nodes:
        await _give_up(editor, origin)
    values = plan.update(editor.frame.values, changes)
    if changes.keys() - {"messages"}:
        values = (await editor.work_out(changes, nodes[0]))[0].values or {}
    values |= gates.middleware_state(chosen[0][0].shape, decided, list(left.values()))
    finish = [END] * frame.half_done  # which keeps the results of the calls that have run
    after = await editor.make(*finish, Write(nodes[0], values))
    if plan.mismatched_keys(after.values, changes) or (
        asks_again and after.next != frame.next[:1] * len(left)
    ):
        await _give_up(editor, origin)
    if not asks_again:
        return Written(after, [], await editor.stops(after, origin, nodes[:1]))
    asked = [(interrupt, gates.calls_of(interrupt, frame)) for interrupt in frame.interrupts]
    return Written(
        after,
        [gates.rewrite_interrupt(i, calls, left) for i, calls in asked if calls[0].id in left],
    )


async def _give_up(editor: Editor, origin: Mapping[str, Any]) -> NoReturn:
    thread = await read_thread(editor.client, editor.thread.id)
    why = words("The decision could not be written into this graph's state, so the run was ended.")
    await end_run.end_run(editor.client, thread, origin, [Reject(why)])
    raise RunFailed(
        joined([why, words("None of the calls that waited ran. Give the agent the task again.")])
    )
