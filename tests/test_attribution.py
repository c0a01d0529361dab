from datetime import UTC, datetime

import pytest

from signoff import Action, Approve, Edit, Reject, Respond, Review
from signoff.reviews import Call, ballots
from signoff.reviews.attribution import acts_of
from signoff.reviews.choices import Choice
from signoff.reviews.decided import as_decided
from signoff.reviews.messages import DO_NOT_REPEAT, read_messages
from signoff.reviews.review import Ballot

MAIL = {"to": "a", "subject": "b"}
ACTION = Action("mail", MAIL, ("approve", "edit", "reject", "respond"))
REVIEW = Review("id", "thread", "graph", datetime.now(UTC), "actions", (ACTION,), shape="inbox")


def proposing(choice):
    return ballots.review_as_shown(Ballot(REVIEW, choice, "alice"), ())


def told(review, decision, *by):
    return [(*act.by, act.deed, act.content) for act in acts_of(review, [decision], by, ())]


def test_each_editor_is_credited_with_their_own_change():
    shown = proposing(Choice((Edit.call("mail", MAIL | {"to": "x"}),)))
    assert told(shown, Edit.call("mail", {"to": "x", "subject": "y"}), "bob") == [
        ("alice", "edit", {"to": "x"}),
        ("bob", "edit", {"subject": "y"}),
    ]
    assert told(shown, Approve(), "bob") == [("bob", "approve", None)]
    assert told(shown, Reject("late", cause="expiry"), "rule 1") == [
        ("alice", "edit", {"to": "x"}),
        ("rule 1", "expire", "late"),
    ]


def test_an_answer_and_a_state_edit_are_their_proposers():
    answer, edit = Respond("x" * 5000), Edit.state({"note": "new"})
    assert told(proposing(Choice((answer,))), answer, "bob", "alice") == [
        ("alice", "respond", "x" * 1000 + "…"),
        ("bob", "approve", None),
    ]
    assert told(proposing(Choice((Approve(),), edit.values)), edit, "bob", "alice") == [
        ("alice", "edit state", {"note": "new"}),
        ("bob", "approve", None),
    ]


def test_equal_calls_each_get_their_own_decision():
    calls = [Call(key, "mail", MAIL) for key in "123"]
    results = read_messages([{"type": "tool", "tool_call_id": key} for key in "123"])
    decisions = [Approve(), Reject(), Respond("sent by hand")]
    acts = [act for each in decisions for act in acts_of(REVIEW, [each], ["bob"], calls)]
    assert [each.status for each in as_decided(results, acts)] == ["ok", "rejected", "responded"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (f"User rejected the tool call for `mail` with reason: no{DO_NOT_REPEAT}", "no"),
        ("User rejected the tool call for `mail` with id 1", ""),
        (f"no{DO_NOT_REPEAT}", "no"),
    ],
)
def test_a_reason_is_read_as_either_middleware_writes_it(content, reason):
    marks = {"lc_data": {"decision": "reject"}}
    (result,) = read_messages([{"type": "tool", "content": content, "additional_kwargs": marks}])
    assert (result.status, result.text) == ("rejected", reason)
