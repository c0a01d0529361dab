"""Editing a paused thread's state without changing where its run goes.

The server takes an edit as some node's output: it passes through the reducers, and that node's
edges decide what comes next. It does not say which keys have reducers. So the write is worked out
on copies of the thread, and only one that came out right is made on the thread itself.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.errors import Invalid
from signoff.reviews import conversation, plan
from signoff.reviews.frames import Frame, stops_at_breakpoint
from signoff.reviews.json_values import Json
from signoff.runtime import edit_checks, state_writes
from signoff.runtime.state_writes import END, Write
from signoff.runtime.threads import Thread
from signoff.translatable import words

_NO_WRITER = words("the graph has no node that could have written it")
_MOST_WRITES_IN_A_ROW = 50


@dataclass(frozen=True)
class Editor:
    """Edits one frame's state. What cannot be done raises `Invalid`, with the thread untouched."""

    client: LangGraphClient
    thread: Thread
    frame: Frame
    """The frame to edit, as the server has it."""

    async def save(self, changes: Json) -> None:
        await self.make(*await self.writes_for(changes))

    async def writes_for(self, changes: Json) -> Sequence[Write]:
        """Find writes that make the changes in a new checkpoint, where the same step waits."""
        await self.check(changes)
        problem: str = _NO_WRITER
        if "messages" in changes and not conversation.is_conversation(
            self.frame.values.get("messages")
        ):
            self._check_replacing_messages(["messages"])
        for node in await self._writers():
            try:
                return [await self._write_keeping_route(changes, node)]
            except Invalid as error:
                problem = str(error)
        if "messages" in changes and self.frame.exactness:
            return await self._in_two_steps(changes, problem)
        raise Invalid(problem)

    async def amendment(self, changes: Json) -> Json:
        """Find the `command.update` that makes the changes without a new checkpoint."""
        await self.check(changes)
        for node in (await self._writers())[:1]:
            write, _ = await self.work_out(
                changes, node, goto=self.frame.next * (not self.frame.sent)
            )
            return {key: value for key, value in (write.values or {}).items() if key in changes}
        raise Invalid(_NO_WRITER)

    async def outcome_of(self, update: Json) -> Json:
        """Return the values that a `command.update` would give its keys, through their reducers."""
        for node in (await self._writers())[:1]:
            after = await self._rehearse(Write(node, update))
            return {key: after.values.get(key, update[key]) for key in update}
        raise Invalid(_NO_WRITER)

    async def stand_in(self, changes: Json, node: str, origin: Mapping[str, Any]) -> bool:
        """Write the node's output for it. Returns whether a run would go on without a stop."""
        write, _ = await self.work_out(changes, node)
        return not await self.stops(await self.make(write), origin, [node])

    async def check(self, changes: Json) -> None:
        await edit_checks.check(self.client, self.thread, self.frame, changes)

    async def work_out(
        self, changes: Json, node: str, goto: Sequence[str] = ()
    ) -> tuple[Write, Frame]:
        """Find the write that leaves every key as the reviewer saw it or set it.

        Also returns the frame that it would lead to.
        """
        wanted, finish = self.frame.values | changes, [END] * self.frame.half_done
        write = Write(node, plan.update(self.frame.values, changes), goto)
        after = await self._rehearse(*finish, write)
        if missed := plan.mismatched_keys(after.values, wanted):
            # A reducer combined the new value with the old, or the key lasts for one step only.
            await self.check({key: wanted[key] for key in missed if key not in changes})
            self._check_replacing_messages(missed)
            again = {k: {"__overwrite__": wanted[k]} if k in changes else wanted[k] for k in missed}
            write = replace(write, values=(write.values or {}) | again)
            after = await self._rehearse(*finish, write)
        if missed := plan.mismatched_keys(after.values, wanted):
            raise Invalid(
                words("the graph would not keep the value of {keys}", keys=", ".join(missed))
            )
        return write, after

    async def make(self, *made: Write) -> Frame:
        return await state_writes.make(self.client, self.thread.id, self.frame, *made)

    async def stops(self, at: Frame, origin: Mapping[str, Any], ran: Sequence[str]) -> bool:
        """Whether a run that got there, by the nodes that `ran`, would stop at a breakpoint."""
        return stops_at_breakpoint(await self.drawing(), origin, at, ran)

    async def last_to_run(self) -> list[str]:
        """Return the nodes of the last step before this, whether they ran or a write stood in."""
        at: Any = self.frame.checkpoint
        after_a_run = False
        for _ in range(_MOST_WRITES_IN_A_ROW):
            where = (
                {"checkpoint": at} if self.frame.path else {"checkpoint_id": at["checkpoint_id"]}
            )
            state = await self.client.threads.get_state(self.thread.id, **where)
            nodes = [task["name"] for task in state["tasks"]]
            written = (state["metadata"] or {}).get("source") == "update"
            stood_in = at is not self.frame.checkpoint and set(nodes) != set(self.frame.next)
            if after_a_run or (stood_in and not written):
                return nodes
            after_a_run, at = not written, state["parent_checkpoint"]
            if not at:
                break
        return []

    async def drawing(self) -> Mapping[str, Any]:
        """Fetch the graph's nodes and edges."""
        xray = bool(self.frame.path)
        return await self.client.assistants.get_graph(self.thread.assistant, xray=xray)

    async def _write_keeping_route(self, changes: Json, node: str) -> Write:
        write, after = await self.work_out(changes, node)
        if set(after.next) < set(self.frame.next) and not self.frame.path and not self.frame.sent:
            write = replace(write, goto=sorted(self.frame.next))  # a `Command(goto=…)` chose them
            after = await self._rehearse(write)
        self._check_route(changes, after)
        return write

    async def _in_two_steps(self, changes: Json, problem: str) -> Sequence[Write]:
        """Write the changes, and then route in a second write.

        This is for edges that need message objects, which a list gets back only once it is saved.
        """
        try:
            for router in (await self.last_to_run())[:1]:
                both = [(await self.work_out(changes, self.frame.next[0]))[0], Write(router)]
                after = await self._rehearse(*both)
                self._check_route(changes, after)
                if not plan.mismatched_keys(after.values, self.frame.values | changes):
                    return both
        except Invalid:
            pass
        raise Invalid(problem)

    def _check_route(self, changes: Json, after: Frame) -> None:
        wanted = sorted(self.frame.next)
        # An agent sends one task for each pending call, and those are what the edit is about.
        only_calls = set(changes) == {"messages"} and set(after.next) == set(wanted)
        if after.sent != self.frame.sent or not (only_calls or sorted(after.next) == wanted):
            raise Invalid(words("it would change where the run goes next"))

    def _check_replacing_messages(self, missed: list[str]) -> None:
        """Raise `Invalid` if replacing the messages would turn them into dicts.

        Only `add_messages` and the saver of `signoff up` make message objects from JSON.
        """
        old = self.frame.values.get("messages")
        if "messages" in missed and conversation.holds_objects(old) and not self.frame.exactness:
            raise Invalid(
                words(
                    "this server would turn the message objects into dicts. Give `messages` the "
                    "reducer add_messages, or serve the graph with `signoff up`"
                )
            )

    async def _rehearse(self, *made: Write) -> Frame:
        return await state_writes.rehearse(self.client, self.thread.id, self.frame, *made)

    async def _writers(self) -> list[str]:
        """List the nodes to write as. Best is one whose edges are fixed, and lead nowhere else."""
        edges = [] if self.frame.path or self.frame.sent else (await self.drawing())["edges"]
        ends = {END.node, *self.frame.next}
        astray = {e["source"] for e in edges if e.get("conditional") or e["target"] not in ends}
        fixed = [edge for edge in edges if edge["source"] not in astray]
        quiet = [edge["source"] for edge in sorted(fixed, key=lambda e: e["target"] == END.node)]
        return list(dict.fromkeys([*quiet[:2], *(await self.last_to_run())[:2]]))
