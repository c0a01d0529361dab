"""Rules hold on the server, for the desk and for the raw SDK alike."""

import asyncio
import json

import pytest

from signoff import Approve, Edit, Invalid, Refused, Reject, Respond, Stale
from signoff.config import users
from tests.support.foreign import script
from tests.support.talk import ask, run, waiting
from tests.support.team import ROLES, TWO_DBAS, reply

YES = {"decisions": [{"type": "approve"}]}
BIG_NEEDS_DBAS = '[[rule]]\ntool = "act"\nwhen = "args.n > 100"\nroles = ["dba"]\napprovals = 2\n'


def edit(n):
    return {"decisions": [{"type": "edit", "edited_action": {"name": "act", "args": {"n": n}}}]}


async def raw(sdk, review, answer=None, **options):
    """The reply, once any run that it started has paused or ended."""
    command = {} if answer is None else {"command": {"resume": answer}}

    async def send():
        made = await sdk.runs.create(review.thread_id, review.graph, **command | options)
        if "run_id" in made:
            await sdk.runs.join(review.thread_id, made["run_id"])
        return made

    return await reply(send())


async def side_by_side(check, cases):
    """A run spends most of its time waiting for a worker."""
    await asyncio.gather(
        *(check(*case) if isinstance(case, tuple) else check(case) for case in cases)
    )


async def test_two_different_people_must_approve_in_every_shape(team, desks):
    team.configure(TWO_DBAS)

    async def check(graph):
        review = await ask(desks["asker"], graph, script(1))
        for name in ("asker", "reviewer", "service", "debugger"):
            with pytest.raises(Refused, match="needs 2 approvals from the role dba"):
                await desks[name].decide(review, Approve())
        for _ in range(2):
            first = await desks["dba"].decide(review, Approve())
        assert (first.status, first.run, team.effects(review)) == ("counted", None, [])
        assert "1 more approval" in first.needs
        assert "Approved by dba. Who can: dba2, dba3, admin." in first.needs
        assert [each.id for each in first.waiting] == [review.id]
        assert (await desks["admin"].decide(review, Approve())).status == "applied"
        assert team.effects(review) == [("act", {"n": 1})]

    await side_by_side(check, ("batched", "per_call", "static", "nested_agent"))


async def test_the_raw_sdk_meets_a_two_person_rule_on_a_static_breakpoint(team, desks, sdks):
    team.configure('[[rule]]\nnode = "b"\nroles = ["dba"]\napprovals = 2\n')
    review = await ask(desks["asker"], "stops", {"note": ""})

    assert (await raw(sdks["reviewer"], review)).startswith("403 reviewer has no role")
    said = await sdks["dba"].runs.wait(review.thread_id, "stops")
    assert said["detail"].startswith("Counted: b needs 1 more approval from the role dba (rule 1).")
    assert team.steps(review) == ["a"]
    assert await raw(sdks["dba2"], review) == "ok"
    assert team.steps(review) == ["a", "b"]
    assert (await raw(sdks["reviewer"], review)).startswith("409 This answer names no pause")
    await sdks["reviewer"].threads.get_state(review.thread_id)
    assert await raw(sdks["reviewer"], review) == "ok"  # no rule names c
    assert team.steps(review) == ["a", "b", "c"]


async def test_nobody_approves_their_own_request_unless_the_rule_says_so(team, desks):
    own = await ask(desks["admin"], "batched", script(1))
    for decision in (Approve(), Edit(n=2), Respond("done")):
        with pytest.raises(Refused, match="admin asked for this"):
            await desks["admin"].decide(own, decision)

    team.configure("[[rule]]\nself_approval = true\n")
    await desks["admin"].decide(own, Approve())

    assert team.effects(own) == [("act", {"n": 1})]


async def test_a_service_names_the_requester_who_may_withdraw_but_not_approve(team, desks):
    team.configure(roles=ROLES | {"service": ["service", "reviewer"]})
    with pytest.raises(Refused, match="needs the role service"):
        await desks["asker"].start("static", script(1), on_behalf_of="reviewer")
    theirs, askers = await asyncio.gather(
        *(
            ask(desks["service"], "static", script(1), on_behalf_of=who)
            for who in ("REVIEWER", "asker")
        )
    )

    for name in ("reviewer", "service"):
        with pytest.raises(Refused, match="asked for this"):
            await desks[name].decide(theirs, Approve())
    assert askers.id in [each.id for each in await waiting(desks["asker"])]
    assert await waiting(desks["stranger"]) == []
    with pytest.raises(Invalid, match="not found"):
        await desks["stranger"].decide(askers, Reject())
    withdrawn = await desks["asker"].decide(askers, Reject("never mind"))

    assert ([m.status for m in withdrawn.messages], withdrawn.waiting) == (["withdrawn"], ())
    assert (team.trail(askers)[-1].requester, team.trail(askers)[-1].via) == ("asker", ("service",))
    assert (theirs.requesters, team.effects(askers)) == (("reviewer", "service"), [])


