"""Votes, edits, grants, changes of role and time, in any order."""

import contextlib
import itertools
import random
from collections import Counter
from datetime import timedelta

import pytest

from signoff import Approve, Edit, Refused, Reject
from signoff.rules import Refusal, Settled
from tests.support.pause import SINCE, Pause, policy_of

RULES = """
[[rule]]
when = "args.n > 1000"
roles = ["director"]
[[rule]]
grant = "60m"
[[rule.stage]]
people = "[attributes.manager]"
escalate = { after = "30m", roles = ["director"] }
[[rule.stage]]
when = "args.n > 100"
roles = ["finance"]
approvals = 2
"""
ROLES = {"asker": ("finance", "director"), "boss": ("finance",), "dan": ("director",)}
ROLES |= {"fay": ("finance",), "flo": ("finance", "director")}
AMOUNTS = [5, 6, 500, 600, 5000]


class Approvals:
    """Whether a call may run is worked out here from what each person sent, not from the ballot."""

    def __init__(self, seed):
        self.chance, self.reached = random.Random(seed), Counter()
        self.roles, self.minutes, self.grants = dict(ROLES), 0, {}
        self.begin()

    def begin(self):
        self.proposed, self.began, self.agreed = self.chance.choice(AMOUNTS), self.minutes, []
        about = {
            "since": SINCE + timedelta(minutes=self.minutes),
            "attributes": {"manager": "boss"},
        }
        self.pause = Pause(RULES, self.proposed, roles=self.roles, **about)
        self.pause.under(self.grants.values())

    @property
    def shown(self):
        return self.pause.review.actions[0].args["n"]

    def step(self):
        moves = {
            self.approve: 12,
            self.grant: 3,
            self.edit: 3,
            self.resume_blindly: 2,
            self.wait: 4,
        }
        moves |= {self.reject: 1, self.change_roles: 1, self.revoke: 1}
        (move,) = self.chance.choices(list(moves), list(moves.values()))
        move(self.chance.choice(list(ROLES)))

    def approve(self, name):
        self.send(name, Approve(), self.shown)

    def grant(self, name):
        self.send(name, Approve(), self.shown, grant=3600)

    def edit(self, name):
        amount = self.chance.choice([each for each in AMOUNTS if each != self.shown])
        self.send(name, Edit(n=amount), amount)

    def resume_blindly(self, name):
        self.send(name, Approve(), self.proposed, named=False)

    def reject(self, name):
        if isinstance(self.pause.decide(name, Reject(), minutes=self.minutes), Settled):
            self.begin()

    def change_roles(self, name):
        self.roles[name] = self.chance.choice([(), *ROLES.values()])
        self.pause.policy = policy_of(RULES, self.roles)

    def revoke(self, name):
        self.grants = {key: grant for key, grant in self.grants.items() if grant.by != name}
        self.pause.under(self.grants.values())

    def wait(self, _):
        self.minutes += self.chance.choice([0, 1, 29, 31])
        with contextlib.suppress(Refused):
            self.check(self.pause.by_rule(self.minutes))

    def send(self, name, decision, amount, **options):
        verdict = self.pause.decide(name, decision, minutes=self.minutes, **options)
        if not isinstance(verdict, Refusal):
            self.agreed.append((name, amount, self.minutes))
            self.check(verdict)
            self.grants |= {grant.id: grant for grant in verdict.grants}
            self.pause.under(self.grants.values())

    def check(self, verdict):
        if not isinstance(verdict, Settled):
            return
        (decision,) = verdict.intent.choice.decisions
        amount = decision.args["n"] if isinstance(decision, Edit) else self.proposed
        votes = [(name, at) for name, n, at in self.agreed if n == amount and name != "asker"]
        amounts = {amount, self.proposed}
        if max(amounts) > 1000:
            assert any("director" in self.roles[name] for name, _ in votes)
        if staged := [each for each in amounts if each <= 1000]:
            assert self.passes_stages(votes, max(staged), edited=amount != self.proposed)
        self.reached.update(granted=bool(verdict.event.grants), edited=amount != self.proposed)
        self.reached.update(both_stages=len(verdict.event.approvers) >= 3)
        self.reached.update(escalated=bool(staged) and "boss" not in verdict.event.approvers)
        self.begin()

    def passes_stages(self, votes, amount, edited):
        now = SINCE + timedelta(minutes=self.minutes)
        live = [grant for grant in self.grants.values() if grant.until > now and not edited]
        first = {name for name, at in votes if name == "boss" or self.came_in(name, at)}
        first |= {grant.by for grant in live if (grant.by, grant.stage) == ("boss", 1)}
        second = {name for name, _ in votes} | {grant.by for grant in live if grant.stage == 2}
        second = {name for name in second - {"asker"} if "finance" in self.roles[name]}
        pairs = itertools.combinations(second, 2 * (amount > 100))
        return any(first - set(pair) for pair in pairs)

    def came_in(self, name, at):
        return "director" in self.roles[name] and at - self.began >= 30


@pytest.mark.parametrize("seed", [1, 2])
def test_nothing_runs_without_enough_different_entitled_people_having_approved_just_that(
    seed, long
):
    machine = Approvals(seed)

    for _ in range(20_000 if long else 1500):
        machine.step()

    ways = ("granted", "edited", "both_stages", "escalated")
    assert min(machine.reached[way] for way in ways) >= 3, machine.reached
