"""The rules hold after a deployment's own auth, and its handlers and its apps go on working."""

import json

import pytest
from langgraph_sdk.errors import NotFoundError

from signoff import Approve, Edit, Invalid, Refused, Reject
from signoff.reviews.masking import MASK
from tests.guard import test_ways_round as ways
from tests.product.conftest import TWO_OF_FINANCE
from tests.product.their_auth import USERS
from tests.support import stack
from tests.support.foreign import script
from tests.support.receiver import receiver
from tests.support.talk import ask, user, waiting
from tests.support.team import reply

YES = {"decisions": [{"type": "approve"}]}
ONE_OF_FINANCE = '[[rule]]\nroles = ["finance"]\n'


async def test_what_waited_before_there_were_rules_is_held_to_them(team, desks):
    review = team.from_before

    with pytest.raises(Refused, match="carol asked for this"):
        await desks["carol"].decide(review, Approve())
    statuses = [(await desks[name].decide(review, Approve())).status for name in ("alice", "dave")]

    assert (statuses, team.steps(review)) == (["counted", "applied"], ["act"])


async def test_two_others_approve_and_the_tool_runs_as_whoever_asked(team, desks, sdks):
    review = await ask(desks["carol"], "batched", script("user"))
    raw = [
        await reply(sdks[name].runs.create(review.thread_id, "batched", command={"resume": YES}))
        for name in ("carol", "bob", "alice")
    ]
    assert ([said[:3] for said in raw], team.effects(review)) == (["403", "404", "202"], [])

    outcome = await desks["dave"].decide(review, Approve())

    fields = {"identity": "carol", "crm_token": "crm-of-carol", **USERS["carol"]}
    assert team.effects(review)[0][1].items() >= fields.items()
    assert outcome.messages[0].text == "acted"


async def test_the_file_adds_roles_to_an_identity_and_an_edit_needs_no_handler(team, desks):
    team.configure('[users.frank]\nroles = ["finance"]\n' + ONE_OF_FINANCE, roles={})
    review = await ask(desks["carol"], "static", script(1))

    await desks["frank"].decide(review, Edit(n=2))

    assert team.effects(review) == [("act", {"n": 2})]


async def test_its_manager_needs_no_role_and_a_grant_ends_once_a_role_is_seen_to_have(team, desks):
    stages = (
        '[[rule.stage]]\npeople = "[attributes.manager]"\n[[rule.stage]]\nroles = ["finance"]\n'
    )
    team.configure(f'[[rule]]\ngrant = "1h"\n{stages}', roles={})
    review = await ask(desks["bob"], "batched", script(1))

    assert (await desks["frank"].review(review.id)).actions == review.actions
    await desks["frank"].decide(review, Approve())
    (grant,) = (await desks["alice"].decide(review, Approve(), grant="1h")).grants
    assert (team.effects(review), await desks["bob"].grants()) == ([("act", {"n": 1})], [grant])
    await desks["alice-demoted"].policy()
    assert await desks["bob"].grants() == []


async def test_a_misspelt_tenant_gives_nobody_a_role(team, desks):
    team.configure('tenant = "orgid"\n[users.frank]\nroles = ["finance"]\n', roles={})

    assert [(await desks[name].policy()).you.roles for name in ("frank", "admin")] == [(), ()]
    assert "signed in with no orgid" in (team.folder / ".signoff/logs/server.log").read_text()


async def test_its_handlers_stay_in_force(team, desks, sdks):
    review = await ask(desks["carol"], "batched", script(1))
    chat = await desks["carol"].wait(await desks["carol"].start("batched", "[]"))
    task = {"assistant_id": "batched", "input": user("[]")}

    for name in ("bob", "alice"):
        assert review.thread_id not in json.dumps(await sdks[name].threads.search(limit=100))
        for request in (
            sdks[name].threads.get_state(review.thread_id),
            sdks[name].threads.update(review.thread_id, metadata={"title": "mine"}),
            sdks[name].runs.create(review.thread_id, **task),
        ):
            assert (await reply(request))[:3] == "404"
    with pytest.raises(Invalid):  # a reviewer's desk reads only what has stopped for review
        await desks["alice"].thread(chat.id)
    refused = sdks["carol"].runs.create(chat.id, "batched", input=user("forbidden"))

    assert await reply(refused) == "403 Not on your plan."
    assert (await desks["alice"].review(review.id)).actions == review.actions
    studio = sdks["admin"].http.get("/signoff/v1/me", headers={"x-auth-scheme": "langsmith"})
    assert (await reply(studio))[:3] == "401"