async def test_the_requester_answers_ask_user_and_no_other_question(team, desks):
    team.configure(TWO_DBAS)
    request = {"name": "ask_user", "args": {"question": "Which?"}}
    config = {"action_name": "ask_user", "allowed_decisions": ["respond"]}
    asked, gate = await asyncio.gather(
        ask(
            desks["asker"],
            "question",
            {"ask": {"action_requests": [request], "review_configs": [config]}},
        ),
        ask(desks["asker"], "question", {"ask": "Pay?"}),
    )

    await desks["asker"].decide(asked, Respond("the red one"))
    with pytest.raises(Refused):
        await desks["asker"].decide(gate, Respond("yes"))
    (proposed,) = (await desks["dba"].decide(gate, Respond("yes"))).waiting
    assert team.effects(gate) == []
    await desks["dba2"].decide(proposed, Approve())

    assert team.effects(asked)[0][1] == {
        "decisions": [{"type": "respond", "message": "the red one"}]
    }
    assert team.effects(gate)[0] == ("ask", "yes")


async def test_the_requester_answers_again_after_an_edit_beside_the_question(team, desks):
    team.configure(TWO_DBAS)
    names, allowed = ("ask_user", "pay"), ["approve", "edit", "respond"]
    requests = [{"name": name, "args": {"n": 1}} for name in names]
    configs = [{"action_name": name, "allowed_decisions": allowed} for name in names]
    value = {"action_requests": requests, "review_configs": configs}
    review = await ask(desks["asker"], "question", {"ask": value})

    for name, decisions in (
        ("asker", [Respond("red"), Approve()]),
        ("dba", [Approve(), Edit(n=2)]),
        ("asker", [Respond("red"), Approve()]),
    ):
        (review,) = (await desks[name].decide(review, *decisions)).waiting
    await desks["dba2"].decide(review, Approve(), Approve())

    assert [d["type"] for d in team.effects(review)[0][1]["decisions"]] == ["respond", "edit"]


async def test_an_edit_gets_a_new_id_a_new_count_and_the_stricter_rule(team, desks):
    team.configure(BIG_NEEDS_DBAS)

    async def check(graph, proposed, editor, edited):
        review = await ask(desks["asker"], graph, script(proposed))
        if proposed > 100:
            await desks["dba3"].decide(review, Approve())
        (new,) = (await desks[editor].decide(review, Edit(n=edited))).waiting
        assert (new.id != review.id, new.actions[0].args) == (True, {"n": edited})
        assert new.id in [each.id for each in await waiting(desks["dba2"], graph=graph)]
        with pytest.raises(Stale, match=f"{editor} has proposed an edit"):
            await desks["dba2"].decide(review, Approve())
        with pytest.raises(Refused):
            await desks["reviewer"].decide(new, Approve())
        if editor == "reviewer":
            await desks["dba"].decide(new, Approve())
        assert team.effects(review) == []
        await desks["dba2"].decide(new, Approve())
        assert team.effects(review) == [("act", {"n": edited})]

    edits = [(1, "reviewer", 500), (500, "dba", 1)]
    await side_by_side(check, [(g, *e) for g in ("batched", "per_call", "static") for e in edits])


async def test_an_edit_does_not_reach_what_its_editor_may_not_approve(team, desks):
    team.configure('[[rule]]\nwhen = "args.n < 10"\nroles = ["dba"]\n')
    review = await ask(desks["asker"], "batched", script(1))

    outcome = await desks["dba"].decide(review, Edit(n=1_000_000))

    assert ("from the role reviewer" in outcome.needs, team.effects(review)) == (True, [])


async def test_a_resume_that_names_no_id_counts_only_for_the_original(team, desks, sdks):
    team.configure(TWO_DBAS)

    async def check(last, answer, ran):
        review = await ask(desks["asker"], "batched", script(1))
        await raw(sdks["dba3"], review, YES)
        await raw(sdks["dba"], review, edit(2))
        said = await raw(sdks["dba2"], review, {review.interrupt_id: YES})
        assert "dba has proposed an edit. This counted for the original." in said
        assert team.effects(review) == []
        assert await raw(sdks[last], review, answer) == "ok"
        assert team.effects(review) == [("act", {"n": ran})]

    await side_by_side(check, [("dba3", YES, 1), ("dba3", edit(2), 2)])


