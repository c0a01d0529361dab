"""Every shape of pause, wherever in a graph it is."""

import asyncio
import contextlib
import json

import pytest
from langgraph_sdk.errors import APIStatusError

from signoff import Approve, Edit, Invalid, Reject, Respond, Stale
from tests.support.foreign import script
from tests.support.talk import ask, run, waiting

OTHERS = {"count": 3, "tags": ["a"], "cc": None, "ratio": 1.0}
CAMEL = {
    "actionRequests": [{"name": "act", "args": {"n": 1, **OTHERS}}],
    "reviewConfigs": [{"actionName": "act", "allowedDecisions": ["approve", "edit"]}],
}
INBOX = {
    "action_request": {"action": "act", "args": {"n": 1, **OTHERS}},
    "config": {
        "allow_accept": True,
        "allow_edit": True,
        "allow_respond": True,
        "allow_ignore": True,
    },
}
START = {"note": "old"}


def exactly(value):
    """`1`, `1.0` and `True` differ. The order of keys, which a database may change, does not."""
    return json.dumps(value, sort_keys=True)


def test_the_graphs_know_nothing_of_signoff(server):
    assert "import signoff" not in (source := (server.folder / "theirs.py").read_text())
    assert "from signoff" not in source


@pytest.mark.parametrize("graph", ["batched", "per_call", "static", "nested_agent"])
async def test_an_agents_call_is_edited_once_and_keeps_its_context(desk, server, graph):
    review = await ask(desk, graph, script(1, 2), context={"tenant": "acme"})
    assert await waiting(desk) == [review]
    with pytest.raises(Invalid, match="not the tool"):
        await desk.decide(review, Edit.call("free", {}))

    outcome = await desk.decide(review, Edit(n=OTHERS))
    with pytest.raises(Stale, match="alice edited") as stale:
        await desk.decide(review, Approve())

    assert exactly(server.effects(review)) == exactly([("act", {"n": OTHERS, "tenant": "acme"})])
    assert stale.value.waiting == (outcome.waiting[0].id,)


async def test_a_subagent_that_the_server_cannot_see(desk, server):
    review = await ask(desk, "boss", json.dumps([[["delegate", {"script": script(7)}]]]))
    await desk.decide(review, Approve())
    assert server.effects(review) == [("act", {"n": 7})]


@pytest.mark.parametrize("graph", ["batched", "static"])
async def test_mixed_decisions_on_one_turn(desk, server, graph):
    review = await ask(desk, graph, script([1, 2, 3]))
    with pytest.raises(Invalid, match="needs 3 decisions .* got 2"):
        await desk.decide(review, Approve(), Approve())

    await desk.decide(review, Reject("no"), Edit(n=20), Respond("mine"))

    assert server.effects(review) == [("act", {"n": 20})]


async def test_camel_case(desk, server):
    review = await ask(desk, "question", {"ask": CAMEL})
    await desk.decide(review, Edit(n=2))

    edit = {"type": "edit", "editedAction": {"name": "act", "args": {"n": 2, **OTHERS}}}
    assert exactly(server.effects(review)[0][1]) == exactly({"decisions": [edit]})


@pytest.mark.parametrize(
    ("value", "decisions", "sent"),
    [
        (INBOX, [Approve()], [("accept", INBOX["action_request"])]),
        ([INBOX, INBOX], [Reject("why"), Respond("hi")], [("ignore", None), ("response", "hi")]),
        (
            json.dumps([INBOX]),
            [Edit(n=2)],
            [("edit", {"action": "act", "args": {"n": 2, **OTHERS}})],
        ),
    ],
)
@pytest.mark.long_on_aegra
async def test_agent_inbox_in_its_wrappings(desk, server, value, decisions, sent):
    review = await ask(desk, "question", {"ask": value})
    await desk.decide(review, *decisions)
    assert server.effects(review)[0][1] == [{"type": kind, "args": args} for kind, args in sent]


