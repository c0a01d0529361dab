"""Saving a state edit at an interrupt. It is kept beside the pause until that is decided."""

import uuid
from collections.abc import Sequence

from langgraph_sdk.client import LangGraphClient

from signoff.errors import Invalid
from signoff.reviews import gates, plan, state_edits, stored_pauses
from signoff.reviews.frames import Frame
from signoff.reviews.json_values import Json
from signoff.reviews.shapes import REVISION
from signoff.runtime import runs
from signoff.runtime.state_editing import Editor
from signoff.runtime.threads import Thread
from signoff.translatable import joined, words


def check_in_mid_step(
    thread: Thread, rows: Sequence[runs.RunRow], frame: Frame, changes: Json
) -> None:
    """Raise `Invalid` for an edit that would repeat, or be undone by, a part that has run."""
    rewords = "messages" not in changes or plan.only_rewords(frame, changes["messages"])
    if frame.half_done and not rewords:
        raise Invalid(
            words("In the middle of a step, only messages before the last turn can change.")
        )
    if gates.holds_all(frame):
        return
    if frame.path:  # only a new checkpoint can edit a subgraph, and that begins its step again
        answered = runs.commands_since(rows, frame) or runs.unkeyed_since(rows, thread.frames[0])
        within = any(map(frame.contains, thread.frames)) or not all(
            i["own"] for i in frame.interrupts
        )
        worked = frame.exactness and frame.exactness.worked
        begun = frame.half_done or answered or within or worked
        taken: set[str] = {words("The state")} if begun else set()
    else:  # a key takes one value in a step, but for messages, which are merged by id
        written = runs.amended_keys(rows, frame) | frame.finished_keys
        taken = (written & changes.keys()) - {"messages"}
    if taken:
        raise Invalid(
            words(
                "{keys} cannot be edited in the middle of this step, part of which has run. Decide "
                "the review, and edit at the next pause.",
                keys=joined(taken, ", "),
            )
        )


async def rehearse(client: LangGraphClient, thread: Thread, frame: Frame, changes: Json) -> None:
    """Raise `Invalid` if the edit could not be made when the pause is decided."""
    editor, every = (
        Editor(client, thread, frame.on_server or frame),
        stored_pauses.saved_edit(frame) | changes,
    )
    if not gates.holds_all(frame):
        await (editor.writes_for if frame.path else editor.amendment)(every)
        return
    await editor.check(every)
    if every.keys() - {"messages"}:
        await editor.work_out(every, frame.next[0])


async def save(client: LangGraphClient, thread: Thread, frame: Frame, changes: Json) -> None:
    await rehearse(client, thread, frame, changes)
    interrupts = state_edits.interrupts_after(frame, changes)
    record = stored_pauses.keep(
        thread.metadata, frame, interrupts, stored_pauses.saved_edit(frame) | changes
    )
    await client.threads.update(thread.id, metadata=record | {REVISION: uuid.uuid4().hex})
