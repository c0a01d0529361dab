"""An edit changes what was edited, and not where the run goes."""

import asyncio
import json

import pytest

from signoff import Approve, Edit, Invalid, Respond, Stale
from signoff.runtime import state_writes
from tests.support.foreign import script
from tests.support.talk import ask, run, waiting

pytestmark = pytest.mark.long_on_aegra

START = {"note": "old", "route": "left", "total": 5}
INSIDE = pytest.mark.not_on_aegra("an edit in a subgraph is rehearsed on a true copy")
JUMPS = pytest.mark.not_on_aegra("only a superstep can restore a `goto`")


async def state(desk, review):
    return (await desk.thread(review.thread_id)).state_at(review)


async def test_only_the_edited_key_changes_and_the_next_breakpoint_holds(desk, server):
    review = await ask(desk, "stops", START)
    whole = await state(desk, review)

    (following,) = (await desk.decide(review, Edit.state(whole | {"note": "new"}))).waiting

    assert await state(desk, following) == whole | {"note": "new", "log": ["a", "b"]}
    assert (following.next, server.effects(review)) == (("c",), [("a", "old"), ("b", "new")])


@pytest.mark.parametrize("graph", ["stops", "question", pytest.param("nested_stop", marks=INSIDE)])
async def test_keys_with_reducers_come_out_as_they_were_given(desk, graph):
    review = await ask(desk, graph, START)
    for given in ({"log": ["a", "mine"], "total": 2}, {"log": [], "note": "new"}):
        (review,) = (await desk.save(review, given)).waiting
        assert (await state(desk, review)).items() >= given.items()


@pytest.mark.parametrize(
    ("graph", "stops_at", "then"),
    [
        ("stops_first", ("a",), ["a", "b"]),
        pytest.param("jump", ("b",), ["b"], marks=JUMPS),
        pytest.param("branch", ("left",), ["left"], marks=JUMPS),
        pytest.param("nested_stop", ("sub/gated",), ["gated", "late", "z"], marks=INSIDE),
    ],
)
async def test_saving_leaves_it_waiting_where_it_was(desk, server, graph, stops_at, then):
    review = await ask(desk, graph, START)
    before = server.effects(review)

    (saved,) = (await desk.save(review, {"note": "new", "route": "right"})).waiting
    assert (saved.next, await waiting(desk), server.effects(review)) == (stops_at, [saved], before)
    assert [each.thread_id for each in (await desk.threads("new")).threads] == [review.thread_id]
    await desk.decide(saved, Approve())

    assert server.effects(review) == before + [(node, "new") for node in then]


@pytest.mark.parametrize(
    ("graph", "steps"),
    [
        ("question", ["ask", "after"]),
        pytest.param("jump_to_question", ["b", "c"], marks=JUMPS),
        pytest.param("nested_question", ["a", "early", "ask", "z"], marks=INSIDE),
    ],
)
async def test_an_edit_and_an_answer_together(desk, server, graph, steps):
    review = await ask(desk, graph, START)
    await desk.decide(review, Respond("yes"), state={"note": "new"})

    assert (server.steps(review), server.effects(review)[-1][1]) == (steps, "new")


async def test_an_answer_is_not_sent_to_a_question_that_the_edit_changed(desk, server):
    review = await ask(desk, "question", START)
    with pytest.raises(Stale, match="changed what is asked"):
        await desk.decide(review, Respond("yes"), state={"ask": "Delete everything?"})

    assert ([each.value for each in await waiting(desk)], server.steps(review)) == (
        ["Delete everything?"],
        [],
    )


@pytest.mark.parametrize("graph", ["batched", "per_call", "static"])
async def test_messages_are_changed_added_and_removed(desk, server, graph):
    done = await run(desk, graph, script())
    review = await ask(desk, graph, script(1), thread_id=done.id)
    _, _, asked, turn = (await state(desk, review))["messages"]
    turn["tool_calls"][0]["args"] = {"n": 2}

    (saved,) = (
        await desk.save(
            review, {"messages": [{"type": "system", "content": "Be brief."}, asked, turn]}
        )
    ).waiting

    thread = await desk.thread(done.id)
    assert [message.role for message in thread.messages] == ["system", "user", "agent"]
    assert (saved.kind, saved.actions[0].args, server.effects(review)) == (
        review.kind,
        {"n": 2},
        [],
    )
    await desk.decide(saved, Approve())
    assert server.effects(review) == [("act", {"n": 2})]