async def test_one_rejection_ends_it(team, desks, sdks):
    team.configure(TWO_DBAS)
    batched, static = await asyncio.gather(
        *(ask(desks["asker"], g, script(1)) for g in ("batched", "static"))
    )
    for review in (batched, static):
        await desks["dba"].decide(review, Approve())
        with pytest.raises(Refused):
            await desks["reviewer"].decide(review, Reject())

    await raw(sdks["dba2"], batched, {"decisions": [{"type": "reject", "message": "no"}]})
    await desks["dba2"].decide(static, Reject("no"))

    for review in (batched, static):
        thread = await desks["dba"].thread(review.thread_id)
        assert (thread.status, team.effects(review)) == ("idle", [])
        assert [m.text for m in thread.messages if m.status == "rejected"] == ["no"]


async def test_each_of_several_actions_meets_its_own_rule(team, desks):
    team.configure(BIG_NEEDS_DBAS)

    async def check(graph):
        review = await ask(desks["asker"], graph, script([1, 500, 600]))
        all_three = [Approve()] * 3
        with pytest.raises(Refused):
            await desks["reviewer"].decide(review, Approve(), Edit(n=5), Approve())
        await desks["dba"].decide(review, Approve(), Approve(), Reject("too many"))
        outcome = await desks["dba2"].decide(review, *all_three)
        assert ("from the role reviewer" in outcome.needs, team.effects(review)) == (True, [])
        await desks["reviewer"].decide(review, *all_three)
        assert sorted(value["n"] for _, value in team.effects(review)) == [1, 500]
        assert [action.by for action in team.trail(review)[-1].actions] == [
            ("reviewer",),
            ("dba", "dba2"),
            ("dba",),
        ]

    await side_by_side(check, ("batched", "static"))


async def test_last_approvals_at_the_same_instant_run_the_action_once(team, desks, sdks):
    team.configure(TWO_DBAS)

    async def check(graph, by_desk):
        review = await ask(desks["asker"], graph, script(1, 2))
        await desks["dba"].decide(review, Approve())

        def vote(name):
            if by_desk:
                return desks[name].decide(review, Approve())
            return raw(sdks[name], review, None if graph == "static" else YES)

        await asyncio.gather(*map(vote, ("dba2", "dba3", "admin")), return_exceptions=True)
        assert team.effects(review) == [("act", {"n": 1})]
        story = await asyncio.to_thread(team.story, review)
        assert sorted(outcome for *_, outcome in story) == ["applied", "counted", "lost", "lost"]

    await side_by_side(check, [(g, by_desk) for g in ("batched", "static") for by_desk in (0, 1)])


async def test_a_vote_that_races_an_edit_counts_only_for_what_its_voter_saw(team, desks, sdks):
    team.configure(TWO_DBAS)

    async def check(turn):
        review = await ask(desks["asker"], "batched", script(1))

        async def vote():
            await asyncio.sleep(turn % 4 * 0.02)
            await (
                raw(sdks["dba2"], review, YES)
                if turn < 4
                else desks["dba2"].decide(review, Approve())
            )

        await asyncio.gather(vote(), desks["dba"].decide(review, Edit(n=2)), return_exceptions=True)
        (edited,) = (await desks["dba"].thread(review.thread_id)).reviews
        (need,) = (await desks["dba"].standing(edited)).needs
        assert (edited.actions[0].args, need.approved, team.effects(review)) == (
            {"n": 2},
            ("dba",),
            [],
        )

    await side_by_side(check, range(8))


async def test_a_state_edit_travels_with_the_decision_and_is_counted_too(team, desks, sdks):
    team.configure(TWO_DBAS)

    async def by_desk():
        review = await ask(desks["asker"], "stops", {"note": "old"})
        with pytest.raises(Refused, match="saving without continuing"):
            await desks["dba"].save(review, {"note": "new"})
        (proposed,) = (await desks["dba"].decide(review, Edit.state({"note": "new"}))).waiting
        assert (await desks["dba"].thread(review.thread_id)).values["note"] == "old"
        await desks["dba2"].decide(proposed, Approve())
        assert team.effects(review) == [("a", "old"), ("b", "new")]

    async def by_sdk():
        review = await ask(desks["asker"], "stops", {"note": "old"})
        for name, status in (("dba", "202"), ("dba2", "ok")):
            said = await raw(sdks[name], review, command={"update": {"note": "new", "log": ["x"]}})
            assert said.startswith(status)
        assert (await desks["dba"].thread(review.thread_id)).values["log"] == ["a", "x", "b"]
        (next_stop,) = (await desks["dba"].thread(review.thread_id)).reviews
        (saved,) = (await desks["debugger"].save(next_stop, {"note": "newer"})).waiting
        assert (saved.next, team.effects(review)) == (("c",), [("a", "old"), ("b", "new")])

    async def at_an_interrupt():
        review = await ask(desks["asker"], "question", {"note": "old"})
        with pytest.raises(Refused, match="saving without continuing"):
            await desks["dba"].decide(review, Reject(), state={"note": "new"})
        with pytest.raises(Invalid, match="has no key 'nope'"):
            await desks["dba"].decide(review, Respond("yes"), state={"nope": 1})
        first = await desks["dba"].decide(review, Respond("yes"), state={"note": "new"})
        await desks["dba2"].decide(first.waiting[0], Approve())
        assert team.effects(review) == [("ask", "yes"), ("after", "new")]

    await asyncio.gather(by_desk(), by_sdk(), at_an_interrupt())


