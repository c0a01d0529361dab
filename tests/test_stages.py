"""Stages, escalation and grants, as `rules.decide` counts them."""

from dataclasses import replace
from datetime import timedelta

import pytest

from signoff import Approve, Edit, Invalid, Refused, Reject
from signoff.rules import Counted, Policy, Refusal, Settled, grant_rules
from tests.support.pause import SINCE, Pause, policy_of

PEOPLE = {"asker": (), "boss": (), "fay": ("finance",), "flo": ("finance",), "dan": ("director",)}
PEOPLE |= {"root": ("admin",), "rex": ("reviewer",)}
STAGED = """
[[rule]]
grant = "4h"
[[rule.stage]]
people = "[attributes.manager]"
escalate = { after = "2h", roles = ["director"] }
[[rule.stage]]
when = "args.n > 100"
roles = ["finance"]
approvals = 2
escalate = { after = "1h", roles = ["director"] }
"""
CONFIRMS = '[[rule]]\npeople = "[requester]"\n'
YES, NO, HOUR = Approve(), Reject("no"), 3600


def pause(*amounts, text=STAGED, manager="boss", **more):
    attributes = {"manager": manager} if manager else {}
    return Pause(text, *amounts, **{"roles": PEOPLE, "attributes": attributes, **more})


def story(pause, steps):
    """Each step is a name, and then "no" or an amount to edit to, unless it approves."""
    letters = {Refusal: "-", Counted: "+", Settled: "!"}
    for step in steps.split():
        name, _, what = step.partition(":")
        decision = NO if what == "no" else Edit(n=int(what)) if what else YES
        yield letters[type(pause.decide(name, decision))]


# The amount, the manager, who decides, and whether each is refused, counted or settles it.
STORIES = {
    "a stage that does not apply is skipped": (5, "boss", "fay rex root boss", "---!"),
    "in order": (500, "boss", "fay boss boss fay fay flo", "-++++!"),
    "nobody counts in two": (500, "fay", "fay fay flo root", "+++!"),
    "an edit starts again": (500, "boss", "boss fay flo:600 fay boss fay flo", "+++-++!"),
    "and may be amended": (500, "boss", "boss fay:600 fay:700 flo:800", "+++-"),
    "an edit gains the stages of its amount": (5, "boss", "boss:500 fay flo", "++!"),
    "and loses none": (500, "boss", "boss:5 fay flo", "++!"),
    "a later stage may reject, and not edit": (500, "boss", "fay:1 dan:no fay:no", "--!"),
    "her own manager": (5, "asker", "asker root asker:no", "--!"),
    "in any letter case": (5, "ＢＯＳＳ ", "boss", "!"),
}


@pytest.mark.parametrize(("amount", "manager", "steps", "ends"), STORIES.values(), ids=STORIES)
def test_stages_are_passed_one_after_another(amount, manager, steps, ends):
    assert "".join(story(pause(amount, manager=manager), steps)) == ends


def test_an_edit_into_another_stage_goes_through_both_with_different_people():
    stage = '[[rule.stage]]\nwhen = "args.n {}"\nroles = ["finance"]\n'
    either = pause(5, text="[[rule]]\n" + stage.format("< 9") + stage.format(">= 9"))

    assert "".join(story(either, "fay:10 fay flo")) == "++!"


def test_where_no_stage_applies_a_reviewer_decides():
    none = pause(5, text='[[rule]]\n[[rule.stage]]\nwhen = "args.n > 9"\nroles = ["finance"]\n')

    assert (none.standing.met, "".join(story(none, "fay rex"))) == (False, "-!")


def test_a_vote_for_one_action_counts_for_no_later_stage_of_another():
    both = pause(500, 7, text='[[rule]]\nwhen = "args.n == 7"\nroles = ["finance"]\n' + STAGED)

    verdicts = [type(both.decide(name, YES, YES)) for name in ("fay", "boss", "flo", "fay")]

    assert verdicts == [Counted, Counted, Counted, Settled]


