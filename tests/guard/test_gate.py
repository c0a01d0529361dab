"""What the gate must see to besides the plain routes: who a tool runs as, and other protocols."""

import asyncio
import json
import uuid

import pytest
from langgraph_sdk import get_client
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from signoff import Approve, Edit
from tests.support import foreign, stack, web
from tests.support.foreign import script
from tests.support.talk import ask, user
from tests.support.team import TWO_DBAS, Team, reply, token

YES = {"decisions": [{"type": "approve"}]}


def responding(review):
    params = {"interrupt_id": review.interrupt_id, "response": YES}
    return {"id": 1, "method": "input.respond", "params": params}


async def test_a_tool_runs_as_its_requester_by_every_door(team, desks, sdks):
    async def asked():
        thread = (await sdks["asker"].threads.create())["thread_id"]
        await sdks["asker"].runs.wait(
            thread, "batched", input=user(script("who")), headers={"x-shop": "north"}
        )
        return (await desks["asker"].thread(thread)).reviews[0]

    reviews, reviewer = [await asked() for _ in range(4)], sdks["reviewer"]
    desk, edited, raw, command = reviews

    await desks["reviewer"].decide(desk, Approve())
    await desks["reviewer"].decide(edited, Edit.call("act", {"n": "who", "more": 1}))
    await reviewer.runs.wait(
        raw.thread_id, "batched", command={"resume": YES}, headers={"x-shop": "south"}
    )
    await reviewer.http.post(f"/threads/{command.thread_id}/commands", json=responding(command))

    stack.eventually(lambda: team.effects(command))
    assert [team.effects(review)[0] for review in reviews] == [
        ("who", ["asker", "asker", "north"])
    ] * 4


async def test_commands_start_a_task_and_count_as_votes(team, desks, sdks):
    team.configure(TWO_DBAS)
    thread = (await sdks["asker"].threads.create())["thread_id"]

    def send(name, command):
        return sdks[name].http.post(f"/threads/{thread}/commands", json=command)

    params = {
        "assistant_id": "batched",
        "input": user(script(1)),
        "config": {"configurable": {"tenant": "acme"}},
    }
    started = await send("asker", {"id": 1, "method": "run.start", "params": params})
    await sdks["asker"].runs.join(thread, started["result"]["run_id"])
    (review,) = (await desks["dba"].thread(thread)).reviews

    own, first, last = [await send(name, responding(review)) for name in ("asker", "dba", "dba2")]

    await sdks["dba"].runs.join(thread, last["result"]["run_id"])
    assert (own["error"], first["result"]["detail"][:8]) == ("permission_denied", "Counted:")
    assert team.effects(review) == [("act", {"n": 1, "tenant": "acme"})]


async def test_a_vote_that_is_only_counted_has_a_proper_reply_in_each_protocol(team, desks, sdks):
    team.configure('[[rule]]\nroles = ["dba"]\napprovals = 3\n')

    async def a2a(name, method, **params):
        call = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        result = (await sdks[name].http.post(f"/a2a/{assistant}", json=call))["result"]
        return result.get("task", result)

    def message(part, **more):
        return {"role": "ROLE_USER", "messageId": uuid.uuid4().hex, "parts": [part], **more}

    assistant = (await sdks["asker"].assistants.search(graph_id="batched"))[0]["assistant_id"]
    task = await a2a("asker", "SendMessage", message=message({"text": script(1)}))
    thread, answer = task["contextId"], {"data": {"resume": YES}}

    run = sdks["dba"].runs.stream(thread, "batched", command={"resume": YES})
    parts = {part.event: part.data async for part in run}
    voted = await a2a(
        "dba2", "SendMessage", message=message(answer, contextId=thread, taskId=task["id"])
    )
    cancelled = await a2a("asker", "CancelTask", id=task["id"])

    assert (parts["signoff"]["status"], len(parts["values"]["__interrupt__"])) == ("counted", 1)
    assert [each["status"]["state"] for each in (voted, cancelled)] == [
        "TASK_STATE_INPUT_REQUIRED",
        "TASK_STATE_CANCELED",
    ]
    assert [kind for _, kind, _ in team.story(thread)][:3] == ["vote", "vote", "withdrawal"]
    assert ((await desks["dba"].thread(thread)).reviews, team.effects(thread)) == ((), [])


async def test_a_requester_keeps_items_and_crons_under_her_own_name(team, sdks):
    asker, stranger = sdks["asker"], sdks["stranger"]
    await asker.store.put_item(["asker", "notes"], "k", {"likes": "tea"})
    cron = await asker.crons.create("batched", schedule="0 0 1 1 *", input=user("[]"))

    async def found(sdk):
        return len((await sdk.store.search_items([]))["items"]), await sdk.crons.count()

    assert (await found(asker), await found(stranger)) == ((1, 1), (0, 0))
    assert (await reply(stranger.store.get_item(["asker", "notes"], "k")))[:3] == "403"
    await asker.crons.delete(cron["cron_id"])


