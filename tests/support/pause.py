"""A review under some rules, with no server and no clock."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from signoff import config, rules
from signoff.reviews import ballots, shapes, waiting
from signoff.reviews.choices import Choice
from signoff.reviews.frames import read_frames
from signoff.rules import Caller, Counted, Intent, Rights

SINCE = datetime(2027, 1, 1, tzinfo=UTC)
THREAD = "00000000-0000-0000-0000-000000000001"
ROLES = {"asker": ("dba",), "ann": ("dba",), "bo": ("dba",), "cy": ("dba",), "rex": ("reviewer",)}
ROLES |= {"nobody": ()}


def policy_of(text, roles):
    users = "".join(f"[users.{name}]\nroles = {list(held)}\n" for name, held in roles.items())
    return config.parse(users + text, Path("signoff.toml")).policy


class Pause:
    """A review of one call for each amount, which takes votes as the service would save them."""

    def __init__(self, text, *amounts, roles=ROLES, tool="pay", since=SINCE, **about):
        self.policy = policy_of(text, roles)
        calls = [{"name": tool, "args": {"n": n}, "id": f"c{i}"} for i, n in enumerate(amounts)]
        allowed = {"action_name": tool, "allowed_decisions": ["approve", "edit", "reject"]}
        allowed["allowed_decisions"].append("respond")
        value = {"action_requests": calls, "review_configs": [allowed] * len(calls)}
        task = {"id": "t", "name": "gate", "interrupts": [{"id": "i" * 32, "value": value}]}
        state = {"values": {"note": ""}, "next": ["gate"], "tasks": [task], "checkpoint": {}}
        self.frames = list(read_frames(state | {"created_at": since.isoformat()}))
        (review,) = waiting.at_interrupts(shapes.PauseLocation(THREAD, "g", since), self.frames, {})
        self.review = replace(review, requesters=("asker",), **about)

    @property
    def standing(self):
        return self.policy.standing(self.review)

    def caller(self, name):
        return Caller(replace(self.policy, you=self.policy.person(name)), verified=True)

    def rights(self, name):
        return Rights(self.caller(name).policy, self.review, SINCE)

    def decide(self, name, *decisions, minutes=0, named=True, state=None, grant=0):
        choice = ballots.resolve(self.review, Choice(decisions, state or {}), named=named)
        intent = Intent(self.review, choice, named, grant=grant)
        now = SINCE + timedelta(minutes=minutes)
        return self._kept(rules.decide(intent, self.frames, self.caller(name), now))

    def by_rule(self, minutes, debugged=False):
        now, caller = SINCE + timedelta(minutes=minutes), self.caller("nobody")
        verdict = rules.decide_by_rule(self.review, self.frames, caller, now, debugged=debugged)
        return self._kept(verdict)

    def under(self, grants):
        ballot = ballots.ballot_of(self.review)
        original = replace(ballot.original, grants=tuple(grants))
        self.review = ballots.review_as_shown(replace(ballot, original=original), self.frames)
        return self

    def _kept(self, verdict):
        if isinstance(verdict, Counted):
            self.review = ballots.review_as_shown(verdict.ballot, self.frames)
        return verdict