@pytest.mark.parametrize("manager", ["", "gone", "asker"])
def test_a_stage_with_nobody_says_so_and_waits_for_its_escalation(manager):
    stuck = pause(5, manager=manager)

    assert "too few people could approve it" in stuck.standing.words
    assert (stuck.rights("root").awaited, stuck.rights("root").reject()) == (True, None)
    with pytest.raises(Refused):
        stuck.by_rule(119)
    assert (type(stuck.by_rule(120)), stuck.standing.needs[0].stuck) == (Counted, False)
    assert isinstance(stuck.decide("dan", YES, minutes=121), Settled)


def test_it_is_said_at_once_that_too_few_are_left():
    staff = {"asker": ("finance",), "fay": ("finance",), "flo": ("finance",)}
    three = '[[rule]]\nroles = ["finance"]\napprovals = 3\n'

    assert [need.stuck for need in pause(1, text=three, roles=staff).standing.needs] == [True]
    needs = pause(500, manager="fay", roles=staff).standing.needs
    assert [need.stuck for need in needs] == [False, True]


def test_a_client_counts_as_the_server_does_and_is_not_told_who_has_no_role():
    staged = pause(500)
    staged.decide("boss", YES)
    wire = staged.caller("fay").policy.dump()

    assert Policy.load(wire).standing(staged.review).words == staged.standing.words
    assert Policy.load(wire).standing(pause(5, manager="gone").review).needs[0].stuck
    assert "boss" not in str(wire)


def test_an_escalation_adds_deciders_from_its_stage_s_turn_and_approves_nothing():
    slow = pause(500)
    assert isinstance(slow.decide("dan", YES, minutes=60), Refusal)
    slow.decide("boss", YES, minutes=100)

    assert slow.standing.escalates_at == SINCE + timedelta(minutes=160)
    event = slow.by_rule(160).event
    assert (event.kind, event.by, event.stages, event.approvers) == (
        "escalation",
        "rule 1",
        (2,),
        (),
    )
    with pytest.raises(Refused):
        slow.by_rule(10_000)
    verdicts = [slow.decide(name, YES, minutes=161) for name in ("dan", "fay")]
    assert [(type(v), v.event.stages) for v in verdicts] == [(Counted, (2,)), (Settled, (2,))]


def test_an_escalation_makes_no_earlier_vote_count():
    both = pause(5, 7, text='[[rule]]\nwhen = "args.n == 7"\nroles = ["director"]\n' + STAGED)
    both.decide("dan", YES, YES)
    both.by_rule(120)

    assert not both.standing.met
    assert isinstance(both.decide("dan", YES, YES, minutes=121), Settled)


def test_only_the_requester_confirms():
    assert "".join(story(pause(1, text=CONFIRMS), "root rex root:no root:2 asker")) == "----!"
    assert pause(1, text=CONFIRMS).decide("asker", NO).event.kind == "decision"
    assert [pause(1, text=CONFIRMS).rights(n).awaited for n in ("asker", "root")] == [True, False]


def test_a_table_that_happens_to_give_the_requester_does_not_let_her_approve():
    text = """[[rule]]\npeople = "[{'asker': 'asker'}[requester]]"\n"""

    assert "".join(story(pause(1, text=text), "asker")) == "-"


def test_a_grant_is_its_giver_s_vote_and_no_more():
    (grant,) = pause(5).decide("boss", YES, grant=HOUR).grants
    small, large = pause(6).under([grant]), pause(500).under([grant])

    event = small.by_rule(59).event
    assert (event.kind, event.by, event.grants) == ("standing approval", "boss", (grant.id,))
    assert "".join(story(large, "fay flo")) == "+!"
    with pytest.raises(Refused):
        pause(6).under([grant]).by_rule(60)
    assert isinstance(pause(500).under([grant]).decide("fay", YES, minutes=60), Refusal)


def test_a_grant_covers_no_other_tool_rule_stage_or_edit():
    (grant,) = pause(5).decide("boss", YES, grant=HOUR).grants
    stricter = '[[rule]]\nwhen = "args.n == 6"\npeople = "[attributes.manager]"\n' + STAGED
    edited = pause(500).under([grant])
    edited.decide("fay", Edit(n=600))
    second = pause(500)
    second.decide("boss", YES)
    (of_finance,) = second.decide("fay", YES, grant=HOUR).grants

    others = [pause(6, tool="wipe"), pause(6, text=stricter), pause(6, manager="rex"), edited]
    assert [each.under([grant]).standing.approvers for each in others] == [()] * 4
    assert pause(5, manager="fay").under([of_finance]).standing.approvers == ()
    assert pause(7, text=stricter).under([grant]).standing.met


