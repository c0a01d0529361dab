"""Fields, diffs and the state editor."""

import json

import pytest

from signoff import Action, BlockingDesk, Edit, Respond, Review
from signoff.reviews import Preview
from signoff.reviews.shapes import own
from tests.console.app import App
from tests.support.foreign import script
from tests.support.stack import eventually
from tests.support.talk import paused

pytestmark = pytest.mark.usefixtures("in_process")

MORE = {
    "count": 3,
    "rate": 0.1 + 0.2,
    "whole": 2.0,
    "big": 2**62 + 1,
    "on": True,
    "tags": ["a", "b"],
    "odd": [" a", 1],
    "cc": None,
    "digits": "007",
    "lines": "a\r\nb\u200b ",
    "none": {},
}


def asking(server, schema, args, allowed=("approve", "edit", "reject")):
    config = {"action_name": "pay", "allowed_decisions": allowed, "args_schema": schema}
    ask = {"action_requests": [{"name": "pay", "args": args}], "review_configs": [config]}
    return paused(server, "question", {"ask": ask})


def sent_args(server, review):
    effects = eventually(lambda: server.effects(review))
    return effects[0][1]["decisions"][0]["edited_action"]["args"]


def test_values_that_are_left_alone_are_identical(stock):
    review = asking(stock, None, {"n": 1, "more": MORE})

    App(review).click("Edit").fill(n=2).click("Show changes").click("Send edited version")

    assert json.dumps(sent_args(stock, review)) == json.dumps({"n": 2, "more": MORE})


def test_fields_have_the_types_of_the_values(stock):
    review = asking(stock, None, MORE)
    app = App(review).click("Edit")
    typed = {"count": 4, "rate": 0.5, "big": "5", "digits": "008", "cc": "x", "on": 1}

    app.fill(**typed, **{"tags (one on each line)": "a\n c \n\n", "odd (JSON)": "[2]"})
    app.click("Show changes").click("Send edited version")

    changed = typed | {"big": 5, "on": False, "tags": ["a", "c"], "odd": [2]}
    assert json.dumps(sent_args(stock, review)) == json.dumps(MORE | changed)


def test_each_error_stands_beside_its_field_and_nothing_is_sent(stock):
    properties = {
        "amount": {"type": "integer", "minimum": 1},
        "to": {"type": "string", "pattern": "@"},
        "unit": {"anyOf": [{"$ref": "#/$defs/Unit"}, {"type": "null"}]},
        "memo": {"type": "string", "description": "For the payee"},
    }
    schema = {"properties": properties, "$defs": {"Unit": {"enum": ["EUR", "CNY"]}}}
    review = asking(stock, schema, {"amount": 3, "to": "a@b"})
    app = App(review, locale="zh-CN").click("修改")
    assert app.field("unit").options == ["EUR", "CNY", "（无）"]

    app.fill(amount=0, to="张三").click("查看改动")

    order = [
        getattr(each, "label", None) or each.value for each in app.at.main if each.type in SEEN
    ]
    assert "不能小于 1" in order[order.index("amount") + 1]
    assert "必须符合格式 @" in order[order.index("to") + 1]
    assert "发送修改后的版本" not in app.buttons
    app.fill(amount=5, to="a@b", unit=1).click("查看改动").click("发送修改后的版本")
    assert sent_args(stock, review) == {"amount": 5, "to": "a@b", "unit": "CNY"}


SEEN = ("html", "text_input", "number_input")


def test_json_is_the_fallback_and_carries_what_was_typed(stock):
    review = asking(stock, {"properties": {}}, {"id": 1, "drop": "me"})
    app = App(review).click("Edit").click("Show changes").sees("Nothing was changed")

    app.fill(id=2).click("Use JSON")
    assert json.loads(app.field("JSON").value) == {"id": 2, "drop": "me"}
    app.fill(JSON='{"id"：2}').click("Show changes").sees("line 1, column 6")
    app.fill(JSON="[]").click("Show changes").sees("must be of the type object")
    app.fill(JSON='{"id": "1"}').click("Show changes").sees('id 1 "1" drop me')
    app.click("Send edited version")

    assert sent_args(stock, review) == {"id": "1"}


@pytest.mark.parametrize(
    "properties",
    [{"a": True}, {"a": {"$ref": "#"}}, {"a": {"enum": 3, "type": 4}}, {"a": {"type": "integer"}}],
)
def test_a_schema_that_is_odd_or_does_not_fit_still_gives_a_form(stock, properties):
    app = App(asking(stock, {"properties": properties}, {"a": "x"})).click("Edit")

    assert app.field("a").value == "x"
    app.fill(a="y").click("Show changes")


def test_only_the_allowed_decisions_are_offered(stock):
    assert App(asking(stock, None, {}, ["approve"])).buttons == ["Approve", "Edit state"]
    assert App(asking(stock, None, {}, ["respond", "reject"])).buttons == [
        "Send answer",
        "Reject",
        "Edit state",
    ]


