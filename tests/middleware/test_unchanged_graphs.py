"""What the rules do for a graph without `Signoff()`: deny, stop, and compare what ran."""

import asyncio
import json

import pytest

from signoff import Approve, Edit, Invalid, Refused, Reject
from tests.middleware.test_in_a_server import YES, acts, until
from tests.support.foreign import script
from tests.support.receiver import receiver
from tests.support.talk import ask, run, user
from tests.support.team import ROLES, reply

DENY = '[[rule]]\nwhen = "args.n == 666"\ndeny = "Never that."\n'


async def troubles(desk):
    return {each.thread_id: each.error async for each in desk.attention()}


@pytest.mark.parametrize("graph", ["batched", "static"])
async def test_a_denied_call_is_rejected_at_once_and_its_sibling_still_waits(team, desks, graph):
    team.configure(DENY)
    alone = await desks["asker"].start(graph, script(666))
    beside = await desks["asker"].start(graph, script([666, 1]))
    await until(lambda: all(team.trail(each, kind="denial") for each in (alone, beside)))

    (review,) = (await desks["reviewer"].thread(beside.thread_id)).reviews
    with pytest.raises(Refused, match="denied by rule 1: Never that."):
        await desks["reviewer"].decide(review, Approve(), Edit(n=666))
    outcome = await desks["reviewer"].decide(review, Approve(), Approve())

    assert (acts(team, alone), acts(team, beside)) == ([], [1])
    assert (outcome.messages[0].status, outcome.messages[0].text) == ("rejected", "Never that.")
    assert await asyncio.to_thread(team.story, alone) == [("rule 1", "denial", "applied")]


@pytest.mark.parametrize("graph", ["batched", "gated"])
async def test_a_condition_reads_the_context_the_metadata_and_the_attributes(
    team, desks, sdks, graph
):
    when = "context.env == 'test' && metadata.shop == 'north' && attributes.grade == '7'"
    team.configure(
        f'[users.senior]\nattributes = {{ grade = 7 }}\n[[rule]]\nwhen = "{when}"\napprovals = 0\n',
        roles={name: ROLES[name] for name in ("service", "reviewer", "debugger", "admin")},
    )

    async def start(env, shop="north"):
        thread = (await sdks["service"].threads.create())["thread_id"]
        request = {"context": {"env": env}, "metadata": {"shop": shop, "signoff_for": "senior"}}
        await sdks["service"].runs.wait(thread, graph, input=user(script(1)), **request)
        return thread

    others = [await start("live"), await start("test", "south")]
    allowed = await start("test")

    await until(lambda: acts(team, allowed))
    for thread in others:
        (review,) = (await desks["reviewer"].thread(thread)).reviews
        standing = (await desks["reviewer"].policy(max_age=0)).standing(review)
        assert standing.words.startswith("act needs 1 approval")


@pytest.mark.parametrize("graph", ["batched", "gated"])
async def test_a_stop_ends_the_task_by_every_door(team, desks, sdks, graph):
    reviews = await asyncio.gather(*(ask(desks["asker"], graph, script(1, None)) for _ in range(3)))
    path = f"/signoff/v1/reviews/{reviews[1].id}/decisions"

    with pytest.raises(Invalid, match="reject each"):
        await desks["reviewer"].decide(reviews[0], Reject(stop=True), Approve())
    assert (await reply(sdks["reviewer"].http.post(path, json=YES | {"stop": True})))[:3] == "422"
    await desks["reviewer"].decide(reviews[0], Reject("enough", stop=True))
    rejection = {"decisions": [{"type": "reject", "message": "enough"}], "stop": True}
    await sdks["reviewer"].http.post(path, json=rejection)
    done = team.cli_as("reviewer", "reject", reviews[2].id, "--stop", "-m", "enough")

    assert "The run has ended." in done.stdout
    for review in reviews:
        thread = await desks["asker"].thread(review.thread_id)
        assert (thread.status, thread.messages[-1].text, team.effects(review)) == (
            "idle",
            "enough",
            [],
        )
        assert [(e.kind, e.stopped) for e in team.trail(review)] == [("decision", True)]


async def test_a_call_that_ran_past_its_rule_is_an_event_needs_attention_and_is_told(team, desks):
    with receiver() as hook:
        team.configure(f'[[rule]]\ntool = "*"\nnotify = "{hook.address}"\n').trail()
        review = await ask(desks["asker"], "batched", script(None, 1))
        await desks["reviewer"].decide(review, Edit(n=2))
        told = await until(lambda: [each for each in hook.messages if "needs attention" in each])
    await asyncio.to_thread(team.story, review)

    (entry,) = team.trail(review, kind="unapproved")
    assert (entry.actions[0].name, entry.requester) == ("free", "asker")
    assert ("free ran with no review" in told[0], review.thread_id in told[0]) == (True, True)
    assert await troubles(desks["reviewer"]) == {review.thread_id: entry.detail}
    with pytest.raises(Refused, match="Someone with a role"):
        await desks["asker"].repair(review.thread_id)
    await desks["reviewer"].repair(review.thread_id)
    assert await troubles(desks["reviewer"]) == {}
    assert [e.kind for e in team.trail(review)][-1] == "repair"


async def test_a_call_that_ran_with_other_arguments_than_were_approved_is_noticed(
    team, desks, sdks
):
    review = await ask(desks["asker"], "batched", script(1))
    turn = (await sdks["asker"].threads.get_state(review.thread_id))["values"]["messages"][-1]
    turn["tool_calls"][0]["args"] = {"n": 9}
    swap = {"resume": {review.interrupt_id: YES}, "update": {"messages": [turn]}}

    await sdks["debugger"].runs.wait(review.thread_id, "batched", command=swap)

    (entry,) = await until(lambda: team.trail(review, kind="unapproved"))
    assert (entry.actions[0].proposed, acts(team, review)) == ({"n": 9}, [9])
    assert "other arguments were approved" in team.trail(review)[0].result


async def test_what_cannot_be_seen_is_not_recorded_as_a_success(team, desks):
    hidden = json.dumps([[["delegate", {"script": script(1)}]]])
    in_subagent = await ask(desks["asker"], "boss", hidden)
    ignored, accepted = [await ask(desks["asker"], "inbox_agent", script(1)) for _ in range(2)]

    for review, decision in ((in_subagent, Approve()), (ignored, Reject()), (accepted, Approve())):
        await desks["reviewer"].decide(review, decision)
        await asyncio.to_thread(team.story, review)

    unseen = ("unknown: what came of act cannot be seen", True)
    results = [team.trail(each)[0] for each in (in_subagent, ignored, accepted)]
    assert [(e.result, e.unknown) for e in results] == [unseen, unseen, ("success", False)]
    assert await troubles(desks["reviewer"]) == {}


async def test_a_call_that_was_approved_before_says_so(team, desks):
    first = (await run(desks["asker"], "batched", script(1, 1))).reviews[0]

    (second,) = (await desks["reviewer"].decide(first, Approve())).waiting

    assert (first.warnings, "approved earlier" in second.warnings[0]) == ((), True)
