"""The team's numbers, and the rule that they suggest. The page is in `test_team.py`."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from signoff import Action, Review
from signoff.config.loading import accept
from signoff.config.suggested_rules import standing_rule
from signoff.desk import Event
from signoff.reviews.events import DecidedAction
from signoff.rules.numbers import Numbers
from signoff.text import hidden

AT = datetime(2027, 1, 1, 20, tzinfo=UTC)


def event(tool, decision, minutes=1, kind="decision", outcome="applied"):
    actions = (DecidedAction(tool, decision, {}, outcome=kind if kind == "expiry" else decision),)
    since = AT - timedelta(minutes=minutes)
    return Event(kind, outcome, "a", False, "t", AT, graph="g", since=since, actions=actions)


def test_each_settled_action_counts_once_on_the_viewer_s_day():
    numbers = Numbers(timezone(timedelta(hours=8)))
    events = [event("read", "approve", minutes) for minutes in range(1, 20)]
    events += [event("pay", "approve", 0)] * 5 + [event("pay", "edit", 600)]
    events += [
        event("read", "reject", kind="expiry"),
        event("read", "approve", kind="standing approval"),
    ]
    events += [
        event("read", "reject", outcome="lost"),
        event("read", "edit", kind="vote", outcome="counted"),
    ]

    for each in events:
        numbers.add(each)

    assert numbers.by_tool == {
        "read": {"approve": 19, "expiry": 1, "standing approval": 1},
        "pay": {"approve": 5, "edit": 1},
    }
    assert [(str(day), counts.total()) for day, counts in numbers.by_day.items()] == [
        ("2027-01-02", 27)
    ]
    assert (numbers.wait(0.5), numbers.wait(0.95)) == (8 * 60, 18.8 * 60)
    assert numbers.never_changed() == []  # one has a rule already, and the other was edited


def test_the_median_lies_between_the_middle_two_and_a_rejection_outlasts_an_expiry():
    numbers, expired = Numbers(UTC), event("pay", "reject", kind="expiry")
    rejected = DecidedAction("mail", "", {}, outcome="reject")

    for seconds in (15, 39, 56, 67):
        numbers.add(event("read", "approve", seconds / 60))
    numbers.add(replace(expired, actions=(*expired.actions, rejected)))

    assert numbers.wait(0.5) == 47.5
    assert (numbers.by_tool["pay"], numbers.by_tool["mail"]) == ({"expiry": 1}, {"reject": 1})


def policy(text):
    return accept(f'[users.a]\nroles = ["dba"]\n{text}', Path("nowhere/signoff.toml")).policy


def runs_at_once(text, tool, args):
    review = Review("id", "t", "g", AT, "actions", (Action(tool, args, ("approve",)),))
    return policy(text).standing(review).met


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.floats(-1e30, 1e30) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=40, derandomize=True, database=None, deadline=None)
@given(VALUES)
@example('"}] || true || args in [{"a": "\'\'\'\\\n\u202e\x7f')
@pytest.mark.heavy
def test_a_suggested_rule_approves_that_tool_with_those_arguments_alone(value):
    advice = standing_rule((), "g", "查询*", [{"a": value}, {}])

    assert not hidden(advice)
    assert runs_at_once(advice, "查询*", {"a": value})
    assert not runs_at_once(advice, "查询并删除", {"a": value})
    assert not runs_at_once(advice, "查询*", {"a": [value]})
    assert not runs_at_once(advice, "查询*", {"a": value, "b": 1})


@pytest.mark.parametrize(
    ("present", "given"),
    [
        ('roles = ["dba"]', False),
        ('tool = "p*"\napprovals = 2', False),
        ('when = "preview.rows > 5"', False),
        ('node = "tools"', False),
        ('expires = "1h"', False),
        ("""when = 'args in [{"n": 1}]'\napprovals = 0""", False),
        ('tool = "other"\napprovals = 2', True),
        ('graph = "other"\napprovals = 2', True),
        ("self_approval = true", True),
    ],
)
def test_no_rule_is_suggested_that_could_override_a_stricter_one(present, given):
    present = f"[[rule]]\n{present}\n"

    advice = standing_rule(policy(present).rules, "g", "pay", [{"n": 1}])

    assert runs_at_once(advice + present, "pay", {"n": 1}) if given else advice == ""


@pytest.mark.parametrize(
    ("tool", "args"),
    [("a, b", {}), ("a", {"n": 10**30}), ("a", {"n": "\0"}), ("a", {"n": "x" * 600})],
)
def test_no_rule_is_suggested_that_cannot_be_written(tool, args):
    assert standing_rule((), "g", tool, [args]) == ""