@pytest.mark.parametrize("graph", ["stops", "question"])
async def test_of_two_edits_at_once_one_is_told(desk, graph):
    review = await ask(desk, graph, START)
    edits = [desk.save(review, {"note": name}) for name in ("mine", "yours")]

    results = await asyncio.gather(*edits, return_exceptions=True)

    (lost,) = [result for result in results if isinstance(result, Stale)]
    assert "alice edited" in str(lost)
    assert (await desk.thread(review.thread_id)).values["note"] == (
        "yours" if results[0] is lost else "mine"
    )


async def test_an_edit_that_cannot_be_saved_loses_nothing(desk):
    review = await ask(desk, "stops", START)
    with pytest.raises(Invalid, match="no key 'nope'"):
        await desk.save(review, {"nope": 1})
    assert await waiting(desk) == [review]

    agent = await ask(desk, "static", script(1))
    asked, turn = (await state(desk, agent))["messages"]
    with pytest.raises(Invalid, match="would change where the run goes"):
        await desk.save(agent, {"messages": [asked, turn | {"tool_calls": []}]})
    assert await waiting(desk) == [review, agent]


@pytest.mark.parametrize(
    ("graph", "effects"),
    [
        ("parallel", [("a", 1), ("b", 2), ("c", 2), ("join", "new")]),
        ("in_a_row", [("twice", [1, 2])]),
    ],
)
async def test_an_edit_in_mid_step_repeats_nothing_and_loses_no_answer(
    desk, server, graph, effects
):
    first = (await run(desk, graph, START)).reviews[0]
    second = (await desk.decide(first, Respond(1))).waiting[0]

    saved = (await desk.save(second, {"note": "new", "total": 2})).waiting[0]

    assert saved.asks == second.asks
    with pytest.raises(Stale, match="alice edited"):
        await desk.save(second, {"route": "right"})
    if graph == "parallel":
        with pytest.raises(Invalid, match="log cannot be edited in the middle"):
            await desk.save(saved, {"log": []})
    for review in (await desk.save(saved, {"route": "right"})).waiting:
        await desk.decide(review, Respond(2))
    thread = await desk.thread(first.thread_id)
    assert thread.values.items() >= {"note": "new", "total": 2, "route": "right"}.items()
    assert server.effects(first) == effects


async def test_an_earlier_message_is_reworded_beside_a_call_that_has_run(desk, server):
    review = await ask(desk, "per_call", script([None, 1]))
    asked, turn, _ = (await state(desk, review))["messages"]
    with pytest.raises(Invalid, match="only messages before the last turn"):
        await desk.save(review, {"messages": [turn | {"content": "other"}]})

    await desk.decide(
        review, Approve(), state={"messages": [asked | {"content": script([None, 1], 2)}]}
    )

    assert server.steps(review) == ["free", "act"]
    assert (await waiting(desk))[0].actions[0].args == {"n": 2}


@pytest.mark.parametrize(
    ("graph", "given"),
    [("strict", {"amount": "abc"}), ("strict", {"tags": ["b"]}), ("fan_out", {"items": [1, 2, 3]})],
)
async def test_an_edit_that_would_break_or_reroute_the_graph_never_reaches_the_thread(
    desk, sdk, server, graph, given
):
    review = await ask(desk, graph, {"amount": 5, "items": [1, 2]})
    with pytest.raises(Invalid, match="Nothing was saved"):
        await desk.save(review, given)

    assert (await waiting(desk), len(await sdk.threads.search())) == ([review], 1)
    await desk.decide(review, Approve())
    assert sorted(value for _, value in server.effects(review)) == (
        [5] if graph == "strict" else [1, 2]
    )


async def test_an_edit_keeps_a_value_that_lasts_one_step(desk, server):
    review = await ask(desk, "fleeting", {"amount": 5})
    await desk.decide(review, Edit.state({"amount": 7}))
    assert server.effects(review) == [("pay", {"amount": 7, "dry": True})]


async def test_from_the_command_line(server):
    started = json.loads(
        server.cli("start", "stops", "--input", json.dumps(START), "--json").stdout
    )
    edit = ["--state", '{"note": "new"}', "--stay", "--json"]
    saved = json.loads(server.cli("edit", started["reviews"][0]["id"], *edit).stdout)
    assert server.steps(started["id"]) == ["a"]

    assert server.cli("edit", saved["waiting"][0]["id"], "--state", '{"total": 1}').returncode == 0

    assert server.effects(started["id"]) == [("a", "old"), ("b", "new")]


@JUMPS
async def test_a_superstep_that_fails_is_not_taken_for_a_write(desk, sdk):
    (frame,), graphless = (await run(desk, "stops", START)).frames, await sdk.threads.create()
    with pytest.raises(Invalid, match="problems updating the state"):
        await state_writes.make(
            sdk, graphless["thread_id"], frame, state_writes.Write("a", {}, ["b"])
        )