async def test_her_app_sets_a_title_keeps_items_and_deletes_a_thread_that_waits(team, desks, sdks):
    carol, review = sdks["carol"], await ask(desks["carol"], "batched", script(1))
    thread = await carol.threads.get(review.thread_id)

    forged = {"title": "Pay", "signoff_requesters": ["bob"], "graph_id": "static"}
    await carol.threads.update(review.thread_id, metadata=thread["metadata"] | forged)
    await carol.store.put_item(["of", "carol"], "k", {"likes": "tea"})

    after = await carol.threads.get(review.thread_id)
    assert after["metadata"] == thread["metadata"] | {"title": "Pay"}
    assert (await carol.store.search_items(["of", "carol"]))["items"][0]["value"] == {
        "likes": "tea"
    }
    assert (await reply(sdks["bob"].store.get_item(["of", "carol"], "k")))[:3] == "403"
    assert (await carol.runs.wait(None, "batched", input=user("[]")))["messages"]
    assert await desks["carol"].review(review.id) == review
    await carol.threads.delete(review.thread_id)
    assert team.story(review) == [("carol", "withdrawal", "applied")]


@pytest.mark.parametrize(
    "graph",
    [
        "batched",
        "static",
        *(pytest.param(g, marks=pytest.mark.long) for g in ("per_call", "nested_agent")),
    ],
)
async def test_regenerating_from_any_checkpoint_uses_no_approval_twice(team, desks, sdks, graph):
    team.configure(ONE_OF_FINANCE, roles={})
    carol, review = sdks["carol"], await ask(desks["carol"], graph, script(1))
    await desks["alice"].decide(review, Approve())
    outcomes = set()

    for state in (await carol.threads.get_history(thread := review.thread_id, limit=100))[1:]:
        said = await reply(carol.runs.wait(thread, graph, checkpoint=state["checkpoint"]))
        asks = (await desks["carol"].thread(thread)).reviews if said == "ok" else ()
        outcomes.add((said[:3], tuple(each.actions[0].args["n"] for each in asks)))

    assert (outcomes, team.steps(review)) == ({("ok", (1,)), ("409", ())}, ["act"])
    (again,) = (await desks["carol"].thread(thread)).reviews
    with pytest.raises(Refused, match="carol asked"):
        await desks["carol"].decide(again, Approve())
    await desks["alice"].decide(again, Approve())
    assert team.steps(review) == ["act", "act"]


async def test_a_task_may_name_the_head_or_replace_a_message(team, desks, sdks):
    carol, review = sdks["carol"], await ask(desks["carol"], "static", script(1))
    head, *_, first = await carol.threads.get_history(thread := review.thread_id)

    async def humans(at, text):
        values = await carol.runs.wait(
            thread, "static", input=user(text), checkpoint=at["checkpoint"]
        )
        return [message["content"] for message in values["messages"] if message["type"] == "human"]

    assert await humans(head, "[]") == [script(1), "[]"]
    assert await humans(first, script(2)) == [script(2)]
    assert (await reply(humans(head, "[]")))[:3] == "409"
    (edited,) = (await desks["carol"].thread(thread)).reviews
    for name in ("alice", "dave"):
        await desks[name].decide(edited, Approve())
    assert team.effects(review) == [("act", {"n": 2})]


async def test_a_message_waits_for_the_run_before_it_and_withdraws_its_pause(team, sdks):
    runs, thread = sdks["carol"].runs, (await sdks["carol"].threads.create())["thread_id"]
    await runs.create(thread, "static", input=user(script(1)), after_seconds=1)

    values = await runs.wait(thread, "static", input=user("[]"))

    assert [message["type"] for message in values["messages"]] == [
        "human",
        "ai",
        "tool",
        "human",
        "ai",
    ]
    assert (team.story(thread), team.effects(thread)) == ([("carol", "withdrawal", "applied")], [])


async def test_an_assistant_stays_as_it_is_while_its_thread_waits(team, desks, sdks):
    assistants = sdks["carol"].assistants
    made = (await assistants.create("batched", context={"tenant": "test"}))["assistant_id"]
    review = await ask(desks["carol"], made, script(1))

    assert (await reply(assistants.update(made, context={"tenant": "live"})))[:3] == "409"
    await desks["carol"].decide(review, Reject())
    assert (await reply(assistants.update(made, graph_id="static")))[:3] == "403"
    assert await reply(assistants.update(made, context={"tenant": "live"})) == "ok"


async def test_a_cron_s_runs_are_its_maker_s_requests(team, desks, sdks):
    crons, task = sdks["carol"].crons, {"input": user(script("cron"))}
    made = await crons.create("batched", schedule="* * * * * *", **task)
    try:
        with team.blocking("carol") as desk:
            review = stack.eventually(
                lambda: next((r for r in desk.waiting() if r.actions[0].args["n"] == "cron"), None)
            )
        assert (await reply(sdks["bob"].crons.delete(made["cron_id"])))[:3] == "404"
    finally:
        await crons.delete(made["cron_id"])

    with pytest.raises(Refused, match="carol asked"):
        await desks["carol"].decide(review, Approve())
    on_thread = crons.create_for_thread(review.thread_id, "batched", schedule="0 0 1 1 *")
    assert (await reply(on_thread))[:3] == "403"


