"""Carrying out decisions on a thread's interrupts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from langgraph_sdk.client import LangGraphClient

from signoff.errors import Stale
from signoff.reviews import Decision, Reject, Review, gates, shapes, stored_pauses
from signoff.reviews.decisions import identical
from signoff.reviews.frames import Frame
from signoff.reviews.json_values import Json
from signoff.reviews.plan import Plan
from signoff.runtime import gate_writes, reraise, runs
from signoff.runtime.state_editing import Editor
from signoff.runtime.state_writes import COPY
from signoff.runtime.threads import Thread
from signoff.translatable import words


@dataclass(frozen=True)
class Answer:
    review: Review
    decisions: Sequence[Decision]
    plan: Plan


@dataclass
class Resuming:
    """Prepares the run that answers some interrupts, with whatever must be written or run first."""

    client: LangGraphClient
    thread: Thread
    rows: Sequence[runs.RunRow]
    _answers: Json = field(default_factory=dict)
    """The resume values, by the id of the interrupt as it was shown."""
    _unraised: list[Json] = field(default_factory=list)
    """The interrupts that the server must raise anew before it can take an answer."""
    _unraised_in: list[Frame] = field(default_factory=list)
    _update: Json = field(default_factory=dict)
    """A saved edit, for the run that raises them."""
    _at_breakpoint: bool = False

    def __post_init__(self) -> None:
        self._origin = runs.resume_settings(self.rows, self.thread)
        self._metadata = dict(self.thread.metadata)

    async def prepare(self, answers: Sequence[Answer], *, eager: bool) -> Json | None:
        """Return the run to ask for, if any.

        With `eager`, also one that only raises other pauses.
        """
        frames = self.thread.frames
        for frame in frames:
            if here := [each for each in answers if shapes.frame_of(each.review, frames) is frame]:
                await (self._prepare_at_gate if gates.holds_all(frame) else self._prepare_in_node)(
                    frame, here
                )
        if self._at_breakpoint and self._answers:
            raise Stale(
                words("The other answers would pass a breakpoint that now waits. Decide it first.")
            )
        if self._at_breakpoint or (self._unraised and not (self._answers or eager)):
            return None
        if self._unraised:
            raised = await self._raise_again()
            self._answers = raised.answers
            if not (self._answers or await self._should_continue(raised.thread, eager)):
                return None
        # Keyed by interrupt id: a bare resume sent twice would approve the next call too.
        return self._origin | ({"command": {"resume": self._answers}} if self._answers else {})

    async def _prepare_in_node(self, frame: Frame, answers: Sequence[Answer]) -> None:
        """Prepare answers that the graph's own code reads."""
        wire = {each.review.interrupt_id: each.plan.answer for each in answers}
        live, failed = frame.on_server, bool(self.thread.error)
        # With a saved edit, the node might no longer ask, and do what has just been rejected.
        rejected = all(isinstance(d, Reject) for each in answers for d in each.decisions)
        edit = {} if rejected else stored_pauses.saved_edit(frame)
        only_tries_again = failed and identical(wire, runs.last_answers(self.rows))
        self._answers |= {} if only_tries_again else wire  # the step has that answer already
        if not live or only_tries_again or (live.interrupts and not edit and not failed):
            await self._save_metadata(stored_pauses.forget(self._metadata, frame))
            return
        editor = Editor(self.client, self.thread, live)
        if failed:
            await editor.make(COPY)  # the answer on which it failed is saved with the old one
        elif edit and frame.path:
            await editor.save(edit)
        elif edit:
            self._update = await editor.amendment(edit)
        self._unraised += frame.interrupts
        self._unraised_in.append(frame)

    async def _prepare_at_gate(self, frame: Frame, answers: Sequence[Answer]) -> None:
        wire = {each.review.interrupt_id: each.plan.answer for each in answers}
        if not frame.on_server and all(each.plan.then == "resume" for each in answers):
            self._answers |= wire
            return
        chosen = [(each.review, each.decisions) for each in answers]
        written = await gate_writes.write(self.client, self.thread, self._origin, frame, chosen)
        self._at_breakpoint |= written.at_breakpoint
        if not (again := written.asks_again):
            await self._save_metadata(stored_pauses.forget(self._metadata, frame))
            return
        await self._save_metadata(stored_pauses.keep(self._metadata, written.frame, again, {}))
        self._answers |= {each["id"]: wire[each["id"]] for each in again if each["id"] in wire}
        self._unraised += again
        self._unraised_in.append(frame)

    async def _raise_again(self) -> reraise.Raised:
        thread = self.thread
        step = runs.one_step(thread, self.rows, thread.frames[0].next, self._update)
        run = await runs.create(self.client, thread.id, **step)
        for frame in self._unraised_in:
            await self._save_metadata(stored_pauses.forget(self._metadata, frame))
        return await reraise.rekeyed(self.client, run, thread, self._unraised, self._answers)

    async def _should_continue(self, after: Thread, eager: bool) -> bool:
        """Whether a run with no answer is to follow, and would pass no breakpoint."""
        root, before = after.frames[0], self.thread.frames[0]
        if any(frame.interrupts for frame in after.frames):
            return eager and not any(frame.held for frame in after.frames)
        stepped = root.next and root.checkpoint_id != before.checkpoint_id and not after.frames[1:]
        editor = Editor(self.client, after, root)
        return bool(stepped) and not await editor.stops(root, self._origin, before.next)

    async def _save_metadata(self, marks: Json) -> None:
        if marks[stored_pauses.KEPT] != self._metadata.get(stored_pauses.KEPT):
            self._metadata |= marks
            await self.client.threads.update(self.thread.id, metadata=marks)