async def test_a_socket_is_for_debuggers_on_a_team_server(team, desks):
    review = await ask(desks["asker"], "batched", script(1))
    address = f"{team.url.replace('http', 'ws')}/threads/{review.thread_id}/stream/events"

    def socket(name):
        return connect(
            address, additional_headers={"authorization": f"Bearer {token(name)}"}, proxy=None
        )

    with pytest.raises(InvalidStatus):
        await socket("reviewer")
    async with socket("debugger") as debugger:
        malformed = responding(review)
        malformed["params"] |= {"response": {"decisions": []}}
        for command in (malformed, responding(review)):
            await debugger.send(json.dumps(command))
        replies = [said async for said in answers(debugger, 2)]

    assert [said.get("error", said["type"]) for said in replies] == ["invalid_argument", "success"]
    assert team.story(review)[-1] == ("debugger", "debugging", "applied")


async def answers(socket, count):
    while count:
        if "id" in (said := json.loads(await socket.recv())) and said["type"] != "event":
            count -= 1
            yield said


async def test_a_task_that_the_server_would_refuse_withdraws_nothing(desk, sdk):
    review = await ask(desk, "batched", script(1))
    task = {"assistant_id": "batched", "input": user("[]")}

    for flaw in ({"assistant_id": "typo"}, {"stream_mode": "typo"}, {"after_seconds": "soon"}):
        assert (await reply(sdk.http.post(f"/threads/{review.thread_id}/runs", json=task | flaw)))[
            0
        ] == "4"

    assert await desk.review(review.id) == review


async def test_the_old_form_of_a_decision_is_refused_with_its_new_one(desk, sdk, server):
    review = await ask(desk, "static", script(1))
    old = {"signoff_decision": {"decisions": [{"type": "reject"}]}}

    said = await reply(sdk.runs.create(review.thread_id, "static", metadata=old))

    assert (said[:3], "/signoff/v1/reviews/ID/decisions" in said, server.effects(review)) == (
        "422",
        True,
        [],
    )


OWN_APP = """
from langgraph_sdk import get_client
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

import signoff.server


async def approve(request):
    passed = {k: v for k, v in request.headers.items() if k == "authorization"}
    path, body = f"/threads/{request.path_params['id']}/runs", {"assistant_id": "static"}
    made = await get_client().http.client.post(path, json=body, headers=passed)
    return JSONResponse(made.status_code)


app = signoff.server.mount(Starlette(routes=[Route("/approve/{id}", approve)]))
"""


@pytest.mark.slow
def test_a_project_s_own_route_passes_and_its_calls_are_gated(tmp_path):
    (tmp_path / "own.py").write_text(OWN_APP)
    team = Team(tmp_path, "").configure(TWO_DBAS)
    with foreign.server(tmp_path, **foreign.GUARDED | {"http": {"app": "./own.py:app"}}) as running:
        team.url = running.url
        review = team.paused("static", script(1))
        with stack.http(team.url) as web:

            def approve(name):
                headers = {"authorization": f"Bearer {token(name)}"} if name else {}
                return web.get(f"/approve/{review.thread_id}", headers=headers).json()

            assert ([*map(approve, ("", "asker", "dba"))], team.acts()) == ([401, 403, 202], [])
            assert approve("dba2") == 200
        stack.eventually(team.acts)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("left_out", "named"),
    [
        ("http", "signoff.server:app"),
        pytest.param("auth", "signoff.guard:auth", marks=pytest.mark.long),
    ],
)
def test_sign_in_or_the_gate_alone_does_not_start(tmp_path, left_out, named):
    entries = {key: value for key, value in foreign.GUARDED.items() if key != left_out}

    with pytest.raises(AssertionError, match=named), foreign.server(tmp_path, **entries):
        pass


@pytest.mark.slow
@pytest.mark.long
async def test_a_pause_that_a_webhook_has_carried_may_be_answered_without_its_name(tmp_path):
    told, allowed = [], {"url": {"disable_loopback": False, "require_https": False}}

    def hook(request):
        told.append(request.body)
        request.reply({})

    with (
        web.serve(hook) as url,
        foreign.server(tmp_path, webhooks=allowed, **foreign.GUARDED) as server,
    ):
        async with get_client(url=server.url, api_key=None) as sdk:
            thread = (await sdk.threads.create())["thread_id"]
            for count, request in enumerate(
                [{"input": user(script(1, 2, 3))}, *[{"command": {"resume": YES}}] * 2], 1
            ):
                await sdk.runs.create(thread, "batched", webhook=url, **request)
                await asyncio.to_thread(stack.eventually, lambda n=count: len(told) == n)

    assert server.steps(thread) == ["act", "act"]
    assert told[-1]["values"]["messages"][-1]["tool_calls"][0]["args"] == {"n": 3}