def test_a_question_needs_its_required_fields(stock):
    review = paused(stock, "order", {"note": ""})
    app = App(review).click("Send answer").sees("Fill this in")

    app.fill(size=2, rush=0).click("Send answer")

    assert eventually(lambda: stock.effects(review)) == [("typed", {"size": 2, "rush": True})]


def test_a_plain_question_takes_any_json_value(stock):
    review = paused(stock, "question", {"ask": "Go on?"})

    App(review).click("Use JSON").fill(JSON="false").click("Send answer")

    assert eventually(lambda: stock.effects(review))[0] == ("ask", False)


@pytest.mark.heavy
def test_a_text_that_reads_as_yes_or_no_waits_for_the_choice_between_the_two(stock):
    reviews = [paused(stock, "question", {"ask": "Transfer?"}) for _ in range(4)]
    app = App(reviews[0]).until(lambda app: len(app.rows) == 4)

    refusals = ("no", " False.", "0", "No thanks", "don’t", "先别转")
    for text, value in (*((text, "No") for text in refusals), ("ＹＥＳ", "Yes")):
        app.fill(**{"Your answer": text}).click("Send answer")
        assert [label.split()[0] for label in app.buttons] == [value, "Send", "Back"]
        assert app.click("Back").field("Your answer").value == text
    app.fill(**{"Your answer": "no"}).click("Send answer").click("No (false)")
    app.fill(**{"Your answer": "no"}).click("Send answer").click("Send the text")
    app.click("Yes (true)")
    app.fill(**{"Your answer": "only half"}).click("Yes (true)").sees('The text "only half"')
    app.click("Back").click("Send answer")

    answers = [eventually(lambda r=review: stock.effects(r))[0][1] for review in reviews]
    assert json.dumps(answers) == json.dumps([False, "no", True, "only half"])


def test_no_button_drops_a_mark_or_an_edit_without_saying_so(stock):
    review = paused(stock, "batched", script(["mail", "delete"]))
    app = App(review)
    assert "Edit state" in app.buttons

    assert "Edit state" not in app.click("Reject", 1).buttons
    app.click("Edit").fill(n="edited")
    assert app.buttons[1:3] == ["Discard the edit", "Edit"]
    assert app.click("Discard the edit").button("Send decisions").disabled
    app.click("Edit").click("Show changes").sees("mail edited").click("Send decisions")

    assert eventually(lambda: stock.effects(review)) == [("act", {"n": "edited"})]


def test_a_click_that_arrives_together_with_a_change_of_mind_sends_nothing(stock):
    review = paused(stock, "batched", script(["mail", "delete"]))
    app = App(review).click("Approve").click("Approve", 1)

    app.button("Reject", 1).click()
    app.click("Send decisions").click("Send decisions")

    app.sees("act was rejected and did not run")
    assert eventually(lambda: stock.effects(review)) == [("act", {"n": "mail"})]


def test_one_rejection_serves_for_all_the_actions(stock):
    review = paused(stock, "batched", script([1, 2]))
    app = App(review).click("Reject all").fill(**{"Reason (the agent will read it)": "no"})

    app.click("Send rejection").sees("act was rejected and did not run no n 2")

    assert stock.effects(review) == []


@pytest.mark.heavy
def test_the_state_is_saved_and_left_waiting_then_continued(stock):
    review = paused(stock, "stops", {"note": "old", "total": 5})
    app = App(review).click("Edit state")
    assert '"▶ b"' in app.at.get("graphviz_chart")[0].proto.spec

    app.fill(total=7).click("Show changes").sees("total 5 7").click("Save and leave it waiting")
    assert (stock.steps(review), app.buttons[0]) == (["a"], "Approve")
    app.click("Edit state").fill(note="new").click("Show changes").click("Save and continue")

    app.sees("Paused before the step: c")
    with BlockingDesk(stock.url) as desk:
        assert desk.thread(review.thread_id).values == {
            "note": "new",
            "total": 7,
            "log": ["a", "b"],
        }


def test_a_message_is_edited_at_an_interrupt_and_the_call_approved(stock):
    task = {"messages": [["system", "be brief"], ["system", "be rude"], ["user", script(1)]]}
    review = paused(stock, "batched", task)
    app = App(review).click("Edit state").fill(**{"1 · Instructions": "be kind"})
    app.at.checkbox[1].check()

    app.click("Show changes").sees("Message 1 be brief be kind").click("Save and approve")

    assert eventually(lambda: stock.effects(review)) == [("act", {"n": 1})]
    with BlockingDesk(stock.url) as desk:
        texts = [message.text for message in desk.thread(review.thread_id).messages]
    assert texts[:2] == ["be kind", script(1)]


def test_a_state_edit_that_the_graph_refuses_stays_in_the_editor(stock):
    review = paused(stock, "stops", {"note": "old"})
    app = App(review).click("Edit state").click("Use JSON")
    typed = json.dumps(json.loads(app.field("JSON").value) | {"nope": 1})

    app.fill(JSON=typed).click("Show changes").click("Save and leave it waiting")

    app.sees("the state has no key 'nope'").click("Back")
    assert app.field("JSON").value == typed