@pytest.mark.parametrize(
    ("text", "name", "decision", "seconds", "error"),
    [
        (STAGED, "boss", YES, 4 * HOUR + 1, Invalid),
        (STAGED, "boss", Edit(n=6), HOUR, Invalid),
        (STAGED, "boss", NO, HOUR, Invalid),
        (STAGED, "rex", YES, HOUR, Refused),
        ("", "rex", YES, HOUR, Refused),
    ],
)
def test_a_grant_that_is_not_allowed_takes_its_approval_with_it(
    text, name, decision, seconds, error
):
    assert isinstance(pause(5, text=text).decide(name, decision, grant=seconds).error, error)


def test_whoever_came_by_an_escalation_gives_no_grant():
    slow = pause(5)
    slow.by_rule(120)

    assert isinstance(slow.decide("dan", YES, minutes=121, grant=HOUR), Refusal)


def test_a_grant_ends_with_its_giver_s_role_or_its_rule():
    text = '[[rule]]\nroles = ["finance"]\ngrant = "1h"\n'
    (grant,) = pause(5, text=text).decide("fay", YES, grant=HOUR).grants
    renamed, demoted = text + 'name = "pay"\n', PEOPLE | {"fay": ()}

    policies = [(renamed, PEOPLE), (text, demoted), (text.replace("1h", "2h"), PEOPLE)]
    assert [bool(grant_rules.why_void(policy_of(*each), grant)) for each in policies] == [0, 1, 1]
    beside = text + 'people = ["boss"]\n'
    (by_role,) = pause(5, text=beside).decide("fay", YES, grant=HOUR).grants
    assert grant_rules.why_void(policy_of(beside, demoted), by_role)
    expiring = '[users.fay]\nroles = ["finance"]\nexpires = 2020-01-01\n'.replace(
        "expires", f'token_sha256 = "{"a" * 64}"\nexpires'
    )
    policy = policy_of(expiring + text, {})
    assert "token" in grant_rules.why_void(policy, replace(grant, key=policy.people[0].key))
    assert not pause(5, text=text).under([replace(grant, requesters=("boss",))]).standing.met
    assert not pause(5, text=text, roles=demoted).under([grant]).standing.met
    assert not pause(5, text=text).under([replace(grant, key="an older token")]).standing.met


@pytest.mark.parametrize(
    ("call_rule", "step_rule", "nodes", "governing"),
    [
        ("approvals = 0", "", ["tools"], [1]),
        ("approvals = 0", "", ["settle"], [0]),
        ("approvals = 0", "", ["tools", "settle"], [0]),
        ('approvals = 0\nnode = "settle"', "", ["settle"], [1]),
        ('roles = ["dba"]', "", ["settle"], [1]),
        ('roles = ["dba"]', '[[rule]]\nnode = "settle"\napprovals = 2', ["settle"], [1, 2]),
    ],
)
def test_a_call_s_rule_does_not_waive_another_step(call_rule, step_rule, nodes, governing):
    rules = f'[[rule]]\ntool = "pay"\n{call_rule}\n{step_rule}'
    pause = Pause(rules, 1, kind="breakpoint", next=tuple(nodes), node="")

    assert sorted(need.rule.number for need in pause.standing.needs) == governing


@pytest.mark.parametrize(("node", "covered"), [("tools", True), ("settle", False)])
def test_a_grant_for_a_tool_does_not_pass_another_step(node, covered):
    rules = '[[rule]]\nroles = ["dba"]\ngrant = "1h"'
    grants = Pause(rules, 1).decide("ann", Approve(), grant=600).grants
    later = Pause(rules, 2, kind="breakpoint", next=(node,), node="")

    later.under(grants)

    assert later.standing.met == covered