@pytest.mark.long_on_aegra
async def test_what_is_not_recognised_is_a_question_and_any_json_answers_it(desk, server):
    values = [
        "Which region?",
        None,
        [],
        {"action_requests": [1], "review_configs": []},
        INBOX | {"config": 1},
        {"type": "tool_approval", "name": "x", "args": {}},
    ]
    answers = ["eu", False, 0, None, "", {"a": [1.5]}]
    runs = [await desk.start("question", {"ask": value}) for value in values]
    reviews = [(await desk.wait(each)).reviews[0] for each in runs]
    assert [(review.kind, review.value) for review in reviews] == [("question", v) for v in values]
    assert len(await waiting(desk)) == len(values)

    outcomes = [
        await desk.decide(r, Respond(a), wait=False) for r, a in zip(reviews, answers, strict=True)
    ]

    for outcome, answer in zip(outcomes, answers, strict=True):
        await desk.wait(outcome.run)
        assert exactly(server.effects(outcome.review)[0]) == exactly(("ask", answer))


@pytest.mark.not_on_aegra("it drops a question's schema")
async def test_a_questions_schema_is_checked_and_followed(desk, server):
    review = await ask(desk, "order", START)
    with pytest.raises(Invalid, match="size: 'big' is not of type 'integer'"):
        await desk.decide(review, Respond({"size": "big"}))

    assert server.cli("respond", review.id, "-m", '{"size": 3}').returncode == 0

    assert server.effects(review) == [("typed", {"size": 3, "rush": False})]


@pytest.mark.parametrize("graph", ["question", "nested_question", "nested_stop", "parallel"])
@pytest.mark.long_on_aegra
async def test_a_rejection_ends_the_run(desk, server, graph):
    review = (await run(desk, graph, START)).reviews[0]
    before = server.steps(review)

    await desk.decide(review, Reject())

    assert (await desk.thread(review.thread_id)).status == "idle"
    assert (await waiting(desk), server.steps(review)) == ([], before)


async def test_questions_in_a_row_within_one_node(desk, server):
    first = await ask(desk, "in_a_row", START)
    (second,) = (await desk.decide(first, Respond(1))).waiting
    assert await waiting(desk) == [second]
    with pytest.raises(Stale):
        await desk.decide(first, Respond("again"))

    await desk.decide(second, Respond(2))

    assert server.effects(first) == [("twice", [1, 2])]


async def test_parallel_branches_are_answered_in_any_order(desk, server):
    left = list((await run(desk, "parallel", START)).reviews)
    for position in (1, 1, 0):
        review = left.pop(position)
        await desk.decide(review, Respond(review.value.upper()))
        assert [each.id for each in await waiting(desk)] == [each.id for each in left]

    assert server.effects(review) == [("b", "B"), ("c", "C"), ("a", "A"), ("join", "old")]


async def test_pauses_inside_subgraphs(desk, server):
    question, stop = (
        await ask(desk, "nested_question", START),
        await ask(desk, "nested_stop", START),
    )
    assert (question.value, stop.next, await waiting(desk)) == (
        "ask",
        ("sub/gated",),
        [question, stop],
    )

    await desk.decide(question, Respond("yes"))
    await desk.decide(stop, Approve())

    assert server.steps(question) == ["a", "early", "ask", "z"]
    assert server.steps(stop) == ["a", "early", "gated", "late", "z"]


async def test_an_answer_cannot_pass_a_breakpoint_in_another_branch(desk, server):
    stop, question = (await run(desk, "mixed", START)).reviews
    with pytest.raises(Invalid, match=f"Decide that first: signoff show {stop.id}"):
        await desk.decide(question, Respond("x"))
    assert server.steps(stop) == []

    await desk.decide(stop, Approve())
    await desk.decide(question, Respond("x"))

    assert server.steps(stop) == ["gated", "ask", "join"]


async def test_a_response_in_the_tools_place_stops_where_the_run_would_have(desk, server):
    review = await ask(desk, "static_twice", script(1, 2))
    (after_tools,) = (await desk.decide(review, Respond("mine"))).waiting

    assert (after_tools.next, after_tools.results[0].text) == (("model",), "mine")
    assert server.effects(review) == []


async def test_a_breakpoint_before_a_join_is_not_lost(desk, server):
    approved, rejected = await ask(desk, "joined", START), await ask(desk, "joined", START)
    assert await waiting(desk) == [approved, rejected]

    await desk.decide(approved, Approve())
    await desk.decide(rejected, Reject())

    assert ("join" in server.steps(approved), "join" in server.steps(rejected)) == (True, False)
    assert await waiting(desk) == []


