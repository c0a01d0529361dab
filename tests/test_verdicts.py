"""What `rules.decide` makes of each choice. Nothing here has a server or a clock."""

from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signoff import Approve, Edit, Refused, Reject, Respond, rules
from signoff.reviews import ballots
from signoff.reviews.choices import Choice
from signoff.rules import Caller, Counted, Intent, Person, Refusal, Settled
from tests.support.pause import ROLES, SINCE, Pause

TWO = '[[rule]]\nroles = ["dba"]\napprovals = 2\nexpires = "1h"\n'
BIG = '[[rule]]\nwhen = "args.n > 100"\nroles = ["dba"]\napprovals = 2\n'


YES, NO = Approve(), Reject("no")
# The rules, the amount, and each person's decision with what it comes to.
STORIES = {
    "one reviewer by default": ("", 1, [("ann", YES, Refusal), ("rex", YES, Settled)]),
    "two people": (TWO, 1, [("ann", YES, Counted), ("ann", YES, Counted), ("bo", YES, Settled)]),
    "not the requester": (TWO, 1, [("ann", YES, Counted), ("asker", YES, Refusal)]),
    "nor by an edit": (TWO, 1, [("asker", Edit(n=2), Refusal), ("asker", Respond("x"), Refusal)]),
    "unless the rule says so": (
        TWO + "self_approval = true",
        1,
        [("ann", YES, Counted), ("asker", YES, Settled)],
    ),
    "one rejection": (TWO, 1, [("ann", YES, Counted), ("rex", NO, Refusal), ("bo", NO, Settled)]),
    "the requester withdraws": (TWO, 1, [("nobody", NO, Refusal), ("asker", NO, Settled)]),
    "an edit starts again": (
        TWO,
        1,
        [("ann", YES, Counted), ("bo", Edit(n=2), Counted), ("ann", YES, Settled)],
    ),
    "an edit meets the stricter rule": (
        BIG,
        1,
        [("rex", Edit(n=500), Counted), ("ann", YES, Counted), ("bo", YES, Settled)],
    ),
    "and does not leave it": (BIG, 500, [("ann", Edit(n=1), Counted), ("rex", YES, Refusal)]),
    "a rule that fails": (BIG, "900", [("ann", YES, Refusal), ("ann", NO, Settled)]),
}


@pytest.mark.parametrize(("text", "amount", "steps"), STORIES.values(), ids=STORIES)
def test_each_decision_comes_to_what_the_rules_say(text, amount, steps):
    pause = Pause(text, amount)

    verdicts = [type(pause.decide(name, decision)) for name, decision, _ in steps]

    assert verdicts == [expected for *_, expected in steps]


def test_the_time_that_is_given_decides_what_has_expired():
    pause = Pause(TWO, 1)

    assert isinstance(pause.decide("ann", YES, minutes=59), Counted)
    late = pause.decide("bo", YES, minutes=60)
    with pytest.raises(Refused, match="No rule decides this yet"):
        pause.by_rule(59)
    expiry = pause.by_rule(60)

    assert ("has expired" in str(late.error), late.event.at) == (True, SINCE + timedelta(hours=1))
    assert (expiry.event.kind, expiry.event.by, expiry.event.approvers) == ("expiry", "rule 1", ())
    assert expiry.intent.choice.rejects


def test_a_withdrawal_an_expiry_and_a_rejection_differ():
    verdicts = [Pause(TWO, 1).decide(name, NO) for name in ("asker", "ann")]
    verdicts.append(Pause(TWO, 1).by_rule(60))

    assert [(v.event.kind, v.intent.choice.decisions[0].cause) for v in verdicts] == [
        ("withdrawal", "withdrawal"),
        ("decision", "rejection"),
        ("expiry", "expiry"),
    ]


def test_a_rule_approves_nothing_for_a_developer():
    pause = Pause("[[rule]]\napprovals = 0\n", 1)

    assert pause.by_rule(0).event.kind == "standing approval"
    with pytest.raises(Refused, match="waits for a person"):
        pause.by_rule(0, debugged=True)


def test_an_answer_that_names_no_review_counts_only_for_the_original():
    pause = Pause(TWO, 1)
    pause.decide("ann", Edit(n=2))

    blind = pause.decide("bo", YES, named=False)

    assert (type(blind), blind.intent.choice.decisions) == (Counted, (YES,))
    assert pause.decide("cy", YES).event.approvers == ("ann", "cy")


def test_with_no_guard_nothing_is_counted_and_no_rule_is_named():
    pause = Pause(TWO, 1)
    caller = Caller(rules.Policy(you=Person("anyone")), verified=False, governed=False)

    verdict = rules.decide(Intent(pause.review, Choice((YES,))), pause.frames, caller, SINCE)

    assert (type(verdict), verdict.event.rules, verdict.event.self_declared) == (Settled, (), True)


DECISIONS = st.sampled_from([YES] * 4 + [NO, Edit(n=1), Edit(n=500), Edit(n=600)])
STEPS = st.tuples(st.sampled_from(list(ROLES)), st.tuples(DECISIONS, DECISIONS), st.booleans())


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.tuples(*[st.sampled_from([2, 200])] * 2), st.lists(STEPS, min_size=6, max_size=12))
def test_what_is_to_run_was_approved_as_it_is_by_enough_entitled_people(amounts, steps):
    """Worked out here from what each person saw and sent, and not from the ballot."""
    pause, agreed = Pause(BIG, *amounts), {}
    for name, decisions, named in steps:
        seen = pause.review if named else ballots.ballot_of(pause.review).original
        if any(d == Edit(a.args) for d, a in zip(decisions, seen.actions, strict=True)):
            continue  # an edit that changes nothing is refused before the rules are asked
        verdict = pause.decide(name, *decisions, named=named)
        if isinstance(verdict, Refusal):
            continue
        for position, (decision, action) in enumerate(zip(decisions, seen.actions, strict=True)):
            if decision != NO:
                amount = (action if decision == YES else decision).args["n"]
                agreed.setdefault((position, amount), set()).add(name)
        if isinstance(verdict, Settled):
            for position, decision in enumerate(verdict.intent.choice.decisions):
                if not isinstance(decision, Reject):
                    amount = amounts[position] if decision == YES else decision.args["n"]
                    people = agreed[position, amount] - {"asker"}
                    big = max(amount, amounts[position]) > 100
                    assert len(people & {"ann", "bo", "cy"}) >= 2 if big else "rex" in people
            return
