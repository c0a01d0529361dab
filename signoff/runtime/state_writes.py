"""Writes to a thread's state: made for real, or rehearsed on a copy."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import anyio
import httpx
from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import APIStatusError

from signoff.errors import Invalid
from signoff.reviews.frames import Frame, read_frames
from signoff.reviews.json_values import Json
from signoff.runtime.connection import send_once
from signoff.runtime.constants import REHEARSAL
from signoff.text import one_line
from signoff.translatable import words


@dataclass(frozen=True)
class Write:
    """Values taken as a node's output. Its edges, and `goto`, decide what comes next."""

    node: str
    values: Json | None = None
    goto: Sequence[str] = ()


MOST_ENDS = 5
END = Write("__end__")
COPY = Write("__copy__")
"""The same checkpoint under a new id, without the answers that were saved with it."""


async def make(client: LangGraphClient, thread_id: str, frame: Frame, *writes: Write) -> Frame:
    """Write to the graph or subgraph of the frame. Returns it as it is afterwards."""
    # Never a checkpoint's id: the thread's listing would go on describing that old checkpoint.
    latest: Any = {"checkpoint_ns": frame.namespace} if frame.path else None

    async def read() -> Frame:
        state = await client.threads.get_state(thread_id, checkpoint=latest)
        return next(read_frames(state, frame.path))

    async def moved() -> Any:
        return (await read()).created_at != now.created_at or None

    now = frame
    for write in writes:
        await send_once(partial(_send, client, thread_id, write, latest), moved)
        now = await read()
    return now


async def finish(client: LangGraphClient, thread_id: str, frame: Frame) -> Frame:
    """Leave the graph or subgraph with nothing to run."""
    for _ in range(MOST_ENDS):  # a finished task leads on, and so may a node that was deferred
        if not (frame := await make(client, thread_id, frame, END)).next:
            break
    return frame


async def _send(client: LangGraphClient, thread_id: str, write: Write, checkpoint: Any) -> Any:
    if not write.goto:
        return await client.threads.update_state(
            thread_id, write.values, as_node=write.node, checkpoint=checkpoint
        )
    # Only a superstep can carry a `Command`.
    command = {"update": write.values, "goto": list(write.goto)}
    step: Any = {"updates": [{"values": None, "command": command, "as_node": write.node}]}
    reply: Any = await client.threads.create(
        thread_id=thread_id, if_exists="do_nothing", supersteps=[step]
    )
    if "thread_id" not in reply:  # a superstep that fails is answered with 201 too
        raise _refused(str(reply.get("detail")))
    return reply


async def rehearse(client: LangGraphClient, thread_id: str, frame: Frame, *writes: Write) -> Frame:
    """Try the writes on a copy, and return the result.

    A wrong one can leave a thread unreadable.
    """
    async with copy_of(client, thread_id) as copy_id:
        try:
            return await make(client, copy_id, frame, *writes)
        except APIStatusError as error:
            if error.status_code not in (400, 422, 500):
                raise
            if error.status_code == 500:
                raise Invalid(
                    words("the graph refused it (a value may have the wrong type)")
                ) from None
            raise _refused(str(error)) from None


def _refused(why: str) -> Invalid:
    return Invalid(words("the graph refused it ({why})", why=one_line(why, 300)))


@contextlib.asynccontextmanager
async def copy_of(
    client: LangGraphClient, thread_id: str, *, keep: bool = False
) -> AsyncIterator[str]:
    """Yield the id of a copy of the thread, which no desk lists while it is worked on.

    It is deleted afterwards, unless `keep` is set and the block succeeds.
    """
    copied: Any = await client.threads.copy(thread_id)  # type: ignore[func-returns-value]
    copy_id, kept = str(copied["thread_id"]), False
    try:
        await client.threads.update(copy_id, metadata={REHEARSAL: True})
        yield copy_id
        if keep:
            await client.threads.update(copy_id, metadata={REHEARSAL: False})
            kept = True
    finally:
        if not kept:
            # Shielded, since the blocking desk cancels every later `await` too.
            with anyio.move_on_after(5, shield=True), contextlib.suppress(httpx.HTTPError):
                await client.threads.delete(copy_id)
