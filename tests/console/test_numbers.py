"""Deadlines in the queue, and the numbers page."""

from datetime import UTC, datetime, timedelta, timezone

from playwright.sync_api import expect

from signoff import Approve, Edit, Reject, config
from signoff.desk import Event
from signoff.reviews.events import DecidedAction
from signoff.rules.numbers import Numbers, standing_rule
from signoff.rules.rule import fits
from tests.support import stack
from tests.support import team as teams
from tests.support.browser import button, field, rows, sees
from tests.support.foreign import script

AT = datetime(2027, 1, 1, 20, tzinfo=UTC)


def event(tool, decision, minutes=1, kind="decision", outcome="applied"):
    actions, since = (DecidedAction(tool, decision, {}),), AT - timedelta(minutes=minutes)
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
    assert (numbers.wait(0.5), numbers.wait(0.95)) == (8 * 60, 19 * 60)
    assert numbers.never_changed() == []  # one has a rule already, and the other was edited


def test_a_suggested_rule_matches_that_tool_alone(tmp_path):
    (rule,) = config.parse(standing_rule("g", "查询*"), tmp_path).policy.rules

    assert (fits(rule.tool, "查询*"), fits(rule.tool, "查询并删除"), rule.approvals) == (
        True,
        False,
        0,
    )


def test_time_left_sorts_the_queue_and_the_numbers_come_from_the_trail(tmp_path, page):
    with teams.server(tmp_path) as team, stack.console(tmp_path, team.url) as running:
        team.configure(
            '[[rule]]\ngraph = "per_call"\nexpires = "90m"\n'
            '[[rule]]\ngraph = "static"\nexpires = "3d"\n'
        )
        with team.blocking("reviewer") as desk:
            desk.decide(team.paused("batched", script([1, 2, 3, 4, 5])), *[Approve()] * 5)
            desk.decide(team.paused("static", script([1, 2])), Edit(n=3), Reject())
        for graph in ("batched", "static", "per_call"):
            team.paused(graph, script(1))
        page.goto(running.console)
        field(page, "Token").fill(teams.token("reviewer"))
        button(page, "Sign in").click()

        expect(rows(page)).to_contain_text(["batched", "3 days left", "min left"])
        button(page, "Filter").click()
        page.get_by_text("Least time left first").click()
        expect(rows(page)).to_contain_text(["min left", "3 days left", "batched"])

        page.get_by_role("link", name="Numbers").click()
        sees(page, "act in batched: 5 times")
        expect(page.get_by_test_id("stMetric").first).to_have_text("Waiting now3")
        expect(page.locator(".literal td")).to_have_text(["act", "5", "1", "1", "0", "0", "0"])
        expect(page.get_by_test_id("stVegaLiteChart").locator("svg.marks, canvas")).to_have_count(2)
        expect(page.locator("code")).to_contain_text(
            'graph = "batched"\ntool = "act"\napprovals = 0'
        )