@pytest.mark.not_on_aegra("it takes only an object as input")
async def test_a_state_that_is_a_list_is_shown_and_approved(desk, sdk, server):
    thread = (await sdk.threads.create())["thread_id"]
    await sdk.runs.create(thread, "just_a_list", input=["a"])
    async with asyncio.timeout(30):
        while not (reviews := await waiting(desk)):
            await asyncio.sleep(0.1)
    assert '["a", "p"]' in server.cli("show", reviews[0].id).stdout

    await desk.decide(reviews[0], Approve())

    assert server.effects(thread) == [("pay", ["a", "p"])]


async def test_a_thread_that_cannot_be_read_does_not_break_the_queue(desk, sdk):
    broken, whole = await ask(desk, "strict", {"amount": 1}), await ask(desk, "stops", START)
    with contextlib.suppress(APIStatusError):
        await sdk.threads.update_state(broken.thread_id, {"amount": "abc"}, as_node="__start__")

    first, second = await waiting(desk)

    assert ("cannot read this thread's state" in first.error, second) == (True, whole)


@pytest.mark.not_on_aegra("another client's edit does not show in its listing")
async def test_a_pause_that_the_listing_omits_is_found(desk, sdk, server):
    review = await ask(desk, "batched", script(1))
    await sdk.threads.update_state(review.thread_id, {"messages": []})
    assert not (await sdk.threads.get(review.thread_id)).get("interrupts")

    (found,) = await waiting(desk)
    (raised,) = (await desk.decide(found, Approve())).waiting

    assert (found.actions[0].args, raised.kind, server.effects(review)) == ({"n": 1}, "actions", [])


@pytest.mark.parametrize(
    ("given", "seen"),
    [
        ({"config": {"configurable": {"colour": "red"}, "recursion_limit": 33}}, ["red", 33]),
        (
            {"context": {"tenant": "acme", "colour": "blue"}, "config": {"recursion_limit": 44}},
            ["blue", 44, "acme"],
        ),
    ],
)
@pytest.mark.not_on_aegra("it does not tell what breakpoints another client's run set")
async def test_a_resume_continues_the_same_run(desk, sdk, server, given, seen):
    own = await sdk.assistants.create("configured", name="own", if_exists="do_nothing")
    thread = (await sdk.threads.create())["thread_id"]
    await sdk.runs.wait(
        thread, own["assistant_id"], input=START, interrupt_before=["b", "c"], **given
    )

    (question,) = (await desk.thread(thread)).reviews
    (saved,) = (await desk.save(question, {"note": "new"})).waiting
    (first,) = (await desk.decide(saved, Respond("go"))).waiting
    (second,) = (await desk.decide(first, Approve())).waiting

    assert (first.next, second.next) == (("b",), ("c",))
    assert server.effects(thread)[1][1][: len(seen)] == seen
    assert {row["assistant_id"] for row in await sdk.runs.list(thread)} == {own["assistant_id"]}


@pytest.mark.long_on_aegra
async def test_in_a_terminal_no_is_not_sent_as_a_text_unless_that_is_chosen(desk, server):
    review = await ask(desk, "question", START)
    for word in ("no", "False", "不。", "Nope, too much", "Rejected"):
        refused = server.cli("respond", review.id, "-m", word)
        assert (refused.returncode, "--value false" in refused.stderr) == (2, True)
    assert server.cli("respond", review.id, "--value", "false").returncode == 0
    assert server.effects(review)[0] == ("ask", False)
    for choice, value in (("1", False), ("2", "no")):
        chat = server.cli("chat", "question", "go", typed=f"no\nyes\n{choice}\n")
        assert chat.stdout.count("the value false") == 2
        assert [got for _, what, got in server.effects_of_all() if what == "ask"][-1] == value


async def test_a_subagents_call_that_is_rejected_ends_the_run_and_is_not_edited(desk, server):
    review = await ask(desk, "boss", json.dumps([[["delegate", {"script": script(7)}]]]))
    with pytest.raises(Invalid, match="as in a subagent"):
        await desk.decide(review, Edit(n=8))
    outcome = await desk.decide(review, Reject("too much"))
    assert (outcome.run, "too much" in outcome.messages[0].text) == (None, True)
    assert (server.effects(review), await waiting(desk)) == ([], [])