async def test_a_state_edit_that_changes_the_call_meets_the_rule_for_that_call(team, desks):
    team.configure(BIG_NEEDS_DBAS)
    thread = await run(desks["asker"], "static", script(1))
    last = thread.values["messages"][-1]
    swapped = {"id": last["id"], "tool_calls": [last["tool_calls"][0] | {"args": {"n": 500}}]}

    outcome = await desks["reviewer"].decide(thread.reviews[0], Edit.state({"messages": [swapped]}))

    assert (outcome.status, outcome.waiting[0].actions[0].args) == ("counted", {"n": 500})
    await desks["reviewer"].decide(outcome.waiting[0], Reject())  # its proposer can still end it
    assert team.effects(thread.id) == []


async def test_a_failed_step_is_retried_only_under_the_rule_for_its_call(team, desks):
    team.configure('[[rule]]\ntool = "act"\nroles = ["dba"]\n')
    review = await ask(desks["asker"], "batched", script("flaky"), context={"tenant": "acme"})
    with pytest.raises(Exception, match="then the run failed"):
        await desks["dba"].decide(review, Approve())
    (retry,) = (await desks["reviewer"].repair(review.thread_id)).reviews

    with pytest.raises(Refused):
        await desks["reviewer"].decide(retry, Approve())
    await desks["dba"].decide(retry, Approve())

    assert team.effects(review) == [("act", {"n": "flaky", "tenant": "acme"})]
    assert team.trail(review)[0].result.startswith("error: ")


async def test_parallel_interrupts_each_have_their_node_s_rule(team, desks, sdks):
    team.configure('[[rule]]\nnode = "a"\nroles = ["dba"]\n')
    thread = await run(desks["asker"], "parallel", {"note": ""})
    ids = {review.node: review.interrupt_id for review in thread.reviews}
    first = thread.reviews[0]

    assert (await raw(sdks["reviewer"], first, dict.fromkeys(ids.values(), 1))).startswith("403")
    assert await raw(sdks["reviewer"], first, {ids["b"]: 1, ids["c"]: 1}) == "ok"
    (left,) = (await desks["dba"].thread(thread.id)).reviews
    assert (left.since, sorted(team.steps(first))) == (first.since, ["b", "c"])
    await desks["dba"].decide(left, Respond(1))

    assert team.steps(first)[2:] == ["a", "join"]


async def test_a_rule_that_raises_allows_only_rejection(team, desks):
    team.configure(BIG_NEEDS_DBAS)
    texts, number = await asyncio.gather(
        *(ask(desks["asker"], "batched", script(n)) for n in ("900", 1))
    )

    for review, decision in ((texts, Approve()), (texts, Edit(n=1)), (number, Edit(n="900"))):
        with pytest.raises(Refused, match="until rule 1 is corrected"):
            await desks["admin"].decide(review, decision)
    await desks["dba"].decide(texts, Reject())

    assert team.effects(texts) == team.effects(number) == []


async def test_a_removed_user_s_vote_no_longer_counts(team, desks):
    team.configure(TWO_DBAS)
    review = await ask(desks["asker"], "batched", script(1))
    await desks["dba"].decide(review, Approve())

    users.remove(team.folder / "signoff.toml", "dba")
    users.add(team.folder / "signoff.toml", "dba", ["dba"])  # as after a token was stolen

    assert (await desks["dba2"].decide(review, Approve())).status == "counted"


async def test_the_commands_count_refuse_and_explain(team, desks):
    team.configure(TWO_DBAS)
    review = await ask(desks["asker"], "batched", script(1))

    refused = team.cli_as("reviewer", "approve", review.id)
    counted = json.loads(team.cli_as("dba", "edit", review.id, "--set", "n=2", "--json").stdout)
    shown = team.cli_as("dba2", "show", counted["waiting"][0]["id"]).stdout
    late = team.cli_as("dba3", "approve", review.id)

    assert (refused.returncode, counted["status"], late.returncode) == (4, "counted", 3)
    assert 'n: 2\ndba proposes 1. act as above. The agent gave: {"n": 1}\nact needs 1 more' in shown
    assert team.story(review) == [
        ("reviewer", "attempt", "refused"),
        ("dba", "vote", "counted"),
        ("dba3", "decision", "lost"),
    ]
