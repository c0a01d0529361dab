"""Editing a paused thread's state without changing where its run goes.

The server takes an edit as some node's output: it passes through the reducers, and that node's
edges decide what comes next. It does not say which keys have reducers. So the write is worked out
on copies of the thread, and only one that came out right is made on the thread itself.
"""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.desk import writes
from signoff.desk.threads import Thread
from signoff.desk.writes import END, Write
from signoff.errors import Invalid
from signoff.reviews import plan
from signoff.reviews.frames import Frame, stops
from signoff.reviews.review import Json


@dataclass(frozen=True)
class Editor:
    """Its methods raise `Invalid`, with the thread untouched, for what cannot be done."""

    client: LangGraphClient
    thread: Thread
    frame: Frame

    async def save(self, changes: Json) -> None:
        await self._make(await self.write_for(changes))

    async def write_for(self, changes: Json) -> Write:
        await self._check_keys(changes)
        problem = "the graph has no node that could have written it"
        for node in await self._writers():
            try:
                return await self._on_route(changes, node)
            except Invalid as error:
                problem = str(error)
        raise Invalid(problem)

    async def amendment(self, changes: Json) -> Json:
        """The `command.update` that makes the changes without a new checkpoint."""
        await self._check_keys(changes)
        update = plan.update(self.frame.values, changes)
        if "messages" in changes and not plan.only_rewords(self.frame, changes["messages"]):
            raise Invalid("in the middle of a step, only messages before the last turn can change")
        plain = {key: value for key, value in changes.items() if key != "messages"}
        for node in (await self._writers())[:1]:
            after = await self._rehearse(
                Write(node, update, goto=self.frame.next * (not self.frame.sent))
            )
            return update | {
                key: {"__overwrite__": plain[key]} for key in plan.missed(after.values, plain)
            }
        raise Invalid("the graph has no node that could have written it")

    async def outcome_of(self, update: Json) -> Json:
        """The values that a `command.update` would give its keys, through their reducers."""
        await self._check_keys(update)
        for node in (await self._writers())[:1]:
            after = await self._rehearse(Write(node, update))
            return {key: after.values.get(key) for key in update}
        raise Invalid("the graph has no node that could have written it")

    async def stand_in(self, changes: Json, node: str, origin: Mapping[str, Any]) -> bool:
        """Write the node's output for it. Returns whether a run would go on without a stop."""
        write, _ = await self._work_out(changes, node)
        after = await self._make(write)
        return not stops(await self._drawing(), origin, after, [node])

    async def end(self, changes: Json) -> None:
        """The run ends first, so that nothing is left to run if the rest is cut short."""
        ended = await self._make(END)
        with contextlib.suppress(Invalid):  # it has ended, even if the graph takes no results
            for node in self.frame.next[:1] if changes else ():
                write = Write(node, plan.update(ended.values, changes))
                await self._rehearse(write)
                ended = await self._make(write)
        if ended.next:  # what follows a finished task, or the results
            await self._make(END)

    async def _work_out(self, changes: Json, node: str) -> tuple[Write, Frame]:
        """The write that leaves every key as the reviewer saw it or set it."""
        wanted = self.frame.values | changes
        write = Write(node, plan.update(self.frame.values, changes))
        after = await self._rehearse(write)
        if missed := plan.missed(after.values, wanted):
            # A reducer combined the new value with the old, or the key lasts for one step only.
            again = {k: {"__overwrite__": wanted[k]} if k in changes else wanted[k] for k in missed}
            write = Write(node, (write.values or {}) | again)
            after = await self._rehearse(write)
        if missed := plan.missed(after.values, wanted):
            raise Invalid(f"the graph would not keep the value of {', '.join(missed)}")
        return write, after

    async def _on_route(self, changes: Json, node: str) -> Write:
        write, after = await self._work_out(changes, node)
        wanted = sorted(self.frame.next)
        if set(after.next) < set(wanted) and not self.frame.path and not self.frame.sent:
            write = replace(write, goto=wanted)  # a `Command(goto=…)` chose them
            after = await self._rehearse(write)
        # An agent sends one task for each pending call, and those are what the edit is about.
        only_calls = set(changes) == {"messages"} and set(after.next) == set(wanted)
        if after.sent != self.frame.sent or not (only_calls or sorted(after.next) == wanted):
            raise Invalid("it would change where the run goes next")
        return write

    async def _make(self, write: Write) -> Frame:
        return await writes.make(self.client, self.thread.id, self.frame, write)

    async def _rehearse(self, write: Write) -> Frame:
        return await writes.rehearse(self.client, self.thread.id, self.frame, write)

    async def _writers(self) -> list[str]:
        """Nodes to write as. Best is one whose edges are fixed, and lead nowhere else."""
        edges = [] if self.frame.path or self.frame.sent else (await self._drawing())["edges"]
        ends = {END.node, *self.frame.next}
        astray = {e["source"] for e in edges if e.get("conditional") or e["target"] not in ends}
        fixed = [edge for edge in edges if edge["source"] not in astray]
        quiet = [edge["source"] for edge in sorted(fixed, key=lambda e: e["target"] == END.node)]
        return list(dict.fromkeys([*quiet[:2], *await self._last_to_run()]))

    async def _last_to_run(self) -> list[str]:
        within: Any = {"checkpoint_ns": self.frame.namespace} if self.frame.path else None
        history = await self.client.threads.get_history(self.thread.id, limit=20, checkpoint=within)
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
