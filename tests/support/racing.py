"""Votes that race across several gateways, while one process after another is killed."""

import asyncio
import contextlib
import random
from collections import Counter, defaultdict
from functools import partial

import httpx

from signoff import Approve, SignoffError, Unreachable
from tests.support.foreign import script
from tests.support.talk import ask
from tests.support.team import Team, clients

VOTERS = ("asker", "dba", "dba", "dba2", "dba2", "dba3")
YES = {"decisions": [{"type": "approve"}]}


class Race:
    """Each review needs two of the role dba. On one in four, only one of them votes."""

    def __init__(self, team, people, seed):
        self.team, self.people, self.chance = team, people, random.Random(seed)
        self.voters, self.confirmed, self.tally = {}, defaultdict(set), Counter()

    async def ask(self):
        graph = self.chance.choice(["batched", "per_call", "static"])
        # A second call, which nobody approves, would show a vote that arrives late.
        asking = partial(ask, self.chance.choice(self.people)[0]["asker"], graph, script(1, 2))
        try:
            review = await asking()
        except Unreachable:  # its connection was to a process that has since been killed
            review = await asking()
        self.voters[review.thread_id] = (review, VOTERS[: self.chance.choice([3, 6, 6, 6])])
        return review

    async def vote(self, review, name):
        desks, sdks = self.chance.choice(self.people)
        self.tally["votes"] += 1
        if self.chance.random() < 0.5:
            request = desks[name].decide(review, Approve(), wait=False)
        elif review.interrupt_id:
            answer = YES if review.graph == "batched" else YES["decisions"][0]
            command = {"resume": {review.interrupt_id: answer}}
            request = sdks[name].runs.create(review.thread_id, review.graph, command=command)
        else:
            request = sdks[name].runs.create(review.thread_id, review.graph)
        with contextlib.suppress(SignoffError, httpx.HTTPError):
            await request
            self.confirmed[review.thread_id].add(name)

    async def round(self, count, meanwhile=None):
        """`meanwhile` is called at a random moment among the votes."""

        async def interfere():
            await asyncio.sleep(self.chance.random() * count / 5)
            await asyncio.to_thread(meanwhile)

        reviews = await asyncio.gather(*(self.ask() for _ in range(count)))
        votes = [self.vote(r, name) for r in reviews for name in self.voters[r.thread_id][1]]
        await asyncio.gather(*votes, *([interfere()] if meanwhile else []))

    async def check(self):
        for review, voters in self.voters.values():
            outcome = await self._outcome(review, enough="dba2" in voters)
            ran = [value["n"] for _, value in self.team.effects(review)]
            allowed = {"ran once": [[1]], "in doubt": [[], [1]], "still wait": [[]]}[outcome]
            assert ran in allowed, (review.id, outcome, ran)
            self.tally[outcome] += 1

    async def _outcome(self, review, enough):
        desk, confirmed = self.people[0][0]["admin"], self.confirmed[review.thread_id]
        assert "asker" not in confirmed
        async with asyncio.timeout(120):  # a dead holder's lease must run out
            while True:
                entries = [e async for e in desk.trail(thread_id=review.thread_id, kind="decision")]
                going = [e for e in entries if e.outcome == "admitted" and not e.unknown]
                if not (going or (thread := await desk.thread(review.thread_id)).run):
                    break
                await asyncio.sleep(0.5)
        alarms = [e async for e in desk.trail(thread_id=review.thread_id, kind="unapproved")]
        self.tally["alarms"] += len(alarms)
        applied = [entry for entry in entries if entry.outcome == "applied"]
        assert len(applied) <= enough, (review.id, applied)
        if thread.error or any(entry.unknown for entry in entries):
            return "in doubt"
        if not applied:
            counted = set((await desk.standing(review.id)).approvers)
            assert (counted >= confirmed, len(confirmed) < 2) == (True, True), "A vote was lost."
        return "ran once" if applied else "still wait"


@contextlib.asynccontextmanager
async def race(team, urls, seed):
    async with contextlib.AsyncExitStack() as opened:
        people = [await opened.enter_async_context(clients(Team(team.folder, u))) for u in urls]
        yield (running := Race(team, people, seed))
        await running.check()