def test_the_state_editor_confirms_the_call_that_would_really_run(stock):
    task = {"messages": [["system", "hello"], ["user", script("proposed")]]}
    with BlockingDesk(stock.url) as desk:
        (stop,) = desk.decide(paused(stock, "gate_then_stop", task), Edit(n="edited")).waiting
    app = App(stop).click("Edit state").fill(**{"1 · Instructions": "bye"}).click("Show changes")

    app.sees("hello bye act n edited").click("Save and continue")

    assert eventually(lambda: stock.effects(stop)) == [("act", {"n": "edited"})]


def test_an_edit_of_the_type_alone_is_shown_and_runs(stock):
    review = paused(stock, "static", script(1))
    app = App(review).click("Edit state")
    calls = app.click("Use JSON", 1).field("JSON")
    calls.set_value(calls.value.replace('"n": 1', '"n": true'))

    app.click("Show changes").sees("Changes to the state Message 2").click("Save and continue")

    assert eventually(lambda: stock.effects(review))[0][1]["n"] is True


def test_a_field_that_is_left_alone_does_not_undo_another_branch(stock):
    with BlockingDesk(stock.url) as desk:
        mine, other = desk.wait(desk.start("rivals", {"note": "old", "route": "x"})).reviews
        app = App(mine).click("Edit state")
        desk.decide(other, Respond("theirs"))
    app.until(
        lambda app: app.at.session_state["own-ThreadCache"].kept[mine.thread_id].shown.decided
    )

    app.fill(route="y").click("Show changes").sees("Changes to the state route x y")

    assert "note" not in app.text


def test_the_state_s_fields_are_typed_by_its_schema_and_only_changes_are_checked(stock, their_desk):
    review = paused(stock, "stops", {"note": None})
    app = App(review).click("Edit state").fill(total=1.5).click("Show changes")
    app.sees("This must be a whole number")

    app.fill(total=2, route="10115").click("Show changes").click("Save and leave it waiting")

    # The note does not fit its type, and was not touched.
    state = {"note": None, "log": ["a"], "total": 2, "route": "10115"}
    assert their_desk.thread(review.thread_id).values == state


def test_an_optional_text_stays_text_and_a_literal_is_a_choice(stock):
    text, null = {"type": "string"}, {"type": "null"}
    optional = {
        "a": {"anyOf": [text, null]},
        "b": {"anyOf": [null, text]},
        "c": {"type": ["string", "null"]},
    }
    literals = {"one": {"const": "low", **text}, "two": {"enum": ["low", "high"], **text}}
    review = asking(stock, {"properties": optional | literals}, dict.fromkeys(optional))
    app = App(review).click("Edit").fill(**dict.fromkeys(optional, "10115"))

    assert [app.field(name).options for name in literals] == [["low"], ["low", "high"]]
    app.click("Show changes").click("Send edited version")
    assert sent_args(stock, review) == dict.fromkeys(optional, "10115")


def test_what_cannot_reach_a_hidden_subagent_is_disabled_and_says_why(stock):
    app = App(paused(stock, "boss", json.dumps([[["delegate", {"script": script(1)}]]])))

    assert [app.button(label).disabled for label in ("Approve", "Edit")] == [False, True]
    assert app.button("Edit").help in app.text
    assert "Rejecting this ends the run." in app.click("Reject").text
    assert "ends the run" not in App(paused(stock, "batched", script(1))).click("Reject").text


def test_a_review_s_warnings_stand_above_it(stock):
    app = App(paused(stock, "nasty", {"note": "nan"}), locale="zh-CN")

    assert ("因此只能拒绝。 状态" in app.text, app.buttons) == (True, ["确认拒绝"])


def test_a_rejection_can_stop_the_task(stock):
    review = paused(stock, "batched", script(1, None))

    App(review).click("Reject").click("Reject and stop the task")

    with BlockingDesk(stock.url) as desk:
        eventually(lambda: desk.thread(review.thread_id).status == "idle")
        eventually(lambda: desk.thread(review.thread_id).messages[-1].status == "rejected")
    assert stock.effects(review) == []


def test_a_card_shows_the_subagent_what_the_tool_says_and_a_diff(stock):
    preview = Preview("Lines added: 1, removed: 1", diff="--- a\n+++ a\n@@ -1 +1 @@\n-<b>old\n+new")
    action = Action(
        "edit", {"n": 1}, ("approve",), "", preview, None, "Edits.", {"destructiveHint": True}
    )
    asked = Review("", "", "", None, "actions", (action,), agent="coder", agent_task="Fix it")

    app = App(paused(stock, "question", {"ask": own.write(asked, "1")}))

    assert "Subagent coder Its task Fix it" in app.text
    assert "Edits. It says that it may delete or overwrite." in app.text
    assert "@@ -1 +1 @@ Removed: <b>old Added: new" in app.text
