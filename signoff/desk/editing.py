"""Writing to a paused thread's state without changing where its run goes.

The server takes an edit as some node's output: it passes through the reducers, and that node's
edges decide what comes next. It does not say which keys have reducers. So each write is read back.
"""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import APIStatusError

from signoff.desk.connection import surely
from signoff.desk.threads import Thread
from signoff.errors import Invalid
from signoff.reviews import plan
from signoff.reviews.frames import Frame, read_frames
from signoff.reviews.review import Json

END = "__end__"


@dataclass
class Editor:
    client: LangGraphClient
    thread: Thread
    frame: Frame
    head: Frame | None = None
    """Where our writes have left it."""

    async def save(self, changes: Json) -> None:
        """Raises `Invalid` if it cannot be done. Failed attempts stay until `copy` is called."""
        await self._check_keys(changes)
        problem = "the graph has no node that could have written it"
        for node in await self._writers():
            try:
                if await self._keep_route(await self.write(changes, node), node):
                    return
                problem = "it would change where the run goes next"
            except Invalid as error:
                problem = str(error)
        raise Invalid(problem)

    async def write(self, changes: Json, node: str) -> Frame:
        """Write the values as that node's output."""
        update = plan.update(self.frame.values, changes)
        after = await self._update(update, node)
        if combined := plan.missed(after.values, changes):  # with the old value, by a reducer
            after = await self._update(
                update | {k: {"__overwrite__": changes[k]} for k in combined}, node
            )
        if missed := plan.missed(after.values, changes):
            raise Invalid(f"the graph does not keep that value under {', '.join(missed)}")
        return after

    async def copy(self) -> None:
        """Make the frame's checkpoint the latest again, without the answers saved with it."""
        await self._update(None, "__copy__")

    async def end(self, changes: Json) -> None:
        """End the run first, so that nothing is left to run if the rest is cut short."""
        ended = await self._update(None, END)
        rest = Editor(self.client, self.thread, ended)
        with contextlib.suppress(Invalid):  # the run has ended, even if the graph takes no results
            if changes:
                await rest.write(changes, self.frame.next[0])
        if (last := rest.head or ended).next:
            await Editor(self.client, self.thread, last).end({})

    async def would_stop(self, node: str, after: Frame, origin: Mapping[str, Any]) -> bool:
        """Whether a run would have met a breakpoint between the node and what follows it."""
        nodes = (await self._drawing())["nodes"]
        marks = {n["id"]: (n.get("metadata") or {}).get("__interrupt", "") for n in nodes}

        def stops(side: str, name: str) -> bool:
            asked = None if self.frame.path else origin.get(f"interrupt_{side}")
            if asked:
                return bool(asked == "*" or name in asked)
            return side in marks.get(":".join((*self.frame.path, name)), "")

        return bool(after.next) and (
            stops("after", node) or any(stops("before", n) for n in after.next)
        )

    async def _update(self, values: Json | None, node: str) -> Frame:
        """Every attempt starts from the frame's own checkpoint."""
        # Not by naming it in the write: the thread's listing would then describe the old one.
        if self.head:
            await self._send(None, "__copy__", self.frame.checkpoint)
        return await self._send(values, node, self._latest)

    async def _send(self, values: Json | None, node: str, checkpoint: Any) -> Frame:
        before = (self.head or self.frame).created_at

        async def look() -> Any:
            return (await self._read()).created_at != before or None

        threads = self.client.threads
        try:
            await surely(
                threads.update_state(self.thread.id, values, as_node=node, checkpoint=checkpoint),
                look,
            )
        except APIStatusError as error:
            if error.status_code in (400, 422, 500):
                raise Invalid(f"the graph refused it ({error})") from None
            raise
        self.head = await self._read()
        return self.head

    @property
    def _latest(self) -> Any:
        return {"checkpoint_ns": self.frame.namespace} if self.frame.path else None

    async def _read(self) -> Frame:
        state = await self.client.threads.get_state(self.thread.id, checkpoint=self._latest)
        return next(read_frames(state, self.frame.path))

    async def _keep_route(self, after: Frame, node: str) -> bool:
        wanted = set(self.frame.next)
        if set(after.next) < wanted and not self.frame.path and not self.frame.sent:
            # A `Command(goto=…)` chose them. Only a superstep can carry one.
            step = {"values": None, "command": {"goto": sorted(wanted)}, "as_node": node}
            await self.client.threads.create(
                thread_id=self.thread.id, if_exists="do_nothing", supersteps=[{"updates": [step]}]
            )
            after = self.head = await self._read()
        return set(after.next) == wanted and after.sent == self.frame.sent

    async def _writers(self) -> list[str]:
        """Nodes to write as. Best is one whose edges are fixed, and lead nowhere else."""
        edges = [] if self.frame.path or self.frame.sent else (await self._drawing())["edges"]
        ends = {END, *self.frame.next}
        astray = {e["source"] for e in edges if e.get("conditional") or e["target"] not in ends}
        fixed = [edge for edge in edges if edge["source"] not in astray]
        quiet = [edge["source"] for edge in sorted(fixed, key=lambda edge: edge["target"] == END)]
        return list(dict.fromkeys([*quiet[:2], *await self._last_to_run()]))

    async def _last_to_run(self) -> list[str]:
        history = await self.client.threads.get_history(
            self.thread.id, limit=20, checkpoint=self._latest
        )
        for later, earlier in pairwise(history):
            if (later["metadata"] or {}).get("source") == "loop":
                return [task["name"] for task in earlier["tasks"]][:2]
        return []

    async def _drawing(self) -> Mapping[str, Any]:
        xray = bool(self.frame.path)
        return await self.client.assistants.get_graph(self.thread.assistant, xray=xray)

    async def _check_keys(self, changes: Json) -> None:
        new = [key for key in changes if key not in self.frame.values]
        if new and not self.frame.path:
            schemas = await self.client.assistants.get_schemas(self.thread.assistant)
            known = (schemas["state_schema"] or {}).get("properties")
            if known and (unknown := [key for key in new if key not in known]):
                raise Invalid(f"the state has no key {unknown[0]!r}, only {', '.join(known)}")
