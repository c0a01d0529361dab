"""Carrying out a decision at a static breakpoint."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.errors import Invalid
from signoff.reviews import attribution, conversation
from signoff.reviews.frames import Frame, marked_nodes
from signoff.reviews.json_values import Json
from signoff.reviews.plan import Plan
from signoff.reviews.shapes.answering import is_mendable
from signoff.runtime import edit_checks, runs
from signoff.runtime.state_editing import Editor
from signoff.runtime.threads import Thread
from signoff.translatable import words


async def carry_out(
    client: LangGraphClient, thread: Thread, rows: Sequence[runs.RunRow], frame: Frame, plan: Plan
) -> Json | None:
    """Make the plan's changes to the state. Returns the run to ask for then, if any."""
    editor, origin = Editor(client, thread, frame), runs.resume_settings(rows, thread)
    stuck = plan.then != "wait" and await _would_stop_again(client, thread, rows)
    if plan.state:
        await check_editable(client, thread, origin, frame)
    if conversation.is_messages(messages := plan.state.get("messages")):
        told = attribution.as_reviewed(list(messages or ()), thread.reviews, thread.open_calls)
        plan = replace(plan, state=plan.state | {"messages": told})
    if plan.as_node:
        return origin if await editor.stand_in(plan.state, plan.as_node, origin) else None
    if plan.state:
        await editor.save(plan.state)
    if plan.then == "wait":
        return None
    return await _stepping_over(editor, rows) if stuck else origin


async def check_editable(
    client: LangGraphClient, thread: Thread, origin: Mapping[str, Any], frame: Frame
) -> None:
    """Raise `Invalid` if part of the step has run.

    An edit makes a new checkpoint, which would begin the step again.
    """
    if any(each.error and is_mendable(each, thread.frames) for each in thread.reviews):
        return
    deeper = any(map(frame.contains, thread.frames))
    if frame.half_done or deeper or await has_begun(client, thread, origin, frame):
        raise Invalid(
            words(
                "the state cannot be edited in the middle of this step, part of which has run. "
                "Decide the review, and edit at the next pause"
            )
        )


async def has_begun(
    client: LangGraphClient, thread: Thread, origin: Mapping[str, Any], frame: Frame
) -> bool:
    """Whether the breakpoint is within the held step, in a graph that the server cannot see."""
    if frame.begun or not frame.held:
        return frame.begun
    if frame.exactness and frame.exactness.worked:
        return True
    if frame.source != "loop":
        return thread.passes > 0
    editor = Editor(client, thread, frame)
    if await editor.stops(frame, origin, []):
        return thread.passes > 0
    return thread.passes > 0 or not await editor.stops(frame, origin, await editor.last_to_run())


async def _would_stop_again(
    client: LangGraphClient, thread: Thread, rows: Sequence[runs.RunRow]
) -> bool:
    """Whether resuming would stop at the same breakpoint again.

    LangGraph never passes a breakpoint on a thread that holds a key which its graph has lost. The
    saver of `signoff up` mends that by itself.
    """
    root = thread.frames[0]
    if not root.held or root.exactness or thread.error:
        return False
    if thread.passes or any(map(runs.steps_over, rows)):
        return True
    was: Any = (await client.threads.get(thread.id)).get("values")
    held = [key for key, value in was.items() if value] if isinstance(was, dict) else []
    lost = {key for key in held if key not in root.values and not key.startswith("__")}
    known = (
        (await edit_checks.state_schema(client, thread, root)).get("properties", {}) if lost else {}
    )
    return bool(lost - known.keys())


async def _stepping_over(editor: Editor, rows: Sequence[runs.RunRow]) -> Json:
    """Build a run without this breakpoint. It stops after one step, in case it loops back."""
    thread = editor.thread
    origin, nodes = runs.resume_settings(rows, thread), thread.frames[0].next
    before = origin.get("interrupt_before") or marked_nodes(await editor.drawing(), "before")
    if before != "*" and not set(nodes) & set(before):
        return origin
    return runs.one_step(thread, rows, nodes) | {"interrupt_before": [runs.NO_NODE]}
