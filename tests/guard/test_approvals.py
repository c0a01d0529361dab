"""Stages, grants and comments on a team server, with graphs that know nothing of them."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from signoff import Approve, Edit, Invalid, Refused, Reject
from tests.support import stack
from tests.support.foreign import script
from tests.support.receiver import receiver
from tests.support.talk import ask, user
from tests.support.team import ROLES, reply

STAGES = """
[users.asker.attributes]
manager = "Stranger"
[[rule]]
tool = "act"
grant = "1h"
[[rule.stage]]
people = "[attributes.manager]"
[[rule.stage]]
when = "args.n > 100"
roles = ["dba"]
"""
GRANTS = '[[rule]]\nwhen = "args.n > 100"\nroles = ["dba"]\n[[rule]]\ngrant = "1h"\n'
YES = {"decisions": [{"type": "approve"}]}


async def until(check):
    return await asyncio.to_thread(stack.eventually, check)


async def for_me(desk):
    return [review.id async for review in desk.waiting(for_me=True)]


@pytest.mark.parametrize("graph", ["batched", "static", "nested_agent"])
async def test_a_manager_with_no_role_sees_and_decides_only_what_names_her(team, desks, graph):
    team.configure(STAGES)
    other = await ask(desks["service"], "batched", script(1))
    review = await ask(desks["asker"], graph, script(500))
    manager, dba = desks["stranger"], desks["dba"]

    assert (await for_me(manager), await for_me(dba)) == ([review.id], [])
    with pytest.raises(Invalid, match="not found"):
        await manager.thread(other.thread_id)
    with pytest.raises(Refused, match="not yet the turn of dba"):
        await dba.decide(review, Approve())
    assert "stage 2 of 2" in (await manager.decide(review, Approve())).needs
    assert (await for_me(manager), await for_me(dba), team.effects(review)) == (
        [],
        [review.id],
        [],
    )
    with pytest.raises(Refused, match="whoever asked"):
        await manager.start(graph, script(2), thread_id=review.thread_id)
    await dba.decide(review, Approve())

    assert team.effects(review) == [("act", {"n": 500})]
    assert [(e.by, e.stages) for e in team.trail(review) if e.stages] == [
        ("stranger", (1,)),
        ("dba", (2,)),
    ]
    assert (await manager.record(review)).outcome == "approved"
    assert ((await for_me(desks["admin"]))[-1:], (await dba.standing(other)).needs[0].stuck) == (
        [other.id],
        True,
    )


async def test_a_name_in_a_rule_opens_nothing_of_another_tenant(team, desks):
    attributes = '[users.asker.attributes]\norg = "a"\n[users.stranger.attributes]\norg = "b"\n'
    team.configure(attributes + '[[rule]]\npeople = ["stranger"]\n')
    file = team.folder / "signoff.toml"
    file.write_text('tenant = "org"\n' + file.read_text())
    review = await ask(desks["asker"], "batched", script(1))

    assert (await desks["asker"].standing(review)).needs[0].stuck
    assert [each async for each in desks["stranger"].waiting()] == []
    for call in (desks["stranger"].decide(review, Approve()), desks["stranger"].record(review)):
        with pytest.raises(Invalid, match="not found"):
            await call


async def test_an_escalation_tells_those_whom_it_adds_and_runs_nothing(team, desks):
    with receiver() as chat:
        later = f'{{ after = "2s", people = ["stranger"], notify = "{chat.address}" }}'
        team.configure(f'[[rule]]\nroles = ["dba"]\nescalate = {later}\n')
        review = await ask(desks["asker"], "batched", script(1))
        (message,) = await until(lambda: chat.about(review))

    assert ("Escalated: act waits" in message, "with stranger, dba" in message) == (True, True)
    assert (team.effects(review), await for_me(desks["stranger"])) == ([], [review.id])
    await desks["stranger"].decide(review, Approve())
    assert [(e.by, e.kind) for e in team.trail(review)] == [
        ("rule 1", "escalation"),
        ("stranger", "decision"),
    ]


async def test_the_requester_s_own_resume_confirms_and_nobody_else_s(team, desks, sdks):
    team.configure('[[rule]]\npeople = "[requester]"\non_message = "refuse"\n')
    review = await ask(desks["asker"], "batched", script(1))

    def run(name, **request):
        return reply(sdks[name].runs.create(review.thread_id, "batched", **request))

    assert (await run("admin", command={"resume": YES})).startswith("403")
    assert "takes no new message" in await run("asker", input=user(script(2)))
    assert await for_me(desks["asker"]) == [review.id]
    assert await run("asker", command={"resume": YES}) == "ok"
    assert await until(lambda: team.effects(review)) == [("act", {"n": 1})]
    assert team.story(review)[-1] == ("asker", "decision", "applied")
    assert await run("asker", input=user(script(2))) == "ok"


async def test_a_grant_runs_later_calls_until_a_stricter_one_and_can_be_revoked(team, desks):
    team.configure(GRANTS)
    elsewhere = await ask(desks["asker"], "batched", script(9))
    review = await ask(desks["asker"], "batched", script(1, 2, 500, 3))

    assert team.cli_as("reviewer", "approve", review.id, "--grant", "2h").returncode == 2
    assert "approves act" in team.cli_as("reviewer", "approve", review.id, "--grant", "1h").stdout
    (large,) = await until(
        lambda: json.loads(team.cli_as("dba", "list", "--for-me", "--json").stdout)
    )
    (grant,) = await desks["asker"].grants()
    assert await desks["stranger"].grants() == []
    assert team.cli_as("dba", "grants", "--revoke", grant.id).returncode == 4
    assert team.cli_as("reviewer", "grants", "--revoke", grant.id.upper()).returncode == 0
    (last,) = (await desks["dba"].decide(large["id"], Approve())).waiting

    with pytest.raises(Refused, match="No rule decides"):
        await desks["reviewer"].enforce(last)
    assert ([value["n"] for _, value in team.effects(review)], team.effects(elsewhere)) == (
        [1, 2, 500],
        [],
    )
    assert [(e.by, e.kind, e.grants) for e in team.trail(review) if e.grants] == [
        ("reviewer", kind, (grant.id,)) for kind in ("grant", "standing approval", "revocation")
    ]


async def test_a_grant_does_not_outlive_its_thread(team, desks, sdks):
    team.configure(GRANTS)
    review = await ask(desks["asker"], "batched", script(1, 500))
    await desks["reviewer"].decide(review, Approve(), grant="1h")

    await sdks["asker"].threads.delete(review.thread_id)
    await sdks["asker"].threads.create(thread_id=review.thread_id)
    again = await ask(desks["asker"], "batched", script(2), thread_id=review.thread_id)

    assert (await desks["admin"].grants(), again.grants) == ([], ())


async def test_a_named_person_can_decide_the_moment_that_it_has_paused(team, desks):
    team.configure(STAGES)
    for _ in range(4):
        review = await ask(desks["asker"], "batched", script(1))

        assert (await desks["stranger"].decide(review, Approve())).status == "applied"


async def test_a_grant_ends_with_its_time_or_its_giver_s_role_and_stays_so(team, desks):
    team.configure('[[rule]]\nroles = ["dba"]\napprovals = 3\ngrant = "1h"\n')
    review = await ask(desks["asker"], "batched", script(1))
    await desks["dba"].decide(review, Approve(), grant="1h")
    await desks["dba2"].decide(review, Approve(), grant=timedelta(seconds=1))
    rules = (team.folder / "signoff.toml").read_text().partition("[[rule]]")

    team.configure("".join(rules[1:]), ROLES | {"dba": []})
    await until(lambda: len(team.trail(review, kind="revocation")) == 2)
    team.configure("".join(rules[1:]))

    assert await desks["admin"].grants() == []
    assert {e.detail for e in team.trail(review, kind="revocation")} == {
        "Its giver no longer has the role.",
        "Its time is over.",
    }


async def test_comments_decide_nothing_and_never_reach_the_agent(team, desks, sdks):
    team.configure('[[rule]]\nroles = ["dba"]\napprovals = 2\n')
    review = await ask(desks["asker"], "batched", script(1))

    assert team.cli_as("dba", "comment", review.id, "-m", " 为什么？\x1b[2J ").returncode == 0
    await desks["dba"].decide(review, Edit(n=2))
    await desks["asker"].comment(review, "The cellar is full.")
    for name, text, error in [
        ("stranger", "x", Invalid),
        ("watcher", "x", Refused),
        ("dba", " ", Invalid),
        ("dba", "x" * 10_001, Invalid),
    ]:
        with pytest.raises(error):
            await desks[name].comment(review, text)
    (edited,) = [each async for each in desks["dba2"].waiting()]
    assert [(c.by, c.text[:4]) for c in edited.comments] == [("dba", "为什么？"), ("asker", "The ")]
    assert "为什么？⟨U+001B⟩[2J" in team.cli_as("dba2", "show", edited.id).stdout
    assert (await desks["dba2"].standing(edited)).approvers == ("dba",)
    await desks["dba2"].decide(edited, Approve())
    await desks["dba2"].comment(edited, "Afterwards.")

    sdk, thread = sdks["admin"], review.thread_id
    kept = [
        await sdk.threads.get_history(thread),
        await sdk.runs.list(thread),
        await sdk.threads.get(thread),
    ]
    assert "cellar" not in str(kept)
    assert len((await sdks["asker"].http.get(f"/signoff/v1/reviews/{edited.id}"))["comments"]) == 3
    assert [e.by for e in team.trail(review, kind="comment")] == ["dba", "asker", "dba2"]


async def test_a_requester_sees_where_each_request_stands_and_what_came_of_it(team, desks):
    team.configure(STAGES)
    asker = desks["asker"]
    waits, ran, refused = [await ask(asker, "batched", script(n)) for n in (500, 2, 3)]
    await desks["stranger"].decide(ran, Approve())
    await desks["stranger"].decide(refused, Reject("Too dear."))
    team.story(ran)

    records = [each async for each in asker.requests(limit=3)]
    printed = team.cli_as("asker", "requests", "--limit", "3").stdout

    assert [(r.review.id, r.outcome) for r in records] == [
        (waits.id, None),
        (refused.id, "rejected"),
        (ran.id, "approved"),
    ]
    for words in ("1 approval from stranger", "rejected by stranger", "Too dear.", "act (ok)"):
        assert words in printed
    assert waits.id not in [each.review.id async for each in desks["stranger"].requests()]


async def test_a_token_that_has_expired_is_told_so(team, desks):
    file, soon = team.folder / "signoff.toml", datetime.now(UTC) + timedelta(hours=1)
    text = file.read_text().replace("[users.dba]\n", "[users.dba]\nexpires = 2020-01-01\n")
    file.write_text(text.replace("[users.dba2]\n", f"[users.dba2]\nexpires = {soon.isoformat()}\n"))

    with pytest.raises(Refused, match="the token expired on 2020-01-01"):
        await desks["dba"].policy()
    assert (await desks["dba2"].policy()).you.expires == soon