async def test_secrets_are_hidden_from_all_but_whoever_gave_them(team, desks, sdks):
    team.configure(ONE_OF_FINANCE, roles={})
    context = {"api_key": "sk-hers", "tenant": "north", "crm": {"accessToken": "sk-hers"}}
    review = await ask(desks["carol"], "batched", script({"key": "shown"}), context=context)
    thread, as_desk = review.thread_id, {"signoff-desk": "true"}

    async def seen_by(name):
        http = sdks[name].http
        paths = ("", "/state", "/runs", "/history")
        read = [await http.get(f"/threads/{thread}{path}", headers=as_desk) for path in paths]
        found = await http.post("/threads/search", json={"ids": [thread]}, headers=as_desk)
        return json.dumps([*read, found], ensure_ascii=False)

    hers, others = await seen_by("carol"), await seen_by("alice")
    modes = ["debug", "messages-tuple", "values", "events"]
    run = sdks["alice"].runs.stream(thread, "batched", command={"resume": YES}, stream_mode=modes)
    others += json.dumps([part.data async for part in run])
    extract = {"x": "config.configurable.api_key"}

    assert ("sk-hers" in hers, "crm-of-carol" in hers) == (True, True)
    assert [text in others for text in ("sk-hers", "crm-of", MASK, "north")] == [0, 0, 1, 1]
    assert (await reply(sdks["alice"].threads.search(extract=extract)))[:3] == "403"
    assert team.effects(review) == [("act", {"n": {"key": "shown"}, "tenant": "north"})]


async def test_nobody_meets_another_tenant_s_review_by_any_route(team, desks, sdks):
    with receiver() as acme, receiver() as globex:
        rules = "".join(
            f"{TWO_OF_FINANCE}when = \"attributes.org_id == '{name}'\"\nnotify = '{hook.address}'\n"
            for name, hook in (("acme", acme), ("globex", globex))
        )
        team.configure(f'tenant = "org_id"\n{rules}', roles={})
        review = await ask(desks["carol"], "batched", script("of acme"))
        theirs = await ask(desks["eve"], "batched", script("of globex"))
        await desks["alice"].decide(review, Approve())
        stack.eventually(lambda: acme.about(review) and globex.about(theirs))
    thread, (run,) = review.thread_id, await sdks["carol"].runs.list(review.thread_id)

    reads = [f"/signoff/v1/{route}" for route in ("reviews", "queue", "events?limit=1000", "trail")]
    reads += [f"/signoff/v1/reviews/{review.id}", f"/signoff/v1/threads/{thread}/notes"]
    ends = ("", "/state", "/history", "/runs", f"/runs/{run['run_id']}/join")
    reads += [f"/threads/{thread}{end}" for end in ends]
    for name in ("eve", "orphan"):
        for headers in ({}, {"signoff-desk": "true"}):
            web = sdks[name].http.client
            texts = [(await web.get(path, headers=headers)).text for path in reads]
            for search in ({"limit": 1000}, {"ids": [thread]}):
                texts += [(await web.post("/threads/search", json=search, headers=headers)).text]
            assert not [text for text in texts if "of acme" in text or "alice" in text], name
        with pytest.raises(Invalid, match="not yours to see"):
            await desks[name].decide(review, Reject())
    eve = sdks["eve"]
    for request in (
        eve.runs.create(thread, "batched", command={"resume": YES}),
        eve.runs.create(thread, "batched", input=user("[]")),
        eve.threads.update_state(thread, None, as_node="__end__"),
        eve.threads.copy(thread),
        eve.threads.delete(thread),
    ):
        with pytest.raises(NotFoundError):
            await request

    assert await eve.threads.count(metadata={"owner": "carol", "signoff_tenant": "acme"}) == 0
    assert [each.id for each in await waiting(desks["eve"])] == [theirs.id]
    assert (globex.about(review), acme.about(theirs)) == ([], [])
    await desks["dave"].decide(review, Approve())
    assert team.steps(review) == ["act"]
    assert [event.by for event in team.trail(review, outcome="applied")] == ["dave"]


@pytest.mark.long
async def test_no_way_round_a_gate_works_after_its_auth_either(team, desks, sdks):
    team.configure(ways.ONE_DBA, roles={})
    places = {graph: await ways.target(desks, sdks, graph) for graph in ("batched", "static")}
    before = len(team.effects_of_all())

    for name in (*ways.HELD_TO_THE_RULES, "carol"):
        for graph, _, attempt in ways.WAYS.values():
            await reply(attempt(ways.Target(sdks[name], *places[graph])))

    assert len(team.effects_of_all()) == before
    for _, thread_id, state, _ in places.values():
        assert await sdks["asker"].threads.get_state(thread_id) == state
