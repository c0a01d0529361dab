"""One shape of pause, in one place, in some company: what is done to it, and what must follow."""

import json
from collections import Counter
from dataclasses import dataclass

import pytest

from signoff import Approve, Desk, Edit, Invalid, Reject, Respond, RunFailed
from tests.support.foreign import script

COMPANY = {"alone": [1], "beside a gated call": [1, 2], "beside an ungated call": [None, 1]}
GATES, STOPS, HIDDEN = ("batched", "per_call"), ("before", "after"), ("subagent", "in_task")


@dataclass
class Cell:
    shape: str
    place: str
    company: str
    deed: str

    def __str__(self):
        return f"{self.deed}: {self.shape}, {self.place}, {self.company}"

    @property
    def applies(self):
        if self.deed == "repair":  # there, the tool fails before anything waits
            return self.shape != "after"
        return self.shape in GATES or "gate_off" not in self.deed

    @property
    def gated(self):
        return [n for n in COMPANY[self.company] if n]

    @property
    def hidden(self):
        return self.place in HIDDEN

    @property
    def yes(self):
        return Respond(True) if self.shape == "question" else Approve()

    async def pause(self, desk, server):
        self.desk, self.server = desk, server
        self.graph, task = f"{self.shape}_{self.place}", script(COMPANY[self.company])
        if self.place == "subagent":
            task = json.dumps([[["delegate", {"script": task}]]])
        thread = await desk.wait(await desk.start(self.graph, task))
        self.id, self.review = thread.id, self.first(thread.reviews)
        self.before = self.gated if self.shape == "after" else []
        self.ran(self.before)

    @staticmethod
    def first(reviews):
        """The review of the first call. A subagent's come in any order."""
        return min(reviews, key=lambda each: str([[a.args for a in each.actions], each.value]))

    def ran(self, acts, thread_id=None):
        """These calls have run on the thread, and no other step has run twice."""
        effects = self.server.effects(thread_id or self.id)
        assert sorted(self.server.acts_on(thread_id or self.id)) == sorted(acts)
        assert max(Counter(what for what, _ in effects if what != "act").values(), default=0) < 2

    async def decide(self, decision, told):
        """Decide the first call. Of a review that holds both, the second is approved with it."""
        others = [Approve()] * (self.review.count - 1)
        outcome = await self.desk.decide(self.review, decision, *others)
        results = [m for m in outcome.messages if m.call and m.call.name == "act"]
        reported = sorted((m.call.args["n"], m.status) for m in results)
        # A call that nobody has decided is its gate's to stop.
        along = 2 in self.gated and (others or self.deed == "edit_gate_off")
        if told and not self.hidden:
            assert reported == sorted([told] + [(2, "ok")] * bool(along))
        assert outcome.review.id == self.review.id
        assert self.review.id not in [each.id for each in outcome.waiting]

    async def refused(self, decision):
        with pytest.raises(Invalid):
            await self.decide(decision, None)
        self.ran(self.before)
        assert (await self.desk.thread(self.id)).review(self.review.id)
        await self.approve_all(self.gated)

    async def approve_all(self, acts, thread_id=None):
        waiting = (await self.desk.thread(thread_id or self.id)).reviews
        for _ in range(4):
            for review in waiting[:1]:
                yes = Approve() if review.kind == "breakpoint" else self.yes
                waiting = (await self.desk.decide(review, *[yes] * review.count)).waiting
        assert not waiting
        self.ran(acts, thread_id)

    async def takes_a_new_task(self):
        earlier = [each for each in self.server.effects(self.id) if each[0] != "charge"]
        thread = await self.desk.wait(await self.desk.start(self.graph, "[]", thread_id=self.id))
        assert (thread.status, thread.reviews, thread.messages[-1].text) == ("idle", (), "ok")
        assert [each for each in self.server.effects(self.id) if each[0] != "charge"] == earlier

    # What is done.

    async def approve(self):
        await self.decide(self.yes, None if self.shape == "after" else (1, "ok"))
        await self.approve_all(self.gated)

    async def edit(self):
        if self.shape == "after" and not self.hidden:
            (call,) = [m.call.id for m in self.review.results if m.call.args == {"n": 1}]
            await self.desk.decide(self.review, Edit.result("mine", call))
            assert "mine" in [m.text for m in (await self.desk.thread(self.id)).messages]
            return self.ran(self.gated)
        if self.shape in ("question", "after") or (self.hidden and self.shape != "inbox"):
            return await self.refused(Edit(n=10))
        await self._decide_first(Edit(n=10), (10, "ok"))
        return await self.approve_all([10, *self.gated[1:]])

    async def respond(self):
        answerable = self.shape in ("question", "inbox")
        if not answerable and (self.hidden or self.shape == "after"):
            return await self.refused(Respond("mine"))
        await self._decide_first(
            Respond("mine"), (1, "ok" if self.shape == "question" else "responded")
        )
        return await self.approve_all(self.gated[1:])

    async def reject(self):
        at_once = self.review.count > 1 and not self.hidden
        if self.shape == "inbox" or (self.shape in GATES and not self.hidden) or at_once:
            await self._decide_first(Reject("no"), (1, "rejected"))
            return await self.approve_all(self.gated[1:])
        outcome = await self.desk.decide(self.review, *[Reject("no")] * self.review.count)
        assert (outcome.run, outcome.waiting) == (None, ())
        begun = self.shape == "question" or self.hidden
        for result in outcome.messages:
            assert result.unknown if begun else result.status == "rejected"
        return self.ran(self.before)

    async def _decide_first(self, decision, told):
        if self.shape == "before" and self.company == "beside an ungated call":
            await self.desk.decide(self.review, Approve(), decision)  # a breakpoint holds both
        else:
            await self.decide(decision, told)

    async def edit_gate_off(self):
        self.server.mark("ungated", self.id)
        await self.edit()

    async def reject_gate_off(self):
        self.server.mark("ungated", self.id)
        await self.reject()

    async def state_edit(self):
        flag = self.server.mark("ungated", self.id)  # saving must run nothing even so
        state = (await self.desk.thread(self.id)).state_at(self.review)
        edit = {"messages": [{**m, "name": "li"} for m in state.get("messages", [])[:1]]}
        if self.place == "in_task" or (self.hidden and self.shape in STOPS) or self._in_mid_step:
            with pytest.raises(Invalid):
                await self.desk.save(self.review, edit)
        else:
            saved = self.first((await self.desk.save(self.review, edit)).waiting)
            assert (saved.asks, saved.id != self.review.id) == (self.review.asks, True)
            edit["kept"] = True
        flag.unlink()
        self.ran(self.before)
        await self.approve_all(self.gated)
        if "kept" in edit:
            assert (await self.desk.thread(self.id)).values["messages"][0]["name"] == "li"

    @property
    def _in_mid_step(self):
        nested = self.place in ("subgraph", "memory", "parallel")
        return nested and self.shape in ("inbox", "question") and None in COMPANY[self.company]

    async def new_message(self):
        self.server.mark("ungated", self.id)

    async def repair(self):
        self.server.mark("flaky", self.id)
        with pytest.raises(RunFailed, match="act broke"):
            await self.decide(self.yes, None)
        before = self.server.effects(self.id)
        offered = (await self.desk.repair(self.id)).reviews
        assert offered[0].error
        assert self.server.effects(self.id) == before
        if self.company == "alone":
            return await self.approve_all([1, 1])
        while offered:
            offered = (await self.desk.decide(offered[0], Reject())).waiting
        assert self.server.acts_on(self.id).count(1) == 1
        return None

    async def fork(self):
        (latest,) = await self.desk.history(self.id, limit=1)
        if not self.server.ours and self.place not in ("top", "memory"):
            await self._fork_that_cannot_enter_its_subgraph(latest)
            return
        fork = await self.desk.fork(self.id, latest.id)
        assert (self.server.effects(fork.id), bool(fork.reviews)) == ([], True)
        remembered = self.place == "memory" and self.shape == "after"
        repeats = self.shape != "after" or not (self.place == "top" or remembered)
        await self.approve_all(self.gated * repeats, fork.id)
        self.ran(self.before)

    async def _fork_that_cannot_enter_its_subgraph(self, latest):
        async with Desk(self.server.url) as own:  # a 500 closes its connection
            if self.hidden and self.shape in STOPS:  # nothing shows that there is one
                fork = await own.fork(self.id, latest.id)
                with pytest.raises(RunFailed):
                    await own.decide(fork.reviews[0], Approve())
                self.ran([], fork.id)
            else:
                with pytest.raises(Invalid, match="No fork was made"):
                    await own.fork(self.id, latest.id)
        self.ran(self.before)
